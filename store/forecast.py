"""What enforcing would have done about an exchange that was only observed."""

from typing import Literal, TypeAlias

from ..rules.guard import Guard
from ..rules.repair import REPAIRS, repair
from ..rules.verdict import Verdict
from ..wire import Decision, Request
from .record import Attempt, Exchange

# `stop` is a retry and then, if that fails, a block. `unsure` is a stop or a repair.
Forecast: TypeAlias = Literal["stop", "repair", "unsure", "warn"]

_BUDGET_S = 0.05
_built_in = Guard()


def forecast(exchange: Exchange) -> Forecast | None:
    """`None` where the exchange was enforced, or no rule objected."""
    if exchange.mode == "enforce" or not any(each.findings for each in exchange.attempts):
        return None
    # A text reply has nothing to withhold, so it goes out whatever was wrong with it.
    held = (a for a in exchange.attempts if a.decision.calls and Verdict(a.findings).blocking)
    attempt = next(held, None)
    if attempt is None:
        return "warn"
    return foresee(exchange.request, attempt)[0]


def foresee(request: Request | None, attempt: Attempt) -> tuple[Forecast, Decision]:
    """The fate of an answer with a blocking finding, and the answer as far as it can be mended."""
    decision, verdict = attempt.decision, Verdict(attempt.findings)
    faulty = {f.call for f in verdict.blocking if f.rule in REPAIRS}
    others = [f for f in verdict.blocking if f.rule not in REPAIRS]
    if any(finding.call not in faulty for finding in others):
        return "stop", decision
    if request is None:
        return "unsure", decision
    warned = {(f.rule, f.call) for f in attempt.findings if f.action == "warn"}
    for _ in REPAIRS:
        decision = repair(request, decision, verdict, _BUDGET_S)
        checked = _built_in.check(request, decision, budget_s=_BUDGET_S)
        if checked.out_of_time:
            return "unsure", decision
        left = (f for f in checked.blocking if f.call in faulty and (f.rule, f.call) not in warned)
        verdict = Verdict(tuple(left))
        if not verdict.findings:
            # A policy judges the repaired call afresh, and the policies are not at hand here.
            return "unsure" if others else "repair", decision
        if decision == attempt.decision:
            break
    return "stop", decision
