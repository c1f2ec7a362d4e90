import gc
import json
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolshake.rules import GuardSettings
from toolshake.rules.policy.scope import Scope
from toolshake.wire import read_request

CAP = "require: args.amount <= 500"
ORDER = """let: {order: 'latest("get_order", {"id": args.id})'}"""


def test_a_finding_has_the_message_and_what_was_seen(guard_of, verdict_of):
    (finding,) = verdict_of(guard_of(CAP), ("refund", {"amount": 500.5})).findings
    assert (finding.rule, finding.reason, finding.tool) == ("r", "Not so.", "refund")
    assert "args.amount = 500.5" in finding.evidence


@pytest.mark.parametrize(
    ("condition", "args"),
    [
        (CAP, {}),
        (CAP, {"amount": "5"}),
        (CAP, {"amount": -(2**70)}),
        ("require: args.to", {"to": "truthy"}),
        ("require: args.to == 'x'", {"to": "x\0y"}),
        ("require: args.to != 'x'", {"to": "\ud800"}),
        ("require: args['to'] == 'x'", {"to": "x\0y"}),
        ("require: args.all(key, key == 'x')", {"x\0y": 1}),
        ("require: args.all.all(n, n == 0)", {"all": [0] * 20_000}),
        ("require: date(args.day) < now", {"day": "soon"}),
        ("require: sum(args.all) < 9", {"all": [1, "2"]}),
        ("require: sum(args.all) < 9", {"all": [2**62] * 4}),
    ],
)
def test_what_cannot_be_evaluated_blocks_and_is_named(guard_of, verdict_of, condition, args):
    verdict = verdict_of(guard_of(condition), ("refund", args))
    assert [(f.undecided, f.reason) for f in verdict.blocking] == [(True, "Not so.")]
    assert any("rule r " in reason for reason in verdict.unchecked)


@pytest.mark.parametrize(
    ("line", "actions"), [("undecided: allow", []), ("action: WARN", ["warn"]), ("", ["block"])]
)
def test_a_rule_says_what_undecided_means(guard_of, verdict_of, line, actions):
    verdict = verdict_of(guard_of(CAP, line), ("refund", {}))
    assert [finding.action for finding in verdict.findings] == actions
    assert "rule r is undecided: a CEL error" in verdict.unchecked


def test_a_when_that_fails_does_not_switch_the_rule_off(guard_of, outcome):
    guard = guard_of("when: args.big", CAP)
    outcomes = [outcome(guard, {"amount": 900, **x}) for x in ({"big": False}, {"big": True}, {})]
    assert outcomes == ["allow", "block", "undecided"]


def test_no_character_hides_the_rest_of_a_value(guard_of, outcome):
    by_args = guard_of("require: args.text.contains('secret') == false")
    by_history = guard_of("require: history.user.all(m, !m.contains('secret'))")

    @settings(max_examples=60, derandomize=True, deadline=None)
    @given(st.text(st.sampled_from("\0\ud800\udfff\n\uffffé😀a"), max_size=4))
    def check(noise):
        assert outcome(by_args, {"text": noise + "secret"}) != "allow"
        assert outcome(by_history, {}, [("user", noise + "secret")]) == "block"
        assert outcome(by_history, {"unread": noise}, [("user", noise + ".")]) == "allow"

    check()


def test_latest_is_the_newest_good_result_for_these_arguments(guard_of, outcome):
    guard = guard_of(ORDER, "require: sum(order.prices) == 0.3")
    history = [
        ("get_order", {"id": 1}, {"prices": [9]}),
        ("get_order", {"id": 1}, {"prices": [0.1, 0.2], "note": "\0", "serial": 2**80}),
        ("get_order", {"id": 2}, {"prices": [9]}),
        ("get_order", {"id": 1}, "Error: busy"),
    ]
    outcomes = [outcome(guard, {"id": id}, history) for id in (1, 2, 3)]
    assert outcomes == ["allow", "block", "undecided"]


def test_history_lists_calls_and_messages(guard_of, outcome):
    guard = guard_of(
        "require:",
        "  - history.calls.map(c, [c.tool, c.args.n, c.ok]) == [['a', 1, true], ['b', 2, false]]",
        "  - history.calls[0].result.x == 1 && history.agent == ['Hello']",
        "  - history.messages.map(m, m.role) == ['user', 'assistant']",
    )
    history = [("user", "Hi"), ("agent", "Hello"), ("a", {"n": 1}, {"x": 1})]
    assert outcome(guard, {}, [*history, ("b", {"n": 2}, {"error": "no"})]) == "allow"
    assert outcome(guard, {}, history) == "block"


