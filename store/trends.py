"""Counts by the minute and the hour, for every scope that a page can filter by.

A scope is a rule and a tool, either of which may be empty for "any". An exchange counts once in
each scope that it has a call or a finding in, so rows of different scopes must never be added up.
`Trends` counts records as they are written, and `recount` is the same count in SQL.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    and_,
    case,
    cast,
    func,
    literal_column,
    or_,
    select,
    true,
    union_all,
)

from .schema import MEASURES, calls, exchanges, findings
from .sql import Row
from .tallies import HOUR_S

MINUTE_S = 60
SPANS = (MINUTE_S, HOUR_S)
Condition: TypeAlias = ColumnElement[bool]

_KEYS = ("span", "at", "rule", "tool", "model", "tag")
_Fields: TypeAlias = Mapping[str, Any]


class Trends:
    def __init__(self) -> None:
        self._counts: dict[tuple[int, int, str, str, str, str], list[int]] = {}

    def add(self, row: _Fields, made: Iterable[_Fields], found: Iterable[_Fields]) -> None:
        """Count the row of an exchange, with those of its calls and findings."""
        scopes: defaultdict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
        scopes["", ""] = [0, 0, 0, 0]
        for call in made:
            for tool in {"", call["tool"]}:
                scopes["", tool][0] += 1
        for finding in found:
            for scope in {(r, t) for r in ("", finding["rule"]) for t in ("", finding["tool"])}:
                scopes[scope][1] += 1
                scopes[scope][2] += finding["action"] == "block"
                scopes[scope][3] += finding["undecided"]
        for (rule, tool), (n_calls, n_findings, blocking, undecided) in scopes.items():
            would = row["forecast"] and n_findings and (row["forecast"] if blocking else "warn")
            counts = {
                "exchanges": 1,
                "calls": n_calls,
                "findings": n_findings,
                "undecided": undecided,
                "repaired": row["repaired"],
                "recovered": row["recovered"],
                "blocked": row["blocked"],
                "unchecked": row["unchecked"] is not None,
                "failed": bool(row["error"]) or row["status"] >= 400,
                "observed": row["mode"] != "enforce",
                f"would_{would}": 1,
            }
            fresh = [int(counts.get(name, 0)) for name in MEASURES]
            for span in SPANS:
                key = span, int(row["at"] // span) * span, rule, tool, row["model"], row["tag"]
                old = self._counts.get(key)
                self._counts[key] = list(map(int.__add__, old, fresh)) if old else fresh

    def rows(self) -> list[Row]:
        """In the order of their keys, as `merge` needs them."""
        return [
            dict(zip((*_KEYS, *MEASURES), (*key, *counts), strict=True))
            for key, counts in sorted(self._counts.items())
        ]


def conditions(found: Condition, blocking: Condition) -> dict[str, Condition]:
    """Which exchanges each measure counts, given whether they have such findings in the scope."""
    column = exchanges.c
    warned = and_(column.forecast.is_not(None), found, or_(column.forecast == "warn", ~blocking))
    return {
        "exchanges": true(),
        "repaired": column.repaired == true(),
        "recovered": column.recovered == true(),
        "blocked": column.blocked == true(),
        "unchecked": column.unchecked.is_not(None),
        "failed": or_(column.error != "", column.status >= 400),
        "observed": column.mode != "enforce",
        "would_stop": and_(column.forecast == "stop", blocking),
        "would_repair": and_(column.forecast == "repair", blocking),
        "would_unsure": and_(column.forecast == "unsure", blocking),
        "would_warn": warned,
    }


def recount(span: int, where: Condition) -> Select[*tuple[Any, ...]]:
    """The rows of `trends` for these exchanges, from the records themselves."""
    blank, zero, one = (_constant(text) for text in ("''", "0", "1"))
    names = ("exchange", "rule", "tool", "calls", "findings", "blocking", "undecided")

    def part(*values: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
        labelled = (v.label(name) for v, name in zip((exchanges.c.id, *values), names, strict=True))
        return select(*labelled).select_from(exchanges).where(where)

    parts = [part(blank, blank, zero, zero, zero, zero)]
    for tool, named in ((blank, true()), (calls.c.tool, calls.c.tool != "")):
        made = part(blank, tool, one, zero, zero, zero)
        parts.append(made.join(calls, calls.c.exchange == exchanges.c.id).where(named))
    flags = _flag(findings.c.action == "block"), _flag(findings.c.undecided == true())
    for tool, named in ((blank, true()), (findings.c.tool, findings.c.tool != "")):
        for rule in (blank, findings.c.rule):
            found = part(rule, tool, zero, one, *flags)
            parts.append(found.join(findings, findings.c.exchange == exchanges.c.id).where(named))
    each = union_all(*parts).subquery().c
    keys = [each[name] for name in names[:3]]
    sums = [func.sum(each[name]).label(name) for name in names[3:]]
    scope = select(*keys, *sums).group_by(*keys).subquery()
    counted = conditions(scope.c.findings > 0, scope.c.blocking > 0)
    width = _constant(str(span))
    at = cast(func.floor(exchanges.c.at.op("/")(width)), BigInteger) * width
    groups = at.label("at"), scope.c.rule, scope.c.tool, exchanges.c.model, exchanges.c.tag
    totals = (
        func.sum(_flag(counted[name]) if name in counted else scope.c[name]).label(name)
        for name in MEASURES
    )
    return (
        select(width.label("span"), *groups, *totals)
        .join_from(scope, exchanges, exchanges.c.id == scope.c.exchange)
        .group_by(at, *groups[1:])
    )


def _constant(sql: str) -> ColumnElement[Any]:
    return (
        literal_column(sql, BigInteger) if sql.isdigit() else literal_column(sql, calls.c.tool.type)
    )


def _flag(condition: Condition) -> ColumnElement[int]:
    return case((condition, _constant("1")), else_=_constant("0"))
