"""Chat streams that put calls in unusual places."""

import pytest

from toolshake.wire import CHAT
from toolshake.wire.sse import encode

CALLS = {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "f", "arguments": "{}"}}]}
DONE = b"data: [DONE]\n\n"


def gate():
    return CHAT.stream_gate(CHAT.request({"messages": [], "stream": True}))


def stream(*choices):
    return b"".join(encode({"id": "r", "choices": [choice]}) for choice in choices) + DONE


@pytest.mark.parametrize(
    "choices",
    [
        [
            {"delta": {"content": "Hi", **CALLS}},
            {"delta": {}, "message": {"content": "Hi", **CALLS}},
        ],
        [{"delta": {"content": "Hi"}}, {"delta": {"role": "assistant"}, "message": CALLS}],
        [{"message": {"content": "H"}}, {"message": {"content": "i", **CALLS}}],
    ],
)
def test_a_streamed_message_counts_once(choices):
    held = gate()
    early = held.feed(stream(*choices))
    reply = held.finish()[1]
    assert b"tool_calls" not in early
    for seen in (reply, CHAT.read(early + held.release(reply.calls))):
        assert (seen.decision.text, [call.arguments for call in seen.calls]) == ("Hi", ["{}"])


@pytest.mark.parametrize(
    "chunk",
    [
        {"choices": {"0": {"delta": CALLS}}},
        {"choices": [{"delta": {"content": ""}, **CALLS}]},
        {"choices": [{"delta": [CALLS]}]},
        {"message": CALLS},
    ],
)
def test_a_call_out_of_place_is_held_and_counted(chunk):
    held = gate()
    assert held.feed(encode(chunk)) == b""
    assert "unknown shape" in held.finish()[1].unread


def test_a_gate_tells_when_the_end_marker_has_come():
    held = gate()
    held.feed(stream({"delta": CALLS}).removesuffix(DONE))
    assert not held.ended
    held.feed(DONE)
    assert held.ended
    held.retry()
    assert not held.ended
