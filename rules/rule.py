"""The contract of a rule: a call and its conversation in, findings out."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from ..wire import Call, Decision, Message, Obj, Request, WireError
from .verdict import Finding


class Unchecked(Exception):
    """Raised by a rule that can't judge. The message is short and holds none of the traffic."""


class OutOfTime(Unchecked):
    """The budget is spent."""

    def __init__(self) -> None:
        super().__init__("out of time")


class Deadline:
    """The time that is left for all the checks of one decision."""

    def __init__(self, budget_s: float) -> None:
        self._end = time.perf_counter() + budget_s

    def remaining_s(self) -> float:
        """The time left, or `OutOfTime`. A rule that loops calls this on every turn."""
        left = self._end - time.perf_counter()
        if left <= 0:
            raise OutOfTime
        return left

    def need(self, seconds: float) -> None:
        """Raise `OutOfTime` ahead of a step that can't be interrupted and would not fit."""
        if seconds > self.remaining_s():
            raise OutOfTime


# Parsing can't be interrupted. This is its pace on dense JSON, rounded towards slow.
_PARSE_S_PER_CHAR = 5e-8


@dataclass(slots=True)
class Conversation:
    """What a rule may read, and must not change: all that came before, and the whole decision."""

    request: Request
    decision: Decision
    deadline: Deadline = field(default_factory=lambda: Deadline(1.0))
    known_history: Sequence[Message] | None = None
    tools_known: bool = True
    _parsed: dict[Call, Obj] = field(default_factory=dict[Call, Obj], init=False, repr=False)

    @property
    def history(self) -> Sequence[Message]:
        """The messages before the decision."""
        return self.request.messages if self.known_history is None else self.known_history

    def arguments(self, call: Call) -> Obj:
        """A call's arguments, parsed once for all rules. Raises `WireError`."""
        if call not in self._parsed:
            self.deadline.need(len(call.arguments) * _PARSE_S_PER_CHAR)
            self._parsed[call] = call.parse()
        return self._parsed[call]

    def parses(self, call: Call) -> bool:
        try:
            self.arguments(call)
        except WireError:
            return False
        return True


# A rule runs once for each call, then once with `None` for the reply as a whole. The guard fills
# in each finding's `tool` and `call`.
Rule: TypeAlias = Callable[[Call | None, Conversation], Iterable[Finding]]
