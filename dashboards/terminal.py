"""The report in a terminal."""

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text

from . import grids, readings, sheet, wording
from .consistency import print_figures, print_lead
from .screen import WIDTH, curve, plain, print_grids, section, table
from .summary import STAND_IN_NOTE, Summary

_LATEST = 5


def print_report(summary: Summary, console: Console) -> None:
    width = min(console.width, WIDTH)
    console.print(Text.assemble(("toolshake report  ", "bold"), (sheet.period(summary), "dim")))
    if summary.empty:
        console.print(
            Text(
                "Nothing is recorded yet. Run `toolshake serve --upstream URL` and point your "
                "agent's base_url at it, or try `toolshake demo`."
            )
        )
        return
    if summary.stand_in:
        console.print(Text(STAND_IN_NOTE, "yellow"), width=width)
    console.print(_headline(summary), width=width)
    if summary.samples:
        print_lead(summary.consistency, console)
    section(console, "Guard", *_guard(summary))
    if summary.latest_findings:
        section(console, "Latest findings", _latest(summary))
    print_grids(console, grids.guard_grids(summary.guard_by))
    if summary.samples:
        print_figures(summary.consistency, console)
    else:
        section(console, "Excess flip rate", Text(sheet.NO_SHADOWS, "dim"))
    if points := grids.pass_curve(summary.passes):
        note = Text(f"{readings.PASS} {wording.trials(summary.passes)}", "dim")
        section(console, "pass^k", note, curve(console, "pass", points))
        print_grids(console, grids.tag_grids(summary.passes_by_tag))
    section(console, "Gaps", _gaps(summary))
    if facts := sheet.facts(summary):
        section(console, "Traffic", _pairs([(label, plain(value)) for label, value in facts]))


def _headline(summary: Summary) -> Panel:
    grid = Table.grid(expand=True, padding=(0, 1))
    tiles = sheet.tiles(summary)
    for _ in tiles:
        grid.add_column(justify="center", overflow="fold")
    grid.add_row(
        *(Text(f"{t.value:,}", "bold yellow" if t.warns and t.value else "bold") for t in tiles)
    )
    grid.add_row(*(Text(tile.label.lower(), "dim") for tile in tiles))
    return Panel(grid, border_style="dim")


def _guard(summary: Summary) -> list[RenderableType]:
    rates = [
        (
            label,
            Text.assemble((wording.rate_value(r), "bold"), (f"  {wording.rate_basis(r)}", "dim")),
        )
        for label, r in sheet.rates(summary)
    ]
    if not summary.findings:
        return [_pairs(rates), Text(sheet.NO_FINDINGS, "green")]
    rules = table("Rule", ">Findings", "Tools")
    for row in sheet.rule_rows(summary):
        rules.add_row(plain(row.rule, "yellow"), f"{row.n:,}", plain(row.tools))
    return [_pairs(rates), Padding(rules, (1, 0, 0, 0), expand=False)]


def _latest(summary: Summary) -> Table:
    rows = table("Rule and tool", "Reason")
    for finding in summary.latest_findings[:_LATEST]:
        where = Text.assemble(plain(finding.rule, "yellow"), " ", plain(finding.tool))
        rows.add_row(where, plain(finding.reason))
    return rows


def _gaps(summary: Summary) -> RenderableType:
    gaps = sheet.gaps(summary)
    if not gaps:
        return Text(sheet.NO_GAPS, "green")
    rows = table("What", ">Count", "Why")
    for gap in gaps:
        rows.add_row(plain(gap.kind, "yellow"), f"{gap.n:,}", plain(gap.reason))
    return rows


def _pairs(rows: list[tuple[str, Text]]) -> Table:
    grid = Table.grid(Column(), Column(overflow="fold"), padding=(0, 2))
    for label, value in rows:
        grid.add_row(label, value)
    return grid
