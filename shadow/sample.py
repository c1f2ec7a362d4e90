"""One extra answer from the model, and how it compared with the reference."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..perturbers.shaken import Expect
from ..wire import Decision, Request, Usage

Arm: TypeAlias = Literal["control", "variant", "candidate"]
ErrorClass: TypeAlias = Literal[
    "wrong_syntax", "wrong_function", "wrong_count", "wrong_parameter", "wrong_mode"
]


@dataclass(frozen=True, slots=True)
class Sample:
    """A control, a variant or a candidate's answer to the request of one exchange.

    `conversation` is the cluster for statistics. `name` is the perturber or the candidate model,
    and empty for a control. `tool` is the reference's first call, empty for a text reply, and
    `turn` counts the model's replies before this one. `error` is the class of the difference from
    the reference, `None` where they agree. Where `failure` is set there was no answer to compare.
    `request` is what a variant sent.
    """

    exchange: str
    conversation: str
    arm: Arm
    name: str = ""
    model: str = ""
    tool: str = ""
    turn: int = 0
    expect: Expect = "same"
    error: ErrorClass | None = None
    parameters: tuple[str, ...] = ()
    picked_distractor: bool = False
    failure: str = ""
    usage: Usage = Usage()
    decision: Decision | None = None
    request: Request | None = None
