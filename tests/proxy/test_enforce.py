"""Repair, retry and block, as the official SDKs see them on each API."""

import json

import anthropic
import openai
import pytest

from toolshake.testing.scripted import Raw, calling
from toolshake.wire import APIS, CHAT, Call, Decision, Message, Tool

SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}
TOOLS = [Tool("refund", "Pay back.", SCHEMA)]
ASKING = [Message("user", ("Refund me",))]
POLICY = """
rules:
  - id: refund-cap
    tools: [refund]
    require: args.amount <= 500
    message: Refunds over 500 need a person.
  - id: round-sums
    tools: [refund]
    require: args.amount != 13
    action: warn
    message: That is an unlucky sum.
"""
GOOD, TOO_MUCH = calling("refund", {"amount": 5}), calling("refund", {"amount": 98765}, text="Hm.")
ROUTE = "/v1/chat/completions"


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    return str(tmp_path / "policy.yaml")


@pytest.fixture
def rig(start_proxy, policy):
    return start_proxy(mode="enforce", rules=[policy])


@pytest.fixture(params=[(api, stream) for api in APIS for stream in (False, True)], ids=str)
def ask(request, rig):
    """Asks through the SDK, by its stream helper if streaming. Returns what the SDK made of it."""
    name, stream = request.param
    body = APIS[name].new_request("m", ASKING, TOOLS).body
    claude = anthropic.Anthropic(base_url=rig.url, api_key="k", max_retries=0, http_client=rig.http)
    resource, final, extra = {
        "chat": (
            rig.openai.chat.completions,
            "completion",
            {"stream_options": {"include_usage": True}},
        ),
        "responses": (rig.openai.responses, "response", {"store": False}),
        "messages": (claude.messages, "message", {}),
    }[name]

    def ask():
        if stream:
            with resource.stream(**body, **extra) as events:
                answer = getattr(events, f"get_final_{final}")()
        else:
            answer = resource.create(**body, **extra)
        return APIS[name].reply(answer.model_dump(mode="json", warnings=False))

    return ask


def test_a_valid_call_passes_and_a_warning_does_not_stop_one(ask, rig, model):
    model.play(calling("refund", {"amount": 13}, text="Sure."))
    reply = ask()
    assert (reply.decision.text, reply.calls[0].parse()) == ("Sure.", {"amount": 13})
    assert [finding.rule for finding in rig.last.attempts[0].findings] == ["round-sums"]
    assert rig.last.outcome == "observed"


def test_a_call_with_one_reading_arrives_repaired(ask, rig, model):
    model.play(calling("Refund", {"amount": "5"}))
    assert [(call.name, call.parse()) for call in ask().calls] == [("refund", {"amount": 5})]
    (attempt,) = rig.last.attempts
    assert attempt.decision.calls[0].parse() == {"amount": "5"}
    assert [finding.rule for finding in attempt.findings] == ["unknown-tool", "schema-violation"]
    assert rig.last.outcome == "repaired"


def test_the_model_gets_the_reason_and_the_agent_gets_its_second_answer(ask, rig, model):
    model.play(calling("refund", {"amount": "900"}), GOOD)
    reply = ask()
    assert [call.parse() for call in reply.calls] == [{"amount": 5}]
    assert reply.usage.total_tokens == rig.last.usage.total_tokens == 220
    assert "Refunds over 500 need a person." in model.seen[1].request.messages[-1].text
    assert (rig.last.outcome, rig.last.repaired) == ("recovered", False)


def test_after_two_retries_the_agent_gets_the_reason_and_no_call(ask, rig, model):
    model.play(TOO_MUCH)
    reply = ask()
    assert reply.calls == ()
    assert "Refunds over 500 need a person." in reply.decision.text
    assert "98765" not in json.dumps(reply.body)
    assert (len(model.seen), reply.usage.total_tokens, rig.last.outcome) == (3, 330, "blocked")


def test_one_bad_call_holds_back_its_good_sibling(ask, model):
    model.play(Decision((*GOOD.calls, Call("call_2", "refund", "{}"))), Decision(text="How much?"))
    reply = ask()
    assert (reply.calls, reply.decision.text) == ((), "How much?")
    first, second = model.seen[1].request.messages[-2:]
    assert ("Send it again" in first.text, "amount" in second.text) == (True, True)


