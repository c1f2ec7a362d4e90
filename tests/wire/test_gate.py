"""What every API's gate promises, as the official SDKs see it."""

from contextlib import suppress
from dataclasses import replace

import anthropic
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolshake.wire import APIS, Call, Decision, Message, Usage, WireError
from toolshake.wire.gate import WholeGate
from toolshake.wire.jsonio import dumps
from toolshake.wire.sse import encode

pytestmark = pytest.mark.parametrize("api", APIS.values(), ids=APIS)

BIG = 2**70 + 1
# Every part of this call holds a letter that nothing else does, so one leaked delta shows.
BAD = Call("Ж1", "ЖЖ", '{"ЖЖЖЖ": "ЖЖЖЖЖЖ"}')
MARK = "Ж".encode()
GOOD = Call("c2", "book", f'{{"n": {BIG}}}')
BOOKED = ("book", {"n": BIG})
SDK_ERRORS = (openai.APIError, anthropic.APIError)


def ask(api):
    user = [Message("user", ("Tide?",))]
    return api.new_request("m", user, stream=True, stream_options={"include_usage": True})


def body(api, text="", *calls, id="r1", cut_off=False):
    return api.compose(Decision(calls, text, cut_off), model="m", id=id, usage=Usage(100, 10))


def events(api, text="", *calls, after="", piece=8, **fields):
    """A stream that says `text`, makes the calls, and then says `after`."""
    whole = body(api, text, *calls, **fields)
    if after and api.name != "chat":
        key = "output" if api.name == "responses" else "content"
        whole[key] += body(api, after, id="later")[key]
    stream = api.events(whole, ask(api), piece=piece)
    if after and api.name == "chat":
        stream[-3:-3] = api.events(body(api, after, **fields), ask(api))[1:-3]
    return stream


def test_a_reply_without_calls_passes_byte_for_byte(api, attempt):
    data = b"".join(events(api, "At 11:05,\u2028today."))
    gate = api.stream_gate(ask(api))
    assert attempt(gate, data)[0] + gate.release([]) == data


def test_a_retry_that_opens_with_no_text_is_still_set_apart(api, attempt, sdk):
    gate = api.stream_gate(ask(api))
    data = attempt(gate, *events(api, "One.", BAD))[0]
    gate.retry()
    data += attempt(gate, *events(api, "", after="Two.", id="r2"))[0]
    assert sdk.stream(api, data + gate.release([])).text == "One.\n\nTwo."


def test_text_passes_as_it_arrives(api):
    gate = api.stream_gate(ask(api))
    for event in events(api, "said", BAD):
        if b"said" in gate.feed(event):
            assert b"said" in event
            return
    pytest.fail("the text was held")


def test_a_split_at_any_byte_changes_nothing_and_leaks_nothing(api, attempt):
    data = b"".join(events(api, "é😀", BAD, piece=99)).replace(b"\n", b"\r\n")
    splits = [(data[:at], data[at:]) for at in range(len(data))]
    outcomes = set()
    for chunks in [*splits, [bytes([byte]) for byte in data]]:
        gate = api.stream_gate(ask(api))
        early, reply = attempt(gate, *chunks)
        outcomes.add((early, reply.calls, gate.release(reply.calls)))
    [(early, calls, late)] = outcomes
    assert calls == (BAD,)
    assert "é😀".encode() in early
    assert MARK not in early
    assert MARK in late


@pytest.mark.parametrize(
    "end",
    [lambda g: g.block("No."), lambda g: g.drop_calls(), lambda g: g.fail("No.", "blocked")],
    ids=["block", "drop", "fail"],
)
def test_no_byte_of_a_refused_call_goes_out_wherever_the_stream_ends(api, attempt, end):
    data = b"".join(events(api, "Hm", BAD, piece=99))
    for at in range(len(data) + 1):
        gate = api.stream_gate(ask(api))
        assert MARK not in attempt(gate, data[:at])[0] + end(gate)


def test_a_block_is_well_formed_wherever_the_stream_ends(api, attempt, sdk):
    stream = events(api, "Let me see.", BAD)
    for at in range(len(stream) + 1):
        gate = api.stream_gate(ask(api))
        got = sdk.stream(api, attempt(gate, *stream[:at])[0] + gate.block("No."))
        assert got.text.endswith("No.")
        assert not got.calls


def test_a_stream_that_was_cut_off_is_not_made_to_look_whole(api, attempt):
    stream = events(api, "Hm", GOOD)
    for at in range(1, len(stream)):
        gate = api.stream_gate(ask(api))
        early, reply = attempt(gate, *stream[:at])
        sent, received = early + gate.release(reply.calls), b"".join(stream[:at])
        assert api.read(sent).choices == reply.choices
        for end in (b"[DONE]", b"response.completed", b"item.done", b"_stop", b"message_delta"):
            assert sent.count(end) == received.count(end)
        for call in reply.calls:
            with suppress(WireError):
                assert call.parse() == {"n": BIG}


def test_a_call_that_ran_out_of_tokens_is_cut_off(api):
    cut = body(api, "", Call("c", "pay", '{"amount": 12'), cut_off=True)
    for data in (dumps(cut), b"".join(api.events(cut, ask(api)))):
        [call] = api.read(data).calls
        assert (call.arguments, call.cut_off) == ('{"amount": 12', True)


