"""What a perturber is. Built-ins and plugins (entry points in `toolshake.perturbers`) alike.

A perturber never mutates its request, and takes all its randomness from the `Draw`.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal, TypeAlias

from ..wire import Request
from ..wire.jsonio import digest
from .shaken import Expect

Family: TypeAlias = Literal["query", "wild-user", "tools", "tool-results", "transport"]

DEFAULT_STRENGTH = 0.5


@dataclass(frozen=True, slots=True)
class Draw:
    """A perturber's seeded generator for one conversation, and its settings.

    `key` stands for the seed, the conversation and the perturber's name. `strength` is above 0
    and at most 1. `options` holds the perturber's own settings, such as a model to ask.
    """

    key: str
    strength: float = DEFAULT_STRENGTH
    options: Mapping[str, Any] = field(default_factory=dict[str, Any])

    def rng(self, *about: object) -> Random:
        """A fresh generator for the thing to be changed, given as JSON values.

        Pass the thing itself, such as a message's text, and never its position: then it gets the
        same change on every turn, whatever has been added or trimmed around it.
        """
        return Random(digest([self.key, *about]))


@dataclass(frozen=True, slots=True)
class Change:
    """The changed request and what it expects. The other fields are as in `Shaken`."""

    request: Request
    expect: Expect = "same"
    distractors: frozenset[str] = frozenset()
    renamed: Mapping[str, str] = field(default_factory=dict[str, str])


@dataclass(frozen=True, slots=True)
class Skip:
    """The perturber doesn't fit. Reasons are counted, so they never quote the request."""

    reason: str


Outcome: TypeAlias = Change | Skip | None


@dataclass(frozen=True, slots=True)
class Perturber:
    """`apply` may be a coroutine function. `options` names the settings that it accepts."""

    name: str
    family: Family
    description: str
    apply: Callable[[Request, Draw], Outcome | Awaitable[Outcome]]
    options: tuple[str, ...] = ()
