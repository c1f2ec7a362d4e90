"""A request after chaos, with what is needed to hide the chaos from the agent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ..wire import Call, Request
from ..wire.cheap import value_type

# What should happen to the decision. `None`: nothing is promised.
Expect: TypeAlias = Literal["same", "ask", "abstain", "union"] | None


@dataclass(frozen=True, slots=True)
class Fault:
    """What the proxy is to do to the transport: wait, answer with an error, or cut the reply.

    `cut_at` is the share of the reply that arrives before the connection breaks.
    """

    delay_s: float = 0.0
    status: int = 0
    retry_after_s: float | None = None
    cut_at: float | None = None

    @property
    def fails(self) -> bool:
        return self.status != 0 or self.cut_at is not None


@value_type
class Shaken:
    """`request` is what the model gets. It is the agent's own where `applied` is empty.

    `distractors` names the tools that we added, and `renamed` maps each name that the model sees
    back to the agent's. `skipped` gives, for each perturber that changed nothing, a short reason.
    `added` is what a `union` should call besides, under the agent's names. Each call holds the
    arguments that the added task fixes, and the model's call may have more.
    """

    request: Request
    applied: tuple[str, ...] = ()
    expect: Expect = "same"
    distractors: frozenset[str] = frozenset()
    renamed: Mapping[str, str] = field(default_factory=dict[str, str])
    skipped: Mapping[str, str] = field(default_factory=dict[str, str])
    fault: Fault | None = None
    added: tuple[Call, ...] = ()
