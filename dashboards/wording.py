"""A summary in words and rows, the same for the terminal and the page."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from ..shadow.consistency import ENOUGH_CONVERSATIONS, Consistency, Effect, Rate
from ..shadow.stats import Estimate
from .summary import Summary

NO_FINDINGS = "No rule objected to a call that was checked."
NO_GAPS = "Nothing was left unchecked, dropped or skipped."
NO_SHADOWS = "Nothing measured yet. Serve with --shadow 0.1 to ask one request in ten again."
EXCESS = (
    "How much more often the decision changed on a perturbed request than on the same request "
    "sent again, in percentage points, with a 95% interval."
)

_RATES = {
    "flagged_calls": "Calls with a finding",
    "flagged_conversations": "Conversations with a finding",
    "recovered": "Retries that recovered",
    "distractor_picks": "Replies that took a distractor",
}
# Control codes, the overrides that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LISTED = 4


class Tile(NamedTuple):
    label: str
    value: int
    warns: bool = False


class RuleRow(NamedTuple):
    rule: str
    n: int
    tools: str


class Gap(NamedTuple):
    kind: str
    reason: str
    n: int


class Axis(NamedTuple):
    """A range of excess flip rates that holds zero and every interval."""

    low: float
    high: float

    def place(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def printable(text: str, limit: int = 300) -> str:
    """Others' text on one line, with nothing in it that a terminal or a browser would obey."""
    clipped = text if len(text) <= limit else text[: limit - 1] + "…"
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], clipped)


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S}"


def period(summary: Summary) -> str:
    if summary.first_at is None or summary.last_at is None:
        return ""
    return f"{moment(summary.first_at)} to {moment(summary.last_at)} UTC"


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def points(excess: float) -> str:
    return f"{excess * 100:+.1f}"


def rate_value(rate: Rate) -> str:
    return "no data" if rate.rate is None else percent(rate.rate)


def rate_basis(rate: Rate) -> str:
    if rate.ci is None:
        return ""
    return f"{rate.count:,} of {rate.n:,}, 95% CI {percent(rate.ci[0])} to {percent(rate.ci[1])}"


def tiles(summary: Summary) -> list[Tile]:
    return [
        Tile("Conversations", summary.conversations),
        Tile("Exchanges", summary.exchanges),
        Tile("Tool calls", summary.calls),
        Tile("Findings", sum(summary.findings.values()), warns=True),
        Tile("Unchecked", summary.unchecked, warns=True),
        Tile("Dropped", summary.dropped, warns=True),
    ]


def rates(summary: Summary) -> list[tuple[str, Rate]]:
    return [(_RATES[name], rate) for name, rate in summary.rates.items() if rate.n]


def rule_rows(summary: Summary) -> list[RuleRow]:
    rows: list[RuleRow] = []
    for rule, count in summary.findings.items():
        tools = [(t, by[rule]) for t, by in summary.findings_by_tool.items() if t and rule in by]
        rows.append(RuleRow(rule, count, listing(dict(sorted(tools, key=lambda pair: -pair[1])))))
    return rows


def gaps(summary: Summary) -> list[Gap]:
    """All that was not checked, recorded or measured, and why."""
    kinds = {
        "unchecked": summary.unchecked_reasons,
        **summary.dropped_reasons,
        **summary.skipped_reasons,
    }
    rows = [
        Gap(kind.replace("_", " "), reason, n)
        for kind, reasons in kinds.items()
        for reason, n in reasons.items()
    ]
    measured = summary.consistency
    groups = {"control": measured.control} | {k: e.variants for k, e in measured.perturbers.items()}
    for name, group in groups.items():
        rows += [Gap("failed shadows", f"{name}: {why}", n) for why, n in group.failures.items()]
    return rows


def facts(summary: Summary) -> list[tuple[str, str]]:
    tokens = summary.tokens
    spent = f"{tokens['input']:,} in, {tokens['output']:,} out"
    if shadows := tokens["shadow_input"] + tokens["shadow_output"]:
        spent += f", and {shadows:,} for shadows"
    acted = "enforce" in summary.modes or any(summary.actions.values())
    rows = [
        ("Models", listing(summary.models)),
        ("Mode", listing(summary.modes)),
        ("Actions", listing(summary.actions) if acted else ""),
        ("Chaos", listing(summary.chaos)),
        ("Distractors taken", listing(summary.distractor_picks)),
        ("Failed", listing({f"status {status}": n for status, n in summary.failed.items()})),
        ("Tokens", spent if any(tokens.values()) else ""),
    ]
    return [(label, value) for label, value in rows if value]


def listing(counts: Mapping[str, int]) -> str:
    named = [f"{name or 'unnamed'} ({n:,})" for name, n in list(counts.items())[:_LISTED]]
    more = f" and {len(counts) - _LISTED:,} more" if len(counts) > _LISTED else ""
    return ", ".join(named) + more


def axis(measured: Consistency) -> Axis:
    ends = [end for e in measured.perturbers.values() if e.excess for end in e.excess.ci]
    return Axis(math.floor(min([-0.1, *ends]) * 10) / 10, math.ceil(max([0.1, *ends]) * 10) / 10)


def excess_interval(excess: Estimate) -> str:
    return f"{points(excess.ci[0])} to {points(excess.ci[1])}"


def raises_flips(effect: Effect, measured: Consistency) -> bool:
    return effect.excess is not None and effect.excess.ci[0] > 0 and _holds(effect.excess, measured)


def _holds(excess: Estimate, measured: Consistency) -> bool:
    """Whether an effect survives Bonferroni's correction for all the perturbers compared."""
    return excess.p_value * sum(bool(e.excess) for e in measured.perturbers.values()) < 0.05


def reading(effect: Effect, measured: Consistency) -> str:
    """What the figures for one perturber support."""
    if effect.met is not None and effect.met.n:
        return (
            f"expects {effect.expect}: met in {rate_value(effect.met)} ({rate_basis(effect.met)})"
        )
    if effect.expect != "same":
        return "changes the task, so it has no excess"
    if effect.excess is None:
        return "no request has both a control and a variant"
    low, high = effect.excess.ci
    verb = "raise" if low > 0 else "lower"
    if low <= 0 <= high:
        said = "no effect shown"
    else:
        said = f"{verb}s flips" if _holds(effect.excess, measured) else f"may {verb} flips"
    return f"{said}; under {ENOUGH_CONVERSATIONS} conversations" if effect.too_small else said


def control_line(summary: Summary) -> str:
    flips = summary.consistency.control.flips
    line = "No control was answered."
    if flips.n:
        line = f"Unchanged requests flipped {rate_value(flips)} of the time ({rate_basis(flips)})."
    if summary.samples_used < summary.samples:
        line += (
            f" From the latest {summary.samples_used:,} of {summary.samples:,} samples;"
            " toolshake report uses all."
        )
    return line
