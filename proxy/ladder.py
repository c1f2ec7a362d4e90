"""The guard loop: hold a reply's calls, judge them, then release, ask again or block."""

import time
from dataclasses import replace

from ..store.record import Attempt, Exchange
from ..upstream import Client, Response, UpstreamError
from ..wire import Decision, Reply, Request, WireError
from ..wire.api import is_stream
from ..wire.codings import Decoder
from ..wire.gate import Gate, StreamGate, WholeGate
from ..wire.sse import KEEP_ALIVE
from . import feedback
from .agent import Agent, end_to_end
from .judge import BROKE_OFF, Judge
from .settings import Settings

_KEEP_ALIVE_S = 5.0
_ABOUT_THE_BODY = (
    b"content-length",
    b"content-encoding",
    b"content-md5",
    b"content-digest",
    b"etag",
)


class _Body:
    """An answer's body, uncompressed, whose start can be looked at first."""

    def __init__(self, response: Response, limit_bytes: int) -> None:
        self.response = response
        self._decoder = Decoder(response.header("content-encoding"), limit_bytes)
        self._start = b""

    async def is_stream(self) -> bool:
        while not self._start.strip(b"\xef\xbb\xbf \t\r\n") and not self.response.ended:
            self._start += self._decoder.feed(await self.response.read())
        return is_stream(self._start)

    async def read(self) -> bytes:
        chunk, self._start = self._start, b""
        while not chunk and not self.response.ended:
            chunk = self._decoder.feed(await self.response.read())
        return chunk


class Ladder:
    """Serves one exchange whose calls must not reach the agent unjudged."""

    def __init__(
        self, agent: Agent, client: Client, settings: Settings, judge: Judge, record: Exchange
    ) -> None:
        self._agent = agent
        self._client = client
        self._settings = settings
        self._judge = judge
        self._record = record
        self._said: list[str] = []
        self._last_write = time.monotonic()

    async def run(self, request: Request, response: Response) -> None:
        """`response` is the upstream's successful answer to `request`."""
        try:
            body = _Body(response, self._settings.max_body_bytes)
            streams = await body.is_stream()
            gate = request.api.stream_gate(request) if streams else WholeGate(request)
            if streams:
                await self._agent.start(response.status, _headers(response))
            while True:
                reply = await self._read(body, gate)
                ending = await self._step(request, reply, body.response, gate)
                if isinstance(ending, bytes):
                    break
                request, response = ending
                body = _Body(response, self._settings.max_body_bytes)
                gate.retry()
        except WireError as error:
            raise UpstreamError(f"the upstream's reply can't be read: {error}") from None
        finally:
            response.close()
        if streams:
            await self._agent.write(ending, last=True)
        else:
            await self._agent.answer(response.status, _headers(response), ending)

    async def _read(self, body: _Body, gate: Gate) -> Reply:
        try:
            while chunk := await body.read():
                await self._pass_on(gate.feed(chunk))
        except BaseException:
            self._record.note_unchecked(BROKE_OFF)
            raise
        rest, reply = gate.finish()
        await self._pass_on(rest)
        self._said = [*(self._said if isinstance(gate, StreamGate) else []), reply.decision.text]
        return reply

    async def _pass_on(self, data: bytes) -> None:
        now = time.monotonic()
        if self._agent.status and (data or now - self._last_write > _KEEP_ALIVE_S):
            self._last_write = now
            await self._agent.write(data or KEEP_ALIVE)

    async def _step(
        self, request: Request, reply: Reply, response: Response, gate: Gate
    ) -> bytes | tuple[Request, Response]:
        """The end of the agent's reply, or else the next attempt."""
        attempt = await self._judge.judge(reply)
        if reply.error:
            self._record.error = response.target.scrub(reply.error)
            self._deliver(Decision())
            return gate.drop_calls()
        if not attempt.picked:
            self._deliver(attempt.decision)
            return gate.release(attempt.decision.calls)
        if retry := await self._retry(request, reply, attempt, response):
            return retry
        text = feedback.for_the_agent(attempt)
        self._record.blocked = True
        self._said.append(text)
        self._deliver(Decision())
        return gate.block(text)

    async def _retry(
        self, request: Request, reply: Reply, attempt: Attempt, last: Response
    ) -> tuple[Request, Response] | None:
        if len(self._record.attempts) > 2 or request.why_no_retry(reply):
            return None
        request = request.with_feedback(reply, feedback.for_the_model(attempt))
        try:
            response = await self._client.open("POST", last.target.for_new_body(), request.encode())
        except UpstreamError:
            return None
        if response.ok:
            return request, response
        response.close()
        return None

    def _deliver(self, decision: Decision) -> None:
        self._record.delivered = replace(decision, text="\n\n".join(filter(None, self._said)))


def _headers(response: Response) -> list[tuple[bytes, bytes]]:
    return end_to_end(response.raw_headers, *_ABOUT_THE_BODY)
