"""The `toolshake` command."""

import typer

from .bench import bench
from .bench_bfcl import bfcl
from .bench_tau import tau
from .bench_wildtool import wildtool
from .check import check
from .dashboard import dashboard
from .demo import demo
from .export import export
from .intercept import intercept
from .perturb import perturb
from .perturbers import perturbers
from .probe import probe
from .prune import prune
from .report import report
from .rules import rules
from .run import CONTEXT_SETTINGS, run
from .serve import serve
from .shrink import shrink

app = typer.Typer(
    name="toolshake",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _root() -> None:
    """Guard, shake and measure an LLM agent's tool calls. Start with `toolshake demo`."""


app.command()(demo)
app.command()(serve)
app.command()(intercept)
app.command()(report)
app.command()(dashboard)
app.command()(prune)
app.command()(export)
app.command()(check)
app.command()(perturb)
app.command()(perturbers)
app.command()(probe)
app.command()(shrink)
app.command(context_settings=CONTEXT_SETTINGS)(run)
app.add_typer(rules, name="rules")
app.add_typer(bench, name="bench")
bench.command()(bfcl)
bench.command()(tau)
bench.command()(wildtool)


def main() -> None:
    app()
