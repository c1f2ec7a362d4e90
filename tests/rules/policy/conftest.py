import json

import pytest

from toolshake.rules import Rulebook
from toolshake.wire import CHAT, Call, Decision, Message


def _text(value):
    return value if isinstance(value, str) else json.dumps(value)


def _messages(events):
    for event in events:
        if isinstance(event, Message):
            yield event
        elif len(event) == 2:
            yield Message({"agent": "assistant", "user": "user"}[event[0]], (event[1],))
        else:
            yield Message("assistant", calls=(Call("same-id", event[0], _text(event[1])),))
            yield Message("tool", (_text(event[2]),), call_id="same-id")


@pytest.fixture(scope="session")
def verdict_of():
    """Judge (tool, args) calls after ("user" or "agent", text) and (tool, args, result) events."""

    def run(guard, *calls, history=(), request=None, budget_s=30):
        made = Decision(tuple(Call("c", name, _text(args)) for name, args in calls))
        known = None if history is None else list(_messages(history))
        request = request or CHAT.request({"messages": []})
        return guard.check(request, made, history=known, budget_s=budget_s, tools_known=False)

    return run


@pytest.fixture(scope="session")
def guard_of(tmp_path_factory):
    """A guard with the one rule `r`, over all tools, whose conditions are these lines of YAML."""

    def build(*lines, top="", tools="'*'", **options):
        path = tmp_path_factory.mktemp("policy") / "policy.yaml"
        body = "".join(f"    {line}\n" for line in (f"tools: {tools}", "message: Not so.", *lines))
        path.write_text(f"{top}\nrules:\n  - id: r\n{body}")
        return Rulebook([str(path)], **options).guard

    return build


@pytest.fixture(scope="session")
def outcome(verdict_of):
    def run(guard, args, history=(), tool="cancel_order", **options):
        findings = verdict_of(guard, (tool, args), history=history, **options).findings
        return "allow" if not findings else "undecided" if findings[0].undecided else "block"

    return run