def test_the_wire_cases_arrive_intact_or_repaired_or_not_at_all(start_proxy, model, wire_cases):
    rig = start_proxy(mode="enforce")
    for case in wire_cases:
        model.play(Raw([c.encode() for c in case["chunks"]], case["status"], case["content_type"]))
        body = dict(case["request"])
        if not (case["valid"] or case["repairable"]):
            got = rig.http.post(ROUTE, json=body).text
            (call,) = CHAT.read(model.sent[-1]).calls
            assert call.name not in got, case["id"]
            assert "tool_calls" not in got, case["id"]
            assert json.dumps(call.arguments)[1:12] not in got, case["id"]
        elif case["status"] != 200:
            assert rig.http.post(ROUTE, json=body).content == model.sent[-1]
        else:
            if body.pop("stream", False):
                with rig.openai.chat.completions.stream(**body) as events:
                    message = events.get_final_completion().choices[0].message
            else:
                message = rig.openai.chat.completions.create(**body).choices[0].message
            got = [c.function for c in message.tool_calls]
            got = [{"name": f.name, "arguments": json.loads(f.arguments or "{}")} for f in got]
            assert got == case["calls"], case["id"]
            assert (rig.last.repaired, rig.last.retried) == (case["repairable"], False), case["id"]


def test_an_untouched_reply_keeps_its_bytes(rig, model):
    model.play(Raw([b' {"choices": [{"message": {"content": "Hi"}}],  "x": 1.10}\n']))
    assert rig.http.post(ROUTE, json={"messages": []}).content == model.sent[0]


def test_a_block_comes_in_the_form_that_was_asked_for(rig, model):
    model.play(Raw([b'{"choices": [{"index": 0, "message": {"tool_calls": [{"id": "c"}]}}]}']))
    chunks = rig.openai.chat.completions.create(model="m", messages=[], stream=True)
    assert "unknown-tool" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def test_a_text_reply_where_a_call_was_required_is_asked_for_again(rig, model):
    body = CHAT.new_request("m", ASKING, TOOLS, tool_choice="required").body
    model.play(Decision(text="No."), GOOD, Decision(text="Never."))
    assert rig.openai.chat.completions.create(**body).choices[0].message.tool_calls
    assert rig.last.recovered
    assert rig.openai.chat.completions.create(**body).choices[0].message.content == "Never."
    assert (rig.last.retried, rig.last.recovered, rig.last.blocked) == (True, False, False)


@pytest.mark.parametrize(
    "answer",
    [
        Raw([b'<html>{"name": "refund"}</html>']),
        Raw([b'{"choices": [{"message": {"tool_calls": {"name": "refund"}}}]}']),
        Raw([b'data: {"choices": []}\n\ndata: {"name": "refund"\n\n'], 200, "text/event-stream"),
        Raw([b"refund"], headers={"content-encoding": "lzma"}),
        Raw([b"refund"], 307, headers={"location": "/elsewhere"}),
    ],
)
def test_a_reply_that_cannot_be_read_is_withheld(rig, model, answer):
    model.play(answer)
    got = rig.http.post(ROUTE, json={"messages": []}).text
    assert ("toolshake_" in got, "refund" in got) == (True, False)


def test_a_request_that_cannot_be_checked_is_refused(start_proxy, model):
    rig = start_proxy(mode="enforce", max_body_mb=0.01)
    assert rig.http.post(ROUTE, content=b"{oops").status_code == 400
    answer = rig.http.post(ROUTE, json={"messages": ["x" * 20_000]})
    assert (answer.status_code, "max_body_mb" in answer.text, model.seen) == (413, True, [])


def test_a_route_that_could_carry_a_call_is_refused_unless_allowed(start_proxy, model):
    model.play(Raw([b"{}"]))
    with pytest.raises(openai.PermissionDeniedError, match="add batches to allow_routes"):
        start_proxy(mode="enforce").openai.post("/batches", cast_to=object)
    assert model.seen == []
    rig = start_proxy(mode="enforce", allow_routes="batches")
    assert rig.http.post("/v1/batches").status_code == 200
    assert rig.last.unchecked


def test_a_runaway_pattern_is_unchecked_and_the_call_passes(rig, model):
    slow = {"properties": {"a": {"pattern": r"^(a|aa)+\1$"}}}
    model.play(calling("f", {"a": "a" * 80 + "!"}))
    body = CHAT.new_request("m", ASKING, [Tool("f", schema=slow)]).body
    assert rig.openai.chat.completions.create(**body).choices[0].message.tool_calls
    assert rig.last.unchecked


def test_shadows_are_compared_with_what_the_model_first_said(start_proxy, model, policy):
    model.play(TOO_MUCH, GOOD, TOO_MUCH)
    rig = start_proxy(mode="enforce", rules=[policy], shadow=1, shadow_with="")
    rig.openai.chat.completions.create(**CHAT.new_request("m", ASKING, TOOLS).body)
    assert rig.last.recovered
    assert [sample.error for sample in rig.sink.samples] == [None]
