"""The agent learns what really happened to the upstream, and the reverse."""

import json
import socket
import threading

import httpx2
import openai
import pytest

from toolshake.testing.scripted import Raw

ASK = {
    "model": "m",
    "messages": [{"role": "user", "content": "Please cancel my order"}],
    "tools": [{"type": "function", "function": {"name": "cancel_order"}}],
}
STREAM_START = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
)
EVENT = b'data: {"choices":[{"index":0,"delta":{"content":"Hi"}}]}\n\n'
HALF_A_STREAM = STREAM_START + b"%x\r\n%s\r\n" % (len(EVENT), EVENT)
both_paths = pytest.mark.parametrize("chaos", ["", "distractors"], ids=["relayed", "held"])


class RawServer:
    """Takes one request and writes `answer`. Then it hangs up, or waits for the peer to."""

    def __init__(self, stack, answer, hang_up):
        self.asked, self.peer_closed = threading.Event(), threading.Event()
        self._socket = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/v1"
        threading.Thread(target=self._serve, args=(answer, hang_up), daemon=True).start()

    def _serve(self, answer, hang_up):
        with self._socket.accept()[0] as peer:
            while not peer.recv(1 << 20).endswith(b"}"):
                pass
            peer.sendall(answer)
            self.asked.set()
            if not hang_up and not peer.recv(1):
                self.peer_closed.set()


def test_an_upstream_that_is_down_gives_a_502_that_the_sdk_reads(start_proxy):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        rig = start_proxy(upstream=f"http://127.0.0.1:{unused.getsockname()[1]}/v1?key=hunter22")
        with pytest.raises(openai.InternalServerError, match="connection refused") as caught:
            rig.openai.chat.completions.create(**ASK)
    assert (caught.value.status_code, caught.value.code) == (502, "upstream_error")
    assert "hunter22" not in str(caught.value) + rig.last.error
    assert rig.last.status == 502


@pytest.mark.parametrize(
    ("answer", "hang_up", "status", "cause"),
    [
        (b"", False, 504, "sent nothing for 0.3 s"),
        (b"", True, 502, "closed the connection"),
        (b"SSH-2.0\r\n\r\n", True, 502, "did not answer in HTTP"),
    ],
)
def test_an_upstream_that_fails_before_its_reply(
    start_proxy, stack, answer, hang_up, status, cause
):
    rig = start_proxy(upstream=RawServer(stack, answer, hang_up).url, timeout_s=0.3)
    reply = rig.http.post("/v1/chat/completions", json=ASK)
    assert reply.status_code == status
    assert cause in reply.json()["error"]["message"]


@both_paths
@pytest.mark.parametrize("hang_up", [True, False], ids=["reset", "stall"])
def test_a_stream_that_breaks_off_never_looks_whole(start_proxy, stack, hang_up, chaos):
    upstream = RawServer(stack, HALF_A_STREAM, hang_up)
    rig = start_proxy(upstream=upstream.url, timeout_s=0.3, chaos=chaos)
    with pytest.raises(httpx2.RemoteProtocolError):
        rig.http.post("/v1/chat/completions", json={**ASK, "stream": True})
    assert "the upstream" in rig.last.error
    assert rig.last.unchecked == ("the reply broke off",)


@both_paths
@pytest.mark.parametrize("answer", [b"", HALF_A_STREAM], ids=["waiting", "streaming"])
def test_an_agent_that_hangs_up_cancels_the_upstream_request(start_proxy, stack, answer, chaos):
    upstream = RawServer(stack, answer, hang_up=False)
    rig = start_proxy(upstream=upstream.url, chaos=chaos)
    body = json.dumps(ASK).encode()
    head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\ncontent-length: %d\r\n\r\n"
    with socket.create_connection(("127.0.0.1", rig.running.port)) as agent:
        agent.sendall(head % len(body) + body)
        assert upstream.asked.wait(20)
        if answer:
            agent.recv(1000)
    assert upstream.peer_closed.wait(20)
    assert rig.last.error == "the agent hung up"


@both_paths
def test_an_upstream_error_passes_whole_but_its_key_is_not_recorded(start_proxy, model, chaos):
    body = b'{"error": {"message": "Bad key test-key-123, or sk-proj-****abcd"}}'
    model.play(Raw([body], 429, headers={"retry-after": "7"}))
    rig = start_proxy(chaos=chaos)
    with pytest.raises(openai.RateLimitError) as caught:
        rig.openai.chat.completions.create(**ASK)
    assert caught.value.response.content == body
    assert caught.value.response.headers["retry-after"] == "7"
    assert rig.last.error == "the upstream answered 429: Bad key [key], or [key]"


@pytest.mark.parametrize("hang_up", [True, False], ids=["reset", "held-open"])
def test_enforcing_gives_its_verdict_at_the_last_event(start_proxy, stack, hang_up):
    call = {"index": 0, "id": "c", "function": {"name": "cancel_order", "arguments": "{}"}}
    chunk = json.dumps({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]})
    events = b"data: %s\n\ndata: [DONE]\n\n" % chunk.encode()
    upstream = RawServer(stack, STREAM_START + b"%x\r\n%s\r\n" % (len(events), events), hang_up)
    rig = start_proxy(upstream=upstream.url, mode="enforce")
    assert (
        "cancel_order" in rig.http.post("/v1/chat/completions", json={**ASK, "stream": True}).text
    )
    assert hang_up or upstream.peer_closed.wait(20)
