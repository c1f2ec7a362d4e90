"""Whatever the upstream does, the agent learns of it, and a cut-off reply never looks whole."""

import asyncio
import gzip
import socket
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import anthropic
import brotli
import httpx2
import openai
import pytest
import zstandard

from toolshake.upstream import Client, Endpoint, Target, UpstreamError

SDK_ERRORS = (openai.APIError, anthropic.APIError)
BROKE_OFF = ["the reply broke off"]
JSON = "application/json"
HTML = b"<html><body><h1>Bad gateway</h1></body></html>\n"
PACK = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstandard.compress,
}
codings = pytest.mark.parametrize("coding", PACK)
forms = pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])


def flushed(coding, data):
    """The start of a compressed body, from which all of `data` can be read."""
    if coding == "br":
        packer = brotli.Compressor()
        return packer.process(data) + packer.flush()
    if coding == "zstd":
        packer = zstandard.ZstdCompressor().compressobj()
        return packer.compress(data) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    packer = zlib.compressobj(wbits=31 if coding == "gzip" else 15)
    return packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)


def at_once(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def test_an_upstream_that_is_down_gives_a_502_that_the_sdk_reads(start_proxy, chat):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        rig = start_proxy(upstream=f"http://127.0.0.1:{unused.getsockname()[1]}/v1?key=hunter22")
        with pytest.raises(openai.InternalServerError, match="connection refused") as caught:
            chat.sdk(rig, {}, chat.ask().body)
    assert (caught.value.status_code, caught.value.code) == (502, "upstream_error")
    assert "hunter22" not in str(caught.value) + rig.last.error
    assert rig.last.status == 502


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        pytest.param(lambda peer: peer.reset(), "closed the connection", id="reset"),
        pytest.param(lambda peer: None, "closed the connection", id="close"),
        pytest.param(lambda peer: peer.raw(b"HTTP/1.1 200 OK\r\nco"), "the upstream", id="head"),
        pytest.param(lambda peer: peer.raw(b"SSH-2.0\r\n\r\n"), "not answer in HTTP", id="ssh"),
        pytest.param(lambda peer: peer.raw(HTML), "not answer in HTTP", id="html"),
        pytest.param(lambda peer: peer.answer(b"{}", status=999), "the upstream", id="status"),
    ],
)
def test_a_failure_before_the_reply_is_a_502_that_may_be_retried(proxy, talks, script, cause):
    for talk in talks:
        _, headers = proxy.expect(script)
        with pytest.raises(SDK_ERRORS, match=cause) as caught:
            talk.sdk(proxy, headers, talk.ask().body)
        assert caught.value.status_code == 502
        assert "x-should-retry" not in caught.value.response.headers
    record = proxy.record(headers)
    assert (record.status, cause in record.error) == (502, True)


def test_an_upstream_error_passes_whole_but_its_key_is_not_recorded(proxy, chat):
    body = b'{"error": {"message": "Bad key test-key-123, or sk-proj-****abcd"}}'
    head = b"HTTP/1.1 429 X\r\nretry-after: 7\r\nconnection: close\r\n\r\n"
    _, headers = proxy.expect(lambda peer: peer.raw(head + body))
    with pytest.raises(openai.RateLimitError) as caught:
        chat.sdk(proxy, headers, chat.ask().body)
    assert caught.value.response.content == body
    assert caught.value.response.headers["retry-after"] == "7"
    assert proxy.record(headers).error == "the upstream answered 429: Bad key [key], or [key]"


@pytest.mark.parametrize("coding", ["", "gzip"], ids=["plain", "mislabelled"])
def test_an_error_page_passes_as_it_is(proxy, chat, coding):
    got = chat.post(proxy, lambda p: p.answer(HTML, status=503, kind="text/html", coding=coding))
    assert (got.status, got.data, got.broke) == (503, HTML, False)
    assert got.record.error.startswith("the upstream answered 503")


