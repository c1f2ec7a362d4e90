"""The report in a terminal. Others' text goes in as `Text`, so it is never read as markup."""

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text

from ..shadow.consistency import Consistency, Effect
from . import wording
from .summary import STAND_IN_NOTE, Summary

_WIDTH = 110
_PLOT_CELLS = 17
_LATEST = 5


def print_report(summary: Summary, console: Console) -> None:
    width = min(console.width, _WIDTH)

    def section(title: str, *parts: RenderableType) -> None:
        console.print(Text(f"\n{title}", "bold cyan"), width=width)
        for part in parts:
            console.print(Padding(part, (0, 0, 0, 2), expand=False), width=width)

    console.print(Text.assemble(("toolshake report  ", "bold"), (wording.period(summary), "dim")))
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
    section("Guard", *_guard(summary))
    if summary.latest_findings:
        section("Latest findings", _latest(summary))
    if summary.samples:
        notes = Text(wording.EXCESS, "dim"), Text(wording.control_line(summary))
        section("Excess flip rate", *notes, _effects(summary.consistency, console))
    else:
        section("Excess flip rate", Text(wording.NO_SHADOWS, "dim"))
    section("Gaps", _gaps(summary))
    if facts := wording.facts(summary):
        section("Traffic", _pairs([(label, _text(value)) for label, value in facts]))


def _headline(summary: Summary) -> Panel:
    grid = Table.grid(expand=True, padding=(0, 1))
    tiles = wording.tiles(summary)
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
        for label, r in wording.rates(summary)
    ]
    if not summary.findings:
        return [_pairs(rates), Text(wording.NO_FINDINGS, "green")]
    table = _table("Rule", ">Findings", "Tools")
    for row in wording.rule_rows(summary):
        table.add_row(_text(row.rule, "yellow"), f"{row.n:,}", _text(row.tools))
    return [_pairs(rates), Padding(table, (1, 0, 0, 0), expand=False)]


def _latest(summary: Summary) -> Table:
    table = _table("Rule and tool", "Reason")
    for finding in summary.latest_findings[:_LATEST]:
        where = Text.assemble(_text(finding.rule, "yellow"), " ", _text(finding.tool))
        table.add_row(where, _text(finding.reason))
    return table


def _effects(measured: Consistency, console: Console) -> RenderableType:
    if not measured.perturbers:
        return Text("No variant was sent.", "dim")
    drawn = console.width >= 78 and not console.options.ascii_only
    table = _table("Perturber", ">n", ">Excess", "95% CI", *[""] * drawn, "Reading")
    axis = wording.axis(measured)
    for name, effect in measured.perturbers.items():
        excess = effect.excess
        style = "red" if wording.raises_flips(effect, measured) else ""
        table.add_row(
            _text(name),
            f"{effect.variants.flips.n:,}",
            Text(wording.points(excess.mean) if excess else "", f"bold {style}"),
            wording.excess_interval(excess) if excess else "",
            *[Text(_plot(effect, axis), style)] * drawn,
            Text(wording.reading(effect, measured), style or "dim"),
        )
    for column in table.columns[:-1]:
        column.no_wrap = True
    return table


def _plot(effect: Effect, axis: wording.Axis) -> str:
    if effect.excess is None:
        return ""
    low, high, mean, zero = (
        round(axis.place(value) * (_PLOT_CELLS - 1))
        for value in (*effect.excess.ci, effect.excess.mean, 0.0)
    )
    cells = ["─" if low <= at <= high else " " for at in range(_PLOT_CELLS)]
    cells[zero] = "┼" if effect.excess.ci[0] <= 0 <= effect.excess.ci[1] else "│"
    cells[mean] = "●"
    return "".join(cells)


def _gaps(summary: Summary) -> RenderableType:
    gaps = wording.gaps(summary)
    if not gaps:
        return Text(wording.NO_GAPS, "green")
    table = _table("What", ">Count", "Why")
    for gap in gaps:
        table.add_row(_text(gap.kind, "yellow"), f"{gap.n:,}", _text(gap.reason))
    return table


def _table(*headers: str) -> Table:
    """A header that starts with `>` is for a column of numbers."""
    columns = [
        Column(h.lstrip(">"), justify="right" if h.startswith(">") else "left", overflow="fold")
        for h in headers
    ]
    return Table(
        *columns,
        box=box.SIMPLE_HEAD,
        header_style="dim",
        border_style="dim",
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )


def _pairs(rows: list[tuple[str, Text]]) -> Table:
    grid = Table.grid(Column(), Column(overflow="fold"), padding=(0, 2))
    for label, value in rows:
        grid.add_row(label, value)
    return grid


def _text(value: str, style: str = "") -> Text:
    return Text(wording.printable(value), style)