words = st.text(st.sampled_from("ab é😀\n\u2028"), max_size=5)


@settings(max_examples=40)
@given(
    turns=st.lists(st.tuples(words, st.integers(0, 3), words), min_size=1, max_size=3),
    ending=st.sampled_from(["release", "repair", "block"]),
    size=st.integers(1, 300),
    same_ids=st.booleans(),
)
def test_the_sdk_sees_one_reply_whatever_we_did(api, attempt, sdk, turns, ending, size, same_ids):
    gate, out, said = api.stream_gate(ask(api)), b"", []
    for n, (text, count, after) in enumerate(turns):
        if n:
            gate.retry()
        model = GOOD if ending == "release" and n == len(turns) - 1 else BAD
        calls = [replace(model, id=f"c{k}") for k in range(count)]
        name = "r0" if same_ids else f"r{n}"
        data = b"".join(events(api, text, *calls, after=after, id=name, piece=99))
        early, reply = attempt(gate, *(data[at : at + size] for at in range(0, len(data), size)))
        out += early
        said.append(text + after)
    if ending == "block":
        out, count = out + gate.block("No."), 0
        said.append("No.")
    else:
        out += gate.release([replace(GOOD, id=call.id) for call in reply.calls])
    assert MARK not in out
    usage = (100 * len(turns), 10 * len(turns))
    assert sdk.stream(api, out) == ("r0", "\n\n".join(filter(None, said)), [BOOKED] * count, usage)


def test_the_sdk_raises_our_error(api, attempt, sdk):
    gate = api.stream_gate(ask(api))
    data = attempt(gate, *events(api, "Hm", BAD))[0] + gate.fail("Not allowed.", "blocked")
    for read in (sdk.stream, sdk.events):
        with pytest.raises(SDK_ERRORS, match="Not allowed"):
            read(api, data)


def test_the_upstreams_own_error_passes_without_the_call(api, attempt, sdk):
    gate = api.stream_gate(ask(api))
    error = encode(api.error(529, "Overloaded", "busy"), "error")
    early, reply = attempt(gate, *events(api, "Hm", BAD)[:-3], error)
    data = early + gate.drop_calls()
    assert (reply.error, MARK in data) == ("Overloaded", False)
    with pytest.raises(SDK_ERRORS, match="Overloaded"):
        sdk.stream(api, data)


def test_a_retry_that_answers_in_another_form_can_still_be_blocked(api, attempt, sdk):
    gate = api.stream_gate(ask(api))
    out = attempt(gate, *events(api, "Hm", BAD))[0]
    gate.retry()
    out += attempt(gate, dumps(body(api, "", BAD)))[0] + gate.block("No.")
    assert MARK not in out
    got = sdk.stream(api, out)
    assert (got.id, got.text, got.calls) == ("r1", "Hm\n\nNo.", [])
    assert got.usage == ((200, 20) if api.name == "chat" else (100, 10))  # Chat can read it


def test_a_call_in_an_event_of_an_unknown_kind_is_not_passed_on(api, attempt):
    gate = api.stream_gate(ask(api))
    early, reply = attempt(gate, encode({**body(api, "", BAD), "type": "news"}, "news"))
    assert MARK not in early
    assert reply.unread or reply.calls


def test_an_unstreamed_reply_is_released_repaired_retried_or_blocked(api, attempt, sdk):
    gate, data = WholeGate(ask(api)), dumps(body(api, "Hm", BAD))
    assert attempt(gate, data)[0] == b""
    assert gate.release([BAD]) == data
    assert sdk.whole(api, gate.release([GOOD])) == ("r1", "Hm", [BOOKED], (100, 10))
    assert sdk.whole(api, gate.block("No.")) == ("r1", "Hm\n\nNo.", [], (100, 10))
    assert MARK not in gate.drop_calls()
    gate.retry()
    attempt(gate, dumps(body(api, "", GOOD, id="r2")))
    assert sdk.whole(api, gate.release([GOOD])) == ("r2", "", [BOOKED], (200, 20))


def test_a_block_says_why_where_the_fault_is_a_missing_call(api, attempt, sdk):
    gate = WholeGate(ask(api))
    attempt(gate, dumps(body(api, "Hm")))
    assert sdk.whole(api, gate.block("No.")).text == "Hm\n\nNo."


def test_nothing_of_an_unreadable_reply_goes_out_with_a_block(api, attempt, sdk):
    odd = {"name": BAD.name}
    data = {"choices": [{"message": {"tool_calls": odd}}], "output": odd, "content": odd, "x": odd}
    gate = WholeGate(ask(api))
    assert attempt(gate, dumps(data))[1].unread
    assert MARK not in gate.block("No.")
    assert sdk.whole(api, gate.block("No.")).text == "No."


@given(data=st.data())
def test_events_lost_repeated_or_out_of_order_leak_nothing(api, attempt, data):
    stream = events(api, "Hm", BAD, replace(BAD, id="Ж2"), after="So", piece=99)
    gate, out = api.stream_gate(ask(api)), b""
    for _ in range(2):
        out += attempt(gate, *data.draw(st.lists(st.sampled_from(stream), max_size=20)))[0]
        gate.retry()
    out += attempt(gate, *stream)[0] + gate.block("No.")
    assert MARK not in out
