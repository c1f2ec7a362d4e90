"""An agent that hangs up, or reads slowly, costs neither tokens nor memory."""

import socket
import threading
import time

import pytest

HUNG_UP = "the agent hung up"
TEXT = b'data: {"choices":[{"index":0,"delta":{"content":"%s"}}]}\n\n' % (b"a" * 2**16)


def connect(proxy, path, headers, body, length=None):
    fields = {"host": "x", "content-length": length or len(body), **headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    agent = socket.create_connection(proxy.address, timeout=60)
    agent.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + body)
    return agent


def test_half_a_request_never_reaches_the_upstream(proxy, chat):
    peer, headers = proxy.expect(lambda peer: None)
    body = chat.ask().encode()
    connect(proxy, chat.path, headers, body, len(body) + 1).close()
    record = proxy.record(headers)
    assert (record.status, record.error, peer.asked.is_set()) == (499, HUNG_UP, False)


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/files"])
def test_half_of_an_upload_that_streams_through_never_looks_whole(fleet, path):
    proxy = fleet("observe")
    peer, headers = proxy.expect(lambda peer: None)
    with connect(proxy, path, headers, b" " * 2**20, 2**27):
        assert peer.asked.wait(60)
    assert (peer.done.wait(60), peer.body) == (True, None)
    assert path == "/v1/files" or proxy.record(headers).error == HUNG_UP


def test_hanging_up_while_waiting_cancels_the_upstream_request(proxy, chat):
    waiting = threading.Event()
    peer, headers = proxy.expect(lambda peer: (waiting.set(), peer.stall()))
    with connect(proxy, chat.path, headers, chat.ask().encode()):
        assert waiting.wait(60)
    record = proxy.record(headers)
    assert (peer.done.wait(60), record.status, record.error) == (True, 499, HUNG_UP)


def test_hanging_up_in_mid_stream_cancels_the_upstream_request(proxy, talk):
    peer, headers = proxy.expect(lambda p: (p.head(), p.write(talk.halves()[0]), p.stall()))
    with proxy.http.stream("POST", talk.path, json=talk.ask().body, headers=headers) as answer:
        next(line for line in answer.iter_lines() if talk.TEXT in line)
    record = proxy.record(headers)
    assert peer.done.wait(60)
    assert (record.error, record.unchecked) == (HUNG_UP, ["the reply broke off"])


def test_hanging_up_during_a_hidden_retry_cancels_it(fleet, chat):
    proxy, retrying, cancelled = fleet("enforce"), threading.Event(), threading.Event()

    def script(peer):
        if b"was not run" not in peer.body:
            return peer.answer(chat.halves()[0])
        retrying.set()
        peer.stall()
        return cancelled.set()

    _, headers = proxy.expect(script)
    with connect(proxy, chat.path, headers, chat.ask().encode()):
        assert retrying.wait(60)
    assert (cancelled.wait(60), proxy.record(headers).error) == (True, HUNG_UP)


@pytest.mark.parametrize("framed", [True, False], ids=["chunked", "until-close"])
def test_hanging_up_at_the_last_event_is_no_failure(proxy, chat, framed):
    data = b"".join(chat.events()).replace(b':"tool_calls"', b':"length"')
    _, headers = proxy.expect(lambda p: (p.head(framed=framed), p.write(data), p.stall()))
    with proxy.http.stream("POST", chat.path, json=chat.ask().body, headers=headers) as answer:
        next(line for line in answer.iter_lines() if "[DONE]" in line)
    record = proxy.record(headers)
    assert (record.error, record.unchecked, record.attempts) == ("", [], 1)


def flood(chat, count):
    def script(peer):
        peer.head()
        for _ in range(count):
            peer.write(TEXT)
        peer.write(b"".join(chat.events()))
        peer.end()

    return script


def wait_until_stuck(peer, quiet_s):
    sent = -1
    while sent != peer.sent or not sent:
        sent = peer.sent
        time.sleep(quiet_s)


def test_a_slow_reader_slows_the_upstream_and_is_not_timed_out(impatient, chat):
    count = 900  # 56 MiB, of which the sockets' buffers can take about half at the very most
    peer, headers = impatient.expect(flood(chat, count))
    with impatient.http.stream("POST", chat.path, json=chat.ask().body, headers=headers) as answer:
        wait_until_stuck(peer, 0.3)
        time.sleep(2.2)
        assert not peer.done.is_set()
        data = answer.read()
    assert data.startswith(TEXT * count)
    assert chat.api.read(data[len(TEXT) * count :]).calls == (chat.CALL,)
    record = impatient.record(headers)
    assert (record.error, record.unchecked) == ("", [])


def test_a_reader_that_stops_and_then_hangs_up_frees_the_upstream(proxy, chat):
    peer, headers = proxy.expect(flood(chat, 10**6))
    before = proxy.memory_mb
    with connect(proxy, chat.path, headers, chat.ask().encode()):
        wait_until_stuck(peer, 0.3)
        assert proxy.memory_mb - before < 48
    assert (peer.done.wait(60), proxy.record(headers).error) == (True, HUNG_UP)
