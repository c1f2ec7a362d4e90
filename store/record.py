"""The record of one exchange, and the interface of whatever keeps records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from ..rules.verdict import Finding
from ..shadow.sample import Sample
from ..wire import Call, Decision, Request, Usage
from ..wire.cheap import value_type


@value_type
class Attempt:
    """One answer of the model, under the agent's own tool names, and the verdict on it.

    `repaired` holds all the calls after repair, where one was repaired. `picked` names the
    distractors that the model called.
    """

    decision: Decision
    findings: tuple[Finding, ...] = ()
    repaired: tuple[Call, ...] | None = None
    picked: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Consensus:
    """The extra samples that were taken before a risky call, and what they cost.

    `overruled` says that the agent got the majority's decision in place of the model's first.
    """

    samples: int
    agreed: bool
    overruled: bool = False
    usage: Usage = Usage()


@dataclass(slots=True)
class Exchange:
    """One request of the agent and what came of it. It never holds a key or a query string.

    `request` is what the agent sent (`None` if unreadable) and `shaken` what the model saw, where
    chaos changed it. Each hidden retry adds to `attempts`. `delivered` is what the agent got.
    `unchecked` gives short reasons, fit for grouping, why some check was not made.
    """

    id: str
    started_at: float  # seconds since the epoch
    api: str
    path: str
    mode: str = "observe"
    model: str = ""
    streamed: bool = False
    status: int = 0
    error: str = ""
    duration_ms: float = 0.0
    conversation: str = ""  # as the agent named it; if empty, the store works it out
    tag: str = ""
    trial: str = ""  # its name; what is stored is the trial's id, as the conversation
    request: Request | None = None
    shaken: Request | None = None
    applied: tuple[str, ...] = ()
    seed: int | None = None
    attempts: list[Attempt] = field(default_factory=list[Attempt])
    delivered: Decision | None = None
    blocked: bool = False
    unchecked: tuple[str, ...] = ()
    usage: Usage = Usage()
    response_id: str = ""
    consensus: Consensus | None = None
    # For spans, and not stored: the caller's trace context, and the origin that was asked.
    traceparent: str = ""
    tracestate: str = ""
    upstream: str = ""
    # Who made it end in `error`, where that was not the upstream or the proxy. Not stored.
    ended_by: Literal["", "agent", "chaos"] = ""

    def note_unchecked(self, *reasons: str) -> None:
        self.unchecked = tuple(dict.fromkeys((*self.unchecked, *reasons)))

    @property
    def repaired(self) -> bool:
        """Whether the agent got a repaired call."""
        return not self.blocked and bool(self.attempts) and self.attempts[-1].repaired is not None

    @property
    def retried(self) -> bool:
        return len(self.attempts) > 1

    @property
    def recovered(self) -> bool:
        """Whether a retry ended in a reply that could go out, with no objection left."""
        if not self.retried or self.blocked or self.error:
            return False
        last = self.attempts[-1]
        return bool(last.decision.calls) or all(f.action != "block" for f in last.findings)

    @property
    def outcome(self) -> str:
        """The last thing that the guard did, in a word."""
        overruled = bool(self.consensus and self.consensus.overruled)
        steps = {
            "blocked": self.blocked,
            "overruled": overruled,
            "recovered": self.recovered,
            "repaired": self.repaired,
        }
        return next((word for word, happened in steps.items() if happened), "observed")


@dataclass(frozen=True, slots=True)
class Outcome:
    """Whether one trial of a task passed. Without `trial`, its `conversation` names the trial."""

    task: str
    passed: bool
    trial: str = ""
    conversation: str = ""
    tag: str = ""


class Sink(Protocol):
    """Takes records from the event loop. No method raises, or waits for the database."""

    def add_exchange(self, exchange: Exchange) -> None: ...

    def add_samples(self, samples: Sequence[Sample]) -> None: ...

    def count(self, kind: str, reason: str, n: int = 1) -> None:
        """Count what left no record. Kinds that start with `dropped` were lost under load."""


class Archive(Protocol):
    """The database, for those who can wait for it. Every method may block, and may raise."""

    def commit(self) -> bool:
        """Wait until what the sink has taken can be read by every replica. False if it can't."""
        ...

    def store_outcomes(self, outcomes: Sequence[Outcome]) -> int:
        """Returns how many are new. The others replace what was posted for their trial."""
        ...

    def response(self, response_id: str) -> Exchange | None: ...

    def conversation(self, conversation: str) -> list[Exchange]:
        """Its exchanges, oldest first."""
        ...
