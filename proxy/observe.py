"""Reading a reply that has already been relayed, and telling the log what was found."""

from collections.abc import Callable

import structlog

from ..store.record import Exchange
from ..upstream import Response
from ..wire import Api, Reply, WireError
from .judge import BROKE_OFF
from .relay import Copy

log = structlog.get_logger()


def read_relayed(api: Api, response: Response, copy: Copy, record: Exchange) -> Reply | None:
    """The reply, if there is one to judge. Otherwise the record says why not."""
    try:
        data = copy.decoded()
    except WireError as error:
        record.note_unchecked(f"reply: {error}")
        return None
    if not response.ok:
        record.error = str(response.refusal(data))
        if response.status < 400:
            record.note_unchecked("the upstream redirected the request")
        return None
    reply = api.read(data)
    # SDKs hang up as soon as they have the last event, which is no failure.
    if record.error and (not reply.choices or reply.decision.cut_off):
        record.note_unchecked(BROKE_OFF)
        return None
    record.delivered, record.error = reply.decision, response.target.scrub(reply.error)
    return reply


def log_findings(record: Exchange, loggable: Callable[[str], str]) -> None:
    for attempt in record.attempts:
        for finding in attempt.findings:
            log.warning(
                "finding",
                rule=finding.rule,
                tool=finding.tool,
                reason=loggable(finding.reason),
                outcome=record.outcome,
                exchange=record.id,
                conversation=record.conversation,
            )