@forms
@pytest.mark.parametrize("framed", [True, False], ids=["chunked", "until-close"])
def test_a_page_with_status_200_is_never_taken_for_a_reply(proxy, chat, stream, framed):
    got = chat.post(proxy, lambda p: p.answer(HTML, kind="text/html", framed=framed), stream=stream)
    assert got.record.unchecked == ["the reply is not JSON"]
    if proxy.enforces:
        assert (got.status, got.error["code"]) == (502, "toolshake_unreadable_reply")
    else:
        assert (got.status, got.data, got.broke) == (200, HTML, False)


BREAKS = {
    "reset": (True, lambda peer: peer.reset()),
    "close": (True, lambda peer: None),
    "bad-chunk": (True, lambda peer: (peer.raw(HTML), peer.stall())),
    "until-close": (False, lambda peer: None),
    "until-reset": (False, lambda peer: peer.reset()),
}


@pytest.mark.parametrize("how", BREAKS)
def test_a_stream_that_breaks_off_breaks_for_the_agent(proxy, talk, how):
    (framed, finish), start, seen = BREAKS[how], talk.halves()[0], threading.Event()

    def script(peer):
        peer.head(framed=framed)
        peer.write(start)
        seen.wait(60)
        finish(peer)

    got = talk.post(proxy, script, on_text=seen.set)
    assert (got.broke, got.record.unchecked) == (True, BROKE_OFF)
    assert got.record.error.startswith("the upstream")
    assert not talk.leaked(got.data) if proxy.enforces else got.data == start
    with pytest.raises((httpx2.RemoteProtocolError, *SDK_ERRORS)):
        talk.sdk(proxy, proxy.expect(script)[1], talk.ask().body)


def test_a_stream_under_chaos_breaks_for_the_agent_too(fleet, chat):
    def script(peer):
        peer.head()
        peer.write(chat.halves()[0])

    got = chat.post(fleet("observe", "--chaos", "distractors"), script)
    assert (got.broke, got.record.unchecked, chat.leaked(got.data)) == (True, BROKE_OFF, False)


async def test_the_last_words_before_a_break_are_kept_for_a_busy_reader(fleet, origin):
    peer, headers = fleet("observe").expect(lambda peer: (peer.head(), peer.write(b"Going down")))
    target = Target(Endpoint.parse(origin.url), "/v1/models", headers=tuple(headers.items()))
    async with Client() as client:
        response = await client.open("GET", target, None)
        await asyncio.to_thread(peer.done.wait, 60)
        await asyncio.sleep(0.1)
        assert (await response.read(), response.ended) == (b"Going down", False)
        with pytest.raises(UpstreamError, match="closed the connection"):
            await response.read()
        response.close()


@pytest.mark.parametrize("framing", ["length", "chunked", "until-close"])
@pytest.mark.parametrize("keep", [0, -1], ids=["empty", "last-byte"])
def test_an_unstreamed_reply_that_is_cut_short(proxy, chat, framing, keep):
    data = chat.whole()

    def script(peer):
        length = len(data) if framing == "length" else None
        peer.head(kind=JSON, length=length, framed=framing != "until-close")
        peer.write(data[:keep])

    got = chat.post(proxy, script, stream=False)
    assert set(BROKE_OFF) <= set(got.record.unchecked)
    assert got.record.error.startswith("the upstream")
    if proxy.enforces:
        assert (got.status, got.error["code"]) == (502, "upstream_error")
    else:
        assert (got.broke, got.data) == (True, data[:keep])


@forms
def test_a_whole_reply_may_end_by_closing_the_connection(proxy, talk, stream):
    data = b"".join(talk.events()) if stream else talk.whole()
    got = talk.post(proxy, lambda peer: peer.answer(data, framed=False), stream=stream)
    assert (got.broke, got.record.error, got.record.unchecked) == (False, "", [])
    assert b"sealed" in got.data if proxy.enforces else got.data == data


