"""The parts of a terminal report. Others' text goes in as `Text`, so it is never read as markup."""

from collections.abc import Iterable

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from .grids import Cell, Grid, Point
from .wording import excerpt

WIDTH = 110
_BAR_CELLS = 20
_TONES = {"raised": "bold red", "lowered": "bold green", "small": "dim"}


def section(console: Console, title: str, *parts: RenderableType) -> None:
    width = min(console.width, WIDTH)
    console.print(Text(f"\n{title}", "bold cyan"), width=width)
    for part in parts:
        console.print(Padding(part, (0, 0, 0, 2), expand=False), width=width)


def print_grids(console: Console, grids: Iterable[Grid]) -> None:
    for grid in grids:
        drawn = table(*(f">{name}" if name == "Tokens" else name for name in grid.headers))
        columns = zip(*grid.rows, strict=True)
        needed = sum(max(len(_cell(cell, True)) for cell in column) + 2 for column in columns)
        for row in grid.rows:
            drawn.add_row(*(_cell(cell, needed < min(console.width, WIDTH)) for cell in row))
        section(console, grid.title, drawn, *[Text(grid.note, "dim")] * bool(grid.note))


def curve(console: Console, name: str, points: Iterable[Point]) -> Table:
    grid = Table.grid(padding=(0, 2))
    block = "#" if console.options.ascii_only else "█"
    for point in points:
        bar = Text(block * round(point.value * _BAR_CELLS), "cyan")
        grid.add_row(f"{name}^{point.k}", _cell(point.cell, one_line=True), bar)
    return grid


def table(*headers: str) -> Table:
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


def plain(value: str, style: str = "") -> Text:
    return Text(excerpt(value, 600), style)


def _cell(cell: Cell, one_line: bool) -> Text:
    text = plain(cell.text, _TONES.get(cell.tone, ""))
    basis = f" ({cell.basis})" if one_line else f"\n{cell.basis}"
    return Text.assemble(text, (basis, "dim")) if cell.basis else text
