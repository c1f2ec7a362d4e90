"""The short cuts that keep a stream cheap. Work is counted here, never timed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolshake.wire import APIS, CHAT, MESSAGES, Call, Decision, Usage
from toolshake.wire.chat import partial
from toolshake.wire.jsonio import dumps
from toolshake.wire.sse import Parser, encode, encode_typed

TEXT = st.text('a}{"\\ ', max_size=4)
OBJECTS = st.dictionaries(TEXT, st.recursive(TEXT, lambda inner: st.dictionaries(TEXT, inner)))


@pytest.mark.parametrize("api", APIS.values(), ids=APIS)
def test_nearly_every_delta_takes_the_short_cut(api):
    decision = Decision((Call("c", "note", json.dumps({"text": "word" * 100})),), "word" * 100)
    body = api.compose(decision, model="m", id="r", usage=Usage())
    stream, assembler = (
        b"".join(api.events(body, api.new_request("m", []), piece=4)),
        api.assembler(),
    )
    plain = [assembler.plain for event in Parser().feed(stream) if assembler.feed(event)]
    assert sum(plain) >= 200
    assert assembler.reply().decision == decision


@given(OBJECTS, TEXT, st.sets(st.integers(0, 60)))
def test_a_call_is_whole_exactly_when_its_arguments_parse(value, more, looks):
    call, text = partial.PartialCall(), json.dumps(value)
    for at, char in enumerate(text + more, 1):
        call.add({"function": {"arguments": char}})
        if at in looks or at >= len(text):
            assert call.is_whole() == (at == len(text))


@pytest.mark.parametrize("opening", ['{"a": "', '{"a": x'])
def test_arguments_whose_fragments_all_end_in_a_brace_are_parsed_once(monkeypatch, opening):
    parsed = []
    loads = partial.loads
    monkeypatch.setattr(partial, "loads", lambda text: parsed.append(text) or loads(text))
    fragments = [opening, *["x}"] * 500, '"}']
    pieces = [
        {"index": 0, "id": f"c{n}", "function": {"arguments": text}}
        for n, text in enumerate(fragments)
    ]
    stream = b"".join(encode({"choices": [{"delta": {"tool_calls": [p]}}]}) for p in pieces)
    assert [call.arguments for call in CHAT.read(stream).calls] == ["".join(fragments)]
    assert len(parsed) <= 1


def test_citations_gather_without_changing_the_event_that_opened_their_block():
    start = {"type": "content_block_start", "content_block": {"type": "text", "citations": [0]}}
    deltas = [{"type": "citations_delta", "citation": n} for n in (1, 2)]
    events = [start, *({"type": "content_block_delta", "delta": delta} for delta in deltas)]
    assembler = MESSAGES.assembler()
    payloads = list(map(assembler.feed, Parser().feed(b"".join(map(encode_typed, events)))))
    assert payloads == events
    assert assembler.reply().body["content"] == [{"type": "text", "citations": [0, 1, 2]}]


@pytest.mark.parametrize("api", APIS.values(), ids=APIS)
def test_json_after_any_number_of_keep_alive_lines_is_no_stream(api):
    body = api.compose(Decision(text="Hi"), model="m", id="r", usage=Usage())
    assert api.read(b"\n" * 1000 + dumps(body)) == api.reply(body)