def test_a_reset_ends_no_download_cleanly(proxy):
    seen = threading.Event()

    def script(peer):
        peer.answer(b"half a file", framed=False)
        seen.wait(60)
        peer.reset()

    with proxy.http.stream("GET", "/v1/files/f/content", headers=proxy.expect(script)[1]) as answer:
        seen.set()
        with pytest.raises(httpx2.RemoteProtocolError):
            answer.read()


def test_a_stream_with_no_final_event_is_given_none(proxy, talk):
    events = talk.events()
    data = b"".join(events[: -1 if talk.api.name == "responses" else -2])
    got = talk.post(proxy, lambda peer: peer.answer(data))
    assert (got.broke, got.record.attempts) == (False, 1)
    assert got.record.error == "the upstream's stream ended without its final event"
    assert talk.api.read(got.data).decision == talk.api.read(data).decision
    assert talk.api.read(got.data).decision.cut_off
    assert proxy.enforces or got.data == data


def test_a_stream_that_ends_inside_a_call_is_retried_and_then_blocked(fleet, talk):
    got = talk.post(fleet("enforce"), lambda peer: peer.answer(talk.halves()[0]))
    assert (got.record.attempts, got.record.blocked, talk.leaked(got.data)) == (3, True, False)
    assert "cut off" in talk.api.read(got.data).decision.text


def test_a_retry_that_breaks_off_breaks_the_stream(fleet, talk):
    def script(peer):
        peer.head()
        peer.write(talk.halves()[0])
        if b"was not run" not in peer.body:
            peer.end()

    got = talk.post(fleet("enforce"), script)
    assert (got.broke, got.record.unchecked, talk.leaked(got.data)) == (True, BROKE_OFF, False)


@pytest.mark.parametrize("junk", [HTML + b"\n", b'data: {"half\n\n', b"\xff\x00\n\n"], ids=len)
def test_junk_in_mid_stream(proxy, talk, junk):
    data = junk.join(talk.halves())
    got = talk.post(proxy, lambda peer: peer.answer(data))
    assert got.record.unchecked == ["an event of the stream is not JSON"]
    if proxy.enforces:
        assert not talk.leaked(got.data)
        with pytest.raises(SDK_ERRORS, match="is not JSON"):
            talk.sdk(proxy, proxy.expect(lambda peer: peer.answer(data))[1], talk.ask().body)
    else:
        assert (got.data, got.broke) == (data, False)


def test_an_error_in_mid_stream_reaches_the_sdk(proxy, talk):
    error = b'event: error\ndata: {"type":"error","error":{"message":"Overloaded"}}\n\n'
    data = talk.halves()[0] + error
    got = talk.post(proxy, lambda peer: peer.answer(data, framed=False))
    assert (got.broke, got.record.error) == (False, "Overloaded")
    assert talk.leaked(got.data) != proxy.enforces
    with pytest.raises(SDK_ERRORS, match="Overloaded"):
        talk.sdk(proxy, proxy.expect(lambda peer: peer.answer(data))[1], talk.ask().body)


@pytest.mark.parametrize("finish", ["reset", "stall"])
def test_enforcing_gives_its_verdict_at_the_last_event(fleet, chat, finish):
    seen = threading.Event()

    def script(peer):
        peer.head()
        peer.write(b"".join(chat.events()))
        seen.wait(60)
        getattr(peer, finish)()

    got = chat.post(fleet("enforce"), script, on_text=seen.set)
    assert (got.broke, chat.api.read(got.data).calls) == (False, (chat.CALL,))
    assert got.peer.done.wait(60)