def test_the_clock_and_zoneless_dates(guard_of, outcome):
    lines = ("let: {due: date(args.at), grace: duration('1h')}", "require: now - due <= grace")
    top = "now: 2030-01-01 12:00:00 -05:00"
    assert outcome(guard_of(*lines, top=top), {"at": "2030-01-01T11:00"}) == "allow"
    assert outcome(guard_of(*lines, top=top), {"at": "2030-01-01T11:00Z"}) == "block"
    later = guard_of(*lines, top=top, now=datetime(2030, 1, 1, 12, 1))
    assert outcome(later, {"at": "2030-01-01T11:00"}) == "block"


def test_unknown_history_leaves_only_history_rules_undecided(guard_of, outcome):
    chained = {"request": read_request({"input": "Hi", "previous_response_id": "resp_1"})}
    needy = ["after: get_order", "confirmed: true", "grounded: id", "max_calls: 1"]
    for line in [*needy, "require: size(history.calls) == 0", "require: latest('a') == null"]:
        assert outcome(guard_of(line), {"id": "A"}, None, **chained) == "undecided"
    assert outcome(guard_of(CAP), {"amount": 1}, None, **chained) == "allow"
    assert outcome(guard_of(CAP, needy[0]), {"amount": 900}, None, **chained) == "block"
    assert outcome(guard_of(needy[0]), {}, [("get_order", {}, "ok")], **chained) == "allow"


@pytest.mark.parametrize(
    ("level", "rules"),
    [
        ("block", ["unparseable-arguments"]),
        ("warn", ["unparseable-arguments", "r"]),
        ("off", ["r"]),
    ],
)
def test_broken_arguments_are_blocked_once(guard_of, verdict_of, level, rules):
    guard = guard_of("max_calls: 5", builtin=GuardSettings(unparseable_arguments=level))
    verdict = verdict_of(guard, ("refund", '{"amount": 1'))
    assert ([f.rule for f in verdict.findings], len(verdict.blocking)) == (rules, 1)


def test_running_out_of_time_blocks_every_call(guard_of, verdict_of):
    verdict = verdict_of(guard_of(CAP), *[("refund", {"amount": 1})] * 2, budget_s=0)
    assert verdict.out_of_time
    assert [(f.call, f.undecided) for f in verdict.blocking] == [(0, True), (1, True)]


@pytest.mark.parametrize(("line", "tool"), [("confirmed: true", "get_order"), (CAP, "refund")])
def test_history_is_read_only_when_a_rule_needs_it(guard_of, outcome, line, tool):
    request = read_request({"messages": [{"role": "user", "content": "Hi"}]})
    guard = guard_of(line, tools="re*")
    assert outcome(guard, {"amount": 1}, None, tool, request=request) == "allow"
    assert "messages" not in vars(request)


@pytest.mark.parametrize("value", ["latest('a').x", "date('soon')", "sum(['a'])"])
def test_an_error_leaves_nothing_in_memory(guard_of, outcome, value):
    guard = guard_of(f'let: {{x: "{value}"}}', "require: x == x")
    chained = read_request({"input": "Hi", "previous_response_id": "resp_1"})
    assert outcome(guard, {}) == outcome(guard, {}, None, request=chained) == "undecided"
    gc.collect()
    assert not any(type(each) is Scope for each in gc.get_objects())


@pytest.mark.parametrize(
    "condition",
    [
        "order != null && order.total == 5 && !has(order.missing)",
        "order.total == 5 && size(order) == 2",
        'order.total == 5 && order["id"] == "A" && "id" in order',
        "order.total == 5 && size(true ?order:{}) == 2",
        'order.?id.orValue("") == "A" && none == null',
    ],
)
def test_a_named_value_has_all_that_a_condition_reads_of_it(guard_of, outcome, condition):
    top = "let: {order: 'latest(\"get_order\")', none: 'latest(\"other\")'}"
    guard = guard_of(f"require: '{condition}'", top=top)
    assert outcome(guard, {}, [("get_order", {}, {"id": "A", "total": 5})]) == "allow"
    assert outcome(guard, {}, [("get_order", {}, {"id": "B", "total": 6})]) == "block"


@pytest.mark.parametrize(
    "rest",
    [
        '"""a"b""" != "" && has(order.id) && "c" != ""',
        'r"""a"\\d""" != "" && math.abs(-1) == 1 && args.?b.orValue("c") == "c"',
        "has(.order.id) && size(. order) == 2",
        "order.size // of the record\n() == 2",
    ],
)
def test_odd_spelling_hides_nothing_that_a_condition_uses(guard_of, outcome, rest):
    condition = json.dumps(f"order.total == 5 && {rest}")
    guard = guard_of(f"require: {condition}", top="let: {order: 'latest(\"get_order\")'}")
    assert outcome(guard, {}, [("get_order", {}, {"id": "A", "total": 5})]) == "allow"
