"""Past a limit, enforcing refuses and says which, and observing passes the traffic unchecked.

Every process here runs under a cap of 1 GiB on its memory, and every request has a deadline.
"""

import base64
import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import anthropic
import openai
import pytest

from toolshake.testing.scripted import Raw
from toolshake.wire import Call, Message, Tool
from toolshake.wire.jsonio import dumps

MIB = 2**20
SDK_ERRORS = (openai.APIError, anthropic.APIError)


def nested(levels, key="a"):
    return f'{{"{key}":' * (levels - 1) + "{}" + "}" * (levels - 1)


def with_field(talk, text, **ask):
    return talk.ask(stream=False, **ask).encode()[:-1] + b',"metadata":' + text + b"}"


def with_tools(talk, tools):
    return talk.ask(stream=False, tools=tools).encode()


def sized_schema(size):
    return {"description": "x" * (size - len(dumps({"description": ""})))}


def with_messages(talk, count):
    entries = [{"role": "user", "content": "Hi"}] * count
    request = talk.ask(stream=False)
    return request.with_fields(**{request.history_key: entries}).encode()


def with_many_tools(talk, count):
    return with_tools(talk, [Tool(f"t{n}" if n else "refund", schema={}) for n in range(count)])


# The limit as it is named, and a request that is `over` it by so much.
REQUESTS = {
    "depth": ("100 levels", lambda talk, over: with_field(talk, nested(99 + over).encode())),
    "messages": ("100,000", lambda talk, over: with_messages(talk, 100_000 + over)),
    "tools": ("10,000", lambda talk, over: with_many_tools(talk, 10_000 + over)),
    "schema": (
        "1 MiB",
        lambda talk, over: with_tools(talk, [Tool("refund", schema=sized_schema(MIB + over))]),
    ),
}


def check_past(proxy, talk, body, limit, status=400, headers=None):
    reply = talk.whole()
    got = talk.post(proxy, lambda peer: peer.answer(reply), body=body, headers=headers)
    [reason] = got.record.unchecked
    assert f"limit of {limit}" in reason
    if proxy.enforces:
        assert (got.status, got.headers["x-should-retry"]) == (status, "false")
        assert json.loads(got.data) == talk.api.error(
            status, got.error["message"], "toolshake_unreadable_request"
        )
        assert f"limit of {limit}" in got.error["message"]
        assert not got.peer.asked.is_set()
    else:
        assert (got.peer.body == body, got.data) == (True, reply)


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_just_past_a_limit(proxy, talks, name):
    limit, build = REQUESTS[name]
    for talk in talks:
        check_past(proxy, talk, build(talk, 1), limit)


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_at_a_limit_is_checked_and_recorded(fleet, chat, name):
    body = REQUESTS[name][1](chat, 0)
    got = chat.post(fleet("enforce"), lambda peer: peer.answer(chat.whole()), body=body)
    assert (got.data, got.record.attempts, got.record.unchecked) == (chat.whole(), 1, [])


def test_nesting_beyond_any_stack(proxy, chat):
    check_past(proxy, chat, with_field(chat, b"[" * 10**6 + b"]" * 10**6), "100 levels")


def test_millions_of_tiny_values_are_never_parsed(proxy, chat):
    body = b'{"model":"m","messages":[' + b"{}," * (20 * MIB) + b"{}]}"
    check_past(proxy, chat, body, "2,000,000")


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
def test_a_body_past_the_limit(proxy, chat, packed):
    body = with_field(chat, b'"' + b"a" * (64 * MIB) + b'"')
    body, headers = (gzip.compress(body, 1), {"content-encoding": "gzip"}) if packed else (body, {})
    check_past(proxy, chat, body, "64 MiB (max_body_mb)", 413, headers)


def test_a_request_past_a_limit_never_goes_to_the_wrong_upstream(start_proxy, model, chat):
    model.play(Raw([b"{}"]))
    rig = start_proxy(upstreams={"m": model.url + "/own"}, max_body_mb=0.01)
    assert rig.http.post(chat.path, content=with_field(chat, nested(200).encode())).is_success
    answer = rig.http.post(chat.path, content=with_field(chat, b'"%s"' % (b"a" * 20_000)))
    assert (answer.status_code, "routed by its model" in answer.text) == (413, True)
    assert [seen.path for seen in model.seen] == ["/v1/own/chat/completions"]