def test_silence_ends_an_exchange_but_a_trickle_does_not(impatient, chat, talks):
    def stalls(data, **head):
        return lambda peer: (peer.head(**head), peer.write(data), peer.stall())

    def trickles(data, **head):
        def script(peer):
            peer.head(**head)
            for at in range(0, len(data), step := len(data) // 150):
                peer.write(data[at : at + step])
                time.sleep(0.02)
            peer.end()

        return script

    padded = b"\n" * 400 + chat.whole()  # as some providers keep a connection alive
    before, inside, whole, *streams = at_once(
        lambda: chat.post(impatient, lambda peer: peer.stall()),
        lambda: chat.post(impatient, stalls(chat.whole()[:-9], kind=JSON), stream=False),
        lambda: chat.post(impatient, trickles(padded, kind=JSON), stream=False),
        *(lambda t=t: t.post(impatient, stalls(t.halves()[0])) for t in talks),
        *(lambda t=t: t.post(impatient, trickles(b"".join(t.events()))) for t in talks),
    )
    assert (before.status, before.error["code"]) == (504, "upstream_timeout")
    assert (inside.status, inside.broke) == ((504, False) if impatient.enforces else (200, True))
    for got in (before, inside, *streams[:3]):
        assert "sent nothing for 2 s" in got.record.error
        assert got.peer.done.wait(60)
    for got in streams[:3]:
        assert (got.broke, chat.leaked(got.data)) == (True, not impatient.enforces)
    assert whole.data == padded
    for talk, got in zip([chat, *talks], [whole, *streams[3:]], strict=True):
        assert (got.broke, got.record.error, got.record.unchecked) == (False, "", [])
        assert talk.api.read(got.data).calls[0].parse() == talk.CALL.parse()


@codings
@forms
def test_a_compressed_reply_is_checked(proxy, chat, coding, stream):
    data = PACK[coding](b"".join(chat.events()) if stream else chat.whole())
    got = chat.post(proxy, lambda peer: peer.answer(data, coding=coding), stream=stream)
    assert (got.record.attempts, got.record.unchecked, got.record.error) == (1, [], "")
    if proxy.enforces:
        assert "content-encoding" not in got.headers
        assert chat.api.read(got.data).calls == (chat.CALL,)
    else:
        assert (got.data, got.headers["content-encoding"]) == (data, coding)


@codings
@forms
def test_a_compressed_reply_that_is_cut_short(proxy, chat, coding, stream):
    data = flushed(coding, b"".join(chat.events()[:-2]) if stream else chat.whole()[:-9])
    got = chat.post(proxy, lambda peer: peer.answer(data, coding=coding), stream=stream)
    assert set(BROKE_OFF) <= set(got.record.unchecked)
    assert "stopped before its reply ended" in got.record.error
    if proxy.enforces:
        assert (got.status, got.broke) == ((200, True) if stream else (502, False))
        assert not chat.leaked(got.data)
    else:
        assert got.data == data


@codings
@pytest.mark.parametrize("late", [False, True], ids=["before", "mid-stream"])
def test_a_compressed_reply_that_is_corrupt(proxy, chat, coding, late):
    start, seen = flushed(coding, chat.halves()[0]) if late else b"", threading.Event()
    junk = b"\xff" * 64

    def script(peer):
        peer.head(coding=coding)
        peer.write(start)
        if late and proxy.enforces:
            seen.wait(60)
        peer.write(junk)
        peer.end()

    got = chat.post(proxy, script, on_text=seen.set)
    assert got.record.unchecked == ["reply: the compressed body is broken"]
    if proxy.enforces:
        assert (got.status, chat.leaked(got.data)) == (200 if late else 502, False)
        with pytest.raises(openai.APIError, match="the compressed body is broken"):
            chat.sdk(proxy, proxy.expect(script)[1], chat.ask().body)
    else:
        assert got.data == start + junk


@codings
def test_a_reply_that_expands_past_the_limit(proxy, chat, coding):
    bomb = PACK[coding](b'{"a":"' + b"a" * 2**26)
    got = chat.post(proxy, lambda peer: peer.answer(bomb, coding=coding), stream=False)
    assert got.record.unchecked == ["reply: the body is over the limit of 64 MiB (max_body_mb)"]
    if proxy.enforces:
        assert (got.status, "64 MiB (max_body_mb)" in got.error["message"]) == (502, True)
    else:
        assert got.data == bomb
