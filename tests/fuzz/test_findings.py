"""What fuzzing has found, each in its smallest form."""

import pytest

from toolshake.rules import Guard
from toolshake.rules.repair import repair
from toolshake.wire import CHAT, RESPONSES, Call, Decision, Tool
from toolshake.wire.sse import encode_typed

CALL = {"type": "function_call", "call_id": "c", "name": "secret", "arguments": "{}"}


def passed(api, *payloads):
    gate = api.stream_gate(api.new_request("m", []))
    early = gate.feed(b"".join(map(encode_typed, payloads)))
    rest, reply = gate.finish()
    return early + rest, reply, gate


@pytest.mark.parametrize(
    "event",
    [
        {"type": "response.output_item.added", "item": CALL},
        {"type": "response.function_call_arguments.delta", "delta": "secret"},
    ],
)
def test_a_call_beside_a_snapshot_of_the_response_is_held(event):
    early, reply, _ = passed(RESPONSES, {**event, "response": {"id": "r"}})
    assert early == b""
    assert "call" in reply.unread


@pytest.mark.parametrize("arguments", ["", " ", '{"seats": "%s"}' % ("[" * 64 + "]" * 64)])
def test_arguments_beyond_repair_keep_their_finding(arguments):
    schema = {"properties": {"seats": {"type": "array"}}, "required": ["seats"]}
    request = CHAT.new_request("m", [], [Tool("book", schema=schema)])
    decision = Decision((Call("c", "book", arguments),))
    verdict = Guard().check(request, decision)
    assert [finding.rule for finding in verdict.blocking] == ["schema-violation"]
    assert repair(request, decision, verdict) == decision
