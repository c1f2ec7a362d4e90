"""One request for a decision: shake it, send it, deliver the reply, then record and shadow it.

A reply is relayed untouched and read only afterwards, unless its calls have to be held. Then the
ladder serves it.
"""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator

import structlog

from ..perturbers import Shaken
from ..store.record import Exchange
from ..upstream import Response, Target, UpstreamError
from ..wire import Api, Request, WireError
from ..wire.codings import TooLargeError
from ..wire.jsonio import loads
from .agent import Agent, HungUp
from .failure import Refusal, answer_failure, no_upstream
from .judge import BROKE_OFF, Judge
from .ladder import Ladder
from .relay import Copy, decode, relay
from .services import Services

log = structlog.get_logger()

EXCHANGE_HEADER = b"x-toolshake-exchange"
_CLIENT_CLOSED = 499


def new_record(agent: Agent, api: str, mode: str) -> Exchange:
    record = Exchange(
        id=uuid.uuid4().hex,
        started_at=time.time(),
        api=api,
        path=agent.path,
        mode=mode,
        conversation=agent.header("x-toolshake-conversation")[:200],
        tag=agent.header("x-toolshake-tag")[:200],
    )
    agent.reply_headers.append((EXCHANGE_HEADER, record.id.encode()))
    return record


class ExchangeHandler:
    def __init__(self, services: Services, agent: Agent, api: Api) -> None:
        self._services = services
        self._settings = services.settings
        self._agent = agent
        self._api = api
        self._record = new_record(agent, api.name, self._settings.mode)
        self._unparsed: bytes | None = None
        self._shaken: Shaken | None = None
        self._judge: Judge | None = None
        self._relayed: tuple[Response, Copy] | None = None
        self._target: Target | None = None

    async def handle(self) -> None:
        record, started = self._record, time.perf_counter()
        try:
            await self._agent.while_connected(self._serve())
        except HungUp:
            record.error = "the agent hung up"
        except asyncio.CancelledError:
            record.error = "the proxy stopped before the reply ended"
        except (UpstreamError, Refusal) as error:
            record.error = str(error)
            log.warning("exchange failed", exchange=record.id, cause=record.error)
            await answer_failure(self._agent, self._api, error)
        except Exception as error:
            log.exception("internal error", exchange=record.id)
            record.error = "internal error"
            await answer_failure(self._agent, self._api, error)
        record.duration_ms = (time.perf_counter() - started) * 1000
        record.status = self._agent.status or _CLIENT_CLOSED
        await self._conclude()

    async def _serve(self) -> None:
        services = self._services
        body = await self._agent.read_body(self._settings.max_body_bytes)
        if isinstance(body, AsyncIterator):
            self._record.note_unchecked(f"request: {TooLargeError(self._settings.max_body_bytes)}")
        else:
            self._unparsed = body
        if services.shaker or services.router.needs_model:
            self._parse()
            await self._shake()
        endpoint = services.router.pick(self._api.name, self._record.model)
        if endpoint is None:
            raise no_upstream(self._api.name)
        self._target = self._agent.target(endpoint)
        shaken = self._shaken
        if shaken and self._record.shaken is not None:
            self._target, body = self._target.for_new_body(), shaken.request.encode()
        response = await services.client.open("POST", self._target, body)
        try:
            if response.status == 429:
                services.note_rate_limit()
            if shaken and response.ok and (shaken.distractors or shaken.renamed):
                self._judge = Judge(services.checker, shaken, self._record)
                ladder = Ladder(
                    self._agent, services.client, self._settings, self._judge, self._record
                )
                await ladder.run(shaken.request, response)
            else:
                copy = Copy(response.header("content-encoding"), self._settings.max_body_bytes)
                self._relayed = response, copy
                await relay(response, self._agent, copy)
        finally:
            response.close()

    def _parse(self) -> Request | None:
        """Put off for as long as can be, so that plain observing adds nothing before the reply."""
        record, body, self._unparsed = self._record, self._unparsed, None
        if body is None:
            return record.request
        try:
            encoding = self._agent.header("content-encoding")
            request = self._api.request(
                loads(decode(body, encoding, self._settings.max_body_bytes))
            )
        except WireError as error:
            record.note_unchecked(f"request: {str(error).partition(':')[0]}")
            return None
        record.request, record.model, record.streamed = request, request.model, request.stream
        self._shaken = Shaken(request)
        return request

    async def _shake(self) -> None:
        record, shaker = self._record, self._services.shaker
        if shaker is None or record.request is None:
            return
        shaken = await shaker.shake(record.request, record.conversation or record.request.opening)
        for name, reason in shaken.skipped.items():
            self._services.sink.count("skipped_chaos", f"{name}: {reason}")
        self._shaken, record.seed = shaken, self._settings.seed
        if shaken.applied:
            record.shaken, record.applied = shaken.request, shaken.applied

    async def _conclude(self) -> None:
        """Everything after the reply. Whatever fails here, the exchange is still recorded."""
        record = self._record
        try:
            self._parse()
            if self._relayed:
                await self._read_relayed(*self._relayed)
            if record.request is not None and not record.conversation:
                record.conversation = self._services.threads.identify(
                    record.request, record.delivered, record.response_id
                )
            self._log_findings()
            self._offer_shadow()
        except Exception as error:
            log.exception("could not check an exchange", exchange=record.id)
            record.note_unchecked(f"internal error: {type(error).__name__}")
        self._services.sink.add_exchange(record)

    async def _read_relayed(self, response: Response, copy: Copy) -> None:
        record = self._record
        try:
            data = copy.decoded()
        except WireError as error:
            record.note_unchecked(f"reply: {error}")
            return
        if not response.ok:
            record.error = str(response.refusal(data))
            if response.status < 400:
                record.note_unchecked("the upstream redirected the request")
            return
        if self._shaken is None:
            return
        reply = self._api.read(data)
        if record.error:
            # SDKs hang up as soon as they have the last event, which is no failure.
            if not reply.choices or reply.decision.cut_off:
                record.note_unchecked(BROKE_OFF)
                return
            record.error = ""
        self._judge = Judge(self._services.checker, self._shaken, record)
        await self._judge.judge(reply)
        record.delivered, record.error = reply.decision, response.target.scrub(reply.error)

    def _log_findings(self) -> None:
        record = self._record
        for attempt in record.attempts:
            for finding in attempt.findings:
                log.warning(
                    "finding",
                    rule=finding.rule,
                    tool=finding.tool,
                    reason=finding.reason,
                    exchange=record.id,
                    conversation=record.conversation,
                )

    def _offer_shadow(self) -> None:
        """The reference is what the model first said, before the guard acted on it."""
        services, record = self._services, self._record
        first = self._judge.first if self._judge else None
        if first and self._shaken and self._target and not (first.error or first.unread):
            model = services.client.model(self._target)
            request = self._shaken.request
            services.shadows.offer(record.id, record.conversation, request, first.decision, model)
