"""Installed rules and perturbers that misbehave, under a real proxy."""

import json

import httpx2
import pytest

from toolshake.testing.scripted import calling
from toolshake.wire import CHAT, Message, Tool

PLUGINS = """
import asyncio, itertools, sys
from dataclasses import replace
from toolshake.perturbers.contract import Change, Perturber, Skip
from toolshake.perturbers.shaken import Fault
from toolshake.rules import Finding

def throw(error):
    raise error

RAISES = {
    "raises": lambda *_: 1 / 0,
    "exits": lambda *_: sys.exit(3),
    "cancels": lambda *_: throw(asyncio.CancelledError()),
    "raises-a-base-exception": lambda *_: throw(BaseException()),
    "recurses": lambda *_: RAISES["recurses"](),
    "gives-a-number": lambda *_: 7,
    "gives-text": lambda *_: "no",
}
RULES = RAISES | {
    "gives-none": lambda: None,
    "misspells-the-action": lambda: [Finding("r", "No.", action="Block")],
    "gives-no-reason": lambda: [Finding("r", None)],
    "gives-no-id": lambda: [Finding(["r"], "No.")],
    "never-ends": lambda: itertools.repeat(Finding("r", "Hm.", action="warn")),
}
PERTURBERS = RAISES | {
    "gives-a-body": lambda r: Change(r.body, fault=Fault(0.001)),
    "gives-no-json": lambda r: Change(r.with_fields(extra=object())),
    "flips-stream": lambda r: Change(r.with_fields(stream=not r.stream)),
    "gives-a-bad-delay": lambda r: Change(r, fault=Fault("soon")),
    "gives-a-bad-status": lambda r: Change(r, fault=Fault(status=42)),
    "gives-bad-names": lambda r: Change(r.with_fields(seed=1), renamed={"refund": None}),
    "gives-a-bad-expect": lambda r: Change(r.with_fields(seed=1), expect=[]),
    "gives-a-bad-skip": lambda r: Skip(None),
}

# The request's model says how to fail.
def rule(call, conversation):
    return RULES.get(conversation.request.model, list)()

async def apply(request, draw):
    return PERTURBERS.get(request.model, lambda _: None)(request)

perturber = Perturber("faulty", "query", "Fails.", apply)
async def async_rule(call, conversation): ...
def bad_tools(call, conversation): ...
bad_tools.tools = [1]
bad_options = replace(perturber, name="bad-options", load=lambda options: sys.exit(0))
"""
ENTRY_POINTS = """
[toolshake.rules]
faulty = faulty_plugins:rule
raises = raises_at_import:rule
exits = exits_at_import:rule
async = faulty_plugins:async_rule
bad-tools = faulty_plugins:bad_tools
[toolshake.perturbers]
faulty = faulty_plugins:perturber
raises = raises_at_import:perturber
exits = exits_at_import:perturber
no-perturber = faulty_plugins:rule
bad-options = faulty_plugins:bad_options
"""
TOOLS = [Tool("refund", schema={"type": "object"})]
_defined = {}
exec(PLUGINS, _defined)
RULES, PERTURBERS = list(_defined["RULES"]), list(_defined["PERTURBERS"])


@pytest.fixture
def installed(tmp_path):
    """The environment in which the plugins are installed."""
    info = tmp_path / "site" / "faulty-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (info.parent / "faulty_plugins.py").write_text(PLUGINS)
    (info.parent / "raises_at_import.py").write_text("import a_missing_package")
    (info.parent / "exits_at_import.py").write_text("raise SystemExit(0)")
    return {"PYTHONPATH": str(info.parent)}


@pytest.fixture
def start(serve, model, installed, stack, toolshake):
    model.play(calling("refund", {"note": "sealed"}))

    def start(*flags):
        served = serve("--upstream", model.url, *flags, env=installed)
        http = stack.enter_context(httpx2.Client(base_url=served.url, trust_env=False, timeout=60))

        def ask(how, stream=False, headers=None):
            body = CHAT.new_request(how, [Message("user", ("Refund me",))], TOOLS, stream=stream)
            return http.post("/v1/chat/completions", content=body.encode(), headers=headers)

        def report():
            assert served.stop() == 0
            assert "Traceback" not in served.log
            return json.loads(toolshake("report", "--json").stdout)

        return ask, report

    return start


def test_observing_passes_the_reply_of_a_failed_rule_and_counts_it(start, model):
    ask, report = start("--rules", "faulty")
    for how in RULES:
        for stream in (False, True):
            assert ask(how, stream).content == model.sent[-1], how
    found = report()
    assert (found["exchanges"], found["unchecked"], found["dropped"]) == (2 * len(RULES),) * 2 + (
        0,
    )
    assert all(reason.startswith("rule faulty ") for reason in found["unchecked_reasons"])


def test_enforcing_blocks_the_call_of_a_failed_rule(start):
    ask, report = start("--rules", "faulty", "--mode", "enforce")
    for how in RULES:
        for stream in (False, True):
            data = ask(how, stream).content
            assert (b"sealed" in data, b"call_1" in data) == (False, False), how
            assert "could not be checked" in CHAT.read(data).decision.text, how
    assert b"sealed" in ask("works").content
    found = report()
    assert (found["unchecked"], found["actions"]["blocked"]) == (2 * len(RULES),) * 2
    assert (found["exchanges"], found["dropped"]) == (2 * len(RULES) + 1, 0)


@pytest.mark.parametrize("mode", ["observe", "enforce"])
def test_chaos_skips_a_failed_perturber_and_counts_it(start, model, mode):
    ask, report = start("--chaos", "faulty", "--mode", mode, "--allow-chaos")
    for how in PERTURBERS:
        reply = ask(how)
        assert (reply.request.content, reply.content) == (model.seen[-1].body, model.sent[-1]), how
    refusal = ask("works", headers={"x-toolshake-chaos": "exits"})
    assert (refusal.status_code, "could not be loaded" in refusal.text) == (400, True)
    found = report()
    reasons = found["skipped_reasons"]["skipped_chaos"]
    assert all(reason.startswith(("faulty: crashed", "faulty: returned")) for reason in reasons)
    assert (sum(reasons.values()), found["exchanges"]) == (len(PERTURBERS), len(PERTURBERS) + 1)


def test_shadows_go_on_without_a_failed_perturber_and_count_it(start, model):
    ask, report = start("--shadow", 1, "--shadow-with", "faulty")
    for how in PERTURBERS:
        assert b"sealed" in ask(how).content
    found = report()
    reasons = found["skipped_reasons"]["skipped_shadow"]
    assert all(reason.startswith(("faulty: crashed", "faulty: returned")) for reason in reasons)
    assert (sum(reasons.values()), found["dropped"]) == (len(PERTURBERS), 0)
    assert found["consistency"]["control"]["n"] == len(PERTURBERS)


@pytest.mark.parametrize(
    ("flag", "name", "cause"),
    [
        ("--rules", "raises", "a_missing_package"),
        ("--rules", "exits", "SystemExit"),
        ("--rules", "async", "not an async one"),
        ("--rules", "bad-tools", "`tools`"),
        ("--chaos", "raises", "a_missing_package"),
        ("--chaos", "no-perturber", "is not a Perturber"),
        ("--chaos", "bad-options", "failed on its options"),
        ("--shadow-with", "exits", "SystemExit"),
    ],
)
def test_a_plugin_that_does_not_load_is_one_line(toolshake, model, installed, flag, name, cause):
    done = toolshake("serve", "--upstream", model.url, "--port", 0, flag, name, env=installed)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert name in done.stderr
    assert cause in done.stderr
