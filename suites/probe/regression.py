"""Running a regression case: does the request still miss its expected decision, beyond noise?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ...upstream import Model
from ...wire import Obj
from ..cases import Case
from ..contrast import ALPHA, LOOKS, Arm, Tally, is_settled, p_value

Outcome: TypeAlias = Literal["passed", "failure", "error"]

# A case with one request has no twin to show the model's noise, so it is allowed this much.
ALONE_TOLERANCE = 0.2
# With a twin that misses as often, nothing flips, but the expected decision is gone all the same.
TWIN_TOLERANCE = 0.5


@dataclass(frozen=True, slots=True)
class CaseResult:
    id: str
    outcome: Outcome
    reason: str
    original: Tally
    perturbed: Tally | None
    failed: int

    def to_json(self) -> Obj:
        return {
            "id": self.id,
            "outcome": self.outcome,
            "reason": self.reason,
            "original": self.original.to_json(),
            "perturbed": self.perturbed.to_json() if self.perturbed else None,
            "failed": self.failed,
        }


async def run_case(case: Case, model_at: Callable[[int, int], Model]) -> CaseResult:
    """`model_at` gives the model for a round and an arm, so that a journal can tell them apart."""
    arms = [Arm(case.request, request) for request in (case.request, case.perturbed) if request]
    tolerance = TWIN_TOLERANCE if case.perturbed else ALONE_TOLERANCE
    original = last = Tally()
    for size in LOOKS:
        for repeat in range(len(arms[0].samples), size):
            for index, arm in enumerate(arms):
                await arm.draw(model_at(repeat, index))
        original, last = arms[0].tally(case.expected), arms[-1].tally(case.expected)
        low, high = last.ci
        clear = last.flips == 0 or high < tolerance
        flips = case.perturbed and p_value(original, last) < ALPHA
        if flips or (low > tolerance and size > LOOKS[0]):
            break
        if clear and (not case.perturbed or is_settled(original, last)):
            break
    failures = [sample.failure for arm in arms for sample in arm.samples if sample.failure]
    outcome, reason = _verdict(original, last if case.perturbed else None, tolerance)
    if outcome == "passed" and any(2 * len(arm.decisions) < len(arm.samples) for arm in arms):
        outcome, reason = "error", f"{len(failures)} samples failed: {failures[-1]}"
    perturbed = last if case.perturbed else None
    return CaseResult(case.id, outcome, reason, original, perturbed, len(failures))


def _verdict(original: Tally, perturbed: Tally | None, tolerance: float) -> tuple[Outcome, str]:
    if perturbed is None:
        missed = original.ci[0] > tolerance
        return "failure" if missed else "passed", f"missed the expected decision in {original}"
    rates = f"the perturbed request flipped in {perturbed}, the original in {original}"
    if p_value(original, perturbed) < ALPHA:
        return "failure", f"still flips: {rates}"
    if perturbed.ci[0] > tolerance:
        return "failure", f"neither request gets the expected decision: {rates}"
    return "passed", rates