def test_a_request_with_30_mb_of_images_is_checked_while_others_are_served(proxy, chat):
    image = base64.b64encode(random.Random(0).randbytes(3 * MIB // 4 * 5)).decode()
    parts = [{"type": "image_url", "image_url": {"url": f"data:,{n}{image}"}} for n in range(6)]
    body = chat.ask(stream=False).with_fields(messages=[{"role": "user", "content": parts}])
    reply = chat.whole()
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(chat.post, proxy, lambda peer: peer.answer(reply), body=body.encode())
        small = chat.post(proxy, lambda peer: peer.answer(reply), stream=False)
        for got in (small, large.result()):
            assert (got.data, got.record.attempts, got.record.unchecked) == (reply, 1, [])
    assert large.result().peer.body == body.encode()


def test_json_inside_the_history_is_bounded_too(proxy, chat):
    texts = [nested(100), nested(5000), "[" + "{}," * (7 * MIB) + "{}]"]
    history = []
    for at, text in enumerate(texts):
        history.append(Message("assistant", calls=(Call(f"c{at}", "refund", text),)))
        history.append(Message("tool", (text,), call_id=f"c{at}"))
    body = chat.ask(stream=False, history=history).encode()
    got = chat.post(proxy, lambda peer: peer.answer(chat.whole()), body=body)
    assert (got.data, got.record.attempts, got.record.unchecked) == (chat.whole(), 1, [])


def test_the_deepest_schema_and_arguments_are_really_checked(fleet, chat):
    deep = {}
    for _ in range(92):
        deep = {"items": deep}
    again = {"anyOf": [{"type": "null"}, {"allOf": [{"$ref": "#"}]}]}
    schema = {"properties": {"a": again}, "required": ["a"], "$defs": {"deep": deep}}
    body = with_tools(chat, [Tool("refund", schema=schema)])
    # Only the innermost object lacks its `a`.
    reply = chat.whole(Call("c", "refund", '{"amount":1,' + nested(64)[1:]))
    got = chat.post(fleet("enforce"), lambda peer: peer.answer(reply), body=body)
    assert (got.record.blocked, got.record.unchecked) == (True, [])
    assert b"schema-violation" in got.data


def calls_of(size=0, count=1, depth=1):
    note = json.dumps({"amount": 1, "note": "sealed" + "a" * size, "x": json.loads(nested(depth))})
    return [Call(f"c{n}", "refund", note) for n in range(count)]


REPLIES = {
    "calls": ("1,000", calls_of(count=1001)),
    "size": ("8 MiB", calls_of(size=4 * MIB, count=2)),
    "depth": ("64 levels", calls_of(depth=64)),
}


def check_withheld(proxy, talk, data, limit, *, stream):
    got = talk.post(proxy, lambda peer: peer.answer(data), stream=stream)
    [reason] = got.record.unchecked
    assert f"limit of {limit}" in reason
    if proxy.enforces:
        assert (got.status, talk.leaked(got.data)) == (200 if stream else 502, False)
        assert f"limit of {limit}" in talk.api.read(got.data).error
    else:
        assert (got.data == data, got.broke) == (True, False)


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_just_past_a_limit(proxy, talks, name):
    limit, calls = REPLIES[name]
    for talk in talks:
        check_withheld(proxy, talk, b"".join(talk.events(*calls, piece=MIB)), limit, stream=True)
    check_withheld(proxy, talks[0], talks[0].whole(*calls), limit, stream=False)


@pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])
def test_a_reply_whose_json_is_past_a_limit(proxy, chat, stream):
    for limit, text in ("100 levels", nested(101)), ("2,000,000", '{"a":[' + "0," * 2**21 + "0]}"):
        data = chat.halves()[0] + f"data: {text}\n\n".encode() if stream else text.encode()
        check_withheld(proxy, chat, data, limit, stream=stream)


@pytest.mark.parametrize(
    "calls", [calls_of(count=1000), calls_of(size=7 * MIB)], ids=["calls", "size"]
)
def test_a_reply_near_a_limit_goes_out(fleet, chat, calls):
    calls = [replace(call, name="save") for call in calls]
    data, body = (
        b"".join(chat.events(*calls, piece=2**12)),
        chat.ask(tools=[Tool("save", schema={})]).encode(),
    )
    got = chat.post(fleet("enforce"), lambda peer: peer.answer(data), body=body)
    assert chat.api.read(got.data).calls == tuple(calls)


def endless(start, more):
    def script(peer):
        peer.head()
        peer.write(start)
        for at in range(10**9):
            peer.write(more(at))

    return script


def check_stopped(proxy, talk, script, limit):
    peer, headers = proxy.expect(script)
    with pytest.raises(SDK_ERRORS, match=limit):
        talk.sdk(proxy, headers, talk.ask().body)
    assert peer.done.wait(60)


def test_a_call_that_never_ends_is_stopped(fleet, talk):
    start = talk.halves()[0]
    delta = start.split(b"\n\n")[-2].replace(b"amount", b"a" * 2**14) + b"\n\n"
    check_stopped(fleet("enforce"), talk, endless(start, lambda _: delta), "limit of 8 MiB")


def test_a_flood_of_calls_is_stopped(fleet, talk):
    def more(at):
        events = talk.events(*(Call(f"c{at}_{n}", "refund", "{}") for n in range(100)))
        return b"".join(e for e in events if b'"c%d_' % at in e and b"response.completed" not in e)

    check_stopped(fleet("enforce"), talk, endless(talk.halves()[0], more), "limit of 1,000")


@pytest.mark.parametrize("part", [b"a", b"ab\n", b"ab\r"], ids=["line", "lf", "cr"])
def test_an_event_that_never_ends(proxy, chat, part):
    start, more = chat.halves()[0] + b"data: ", part * 2**16
    if proxy.enforces:
        check_stopped(proxy, chat, endless(start, lambda _: more), "an event is over .* 32 MiB")
    else:
        check_withheld(proxy, chat, start + more * (40 * MIB // len(more)), "32 MiB", stream=True)


def test_white_space_that_never_ends_is_stopped(fleet, chat):
    script = endless(b"", lambda _: b" " * 2**16)
    check_stopped(fleet("enforce"), chat, script, r"64 MiB \(max_body_mb\)")


def test_observing_relays_a_stream_of_any_length_in_bounded_memory(fleet, chat):
    proxy, event = fleet("observe"), b": " + b"a" * (MIB - 3) + b"\n"

    def script(peer):
        peer.head()
        for _ in range(300):
            peer.write(event)
        peer.end()

    _, headers = proxy.expect(script)
    before, size, peak = proxy.memory_mb, 0, 0
    with proxy.http.stream("POST", chat.path, json=chat.ask().body, headers=headers) as answer:
        for chunk in answer.iter_raw(MIB):
            size, peak = size + len(chunk), max(peak, proxy.memory_mb)
    assert (size, peak - before < 200) == (300 * MIB, True)
    assert "64 MiB (max_body_mb)" in proxy.record(headers).unchecked[0]
