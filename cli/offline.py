"""What the commands that ask a model themselves share: flags, progress, the journal and files."""

import os
import time
from collections.abc import Callable, Coroutine, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from .output import fail, stderr, stdout

if TYPE_CHECKING:
    from ..perturbers.profiles import ChaosSettings
    from ..proxy import Settings
    from ..suites.cost import Prices
    from ..suites.journal import Journal

T = TypeVar("T")

INTERRUPTED = 130
_LOG_EVERY_S = 30.0

Upstream = Annotated[str | None, typer.Option(metavar="URL", help="The model's base URL.")]
ModelName = Annotated[
    str, typer.Option("--model", metavar="M", help="Ask this model, not each request's own.")
]
KeyEnv = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The variable that holds the key. By default OPENAI_API_KEY or ANTHROPIC_API_KEY.",
    ),
]
Tools = Annotated[
    str | None, typer.Option(metavar="FILE", help="A JSON list of tools, for input with none.")
]
JournalFile = Annotated[
    Path | None,
    typer.Option("--journal", metavar="FILE", help="Where an unfinished run keeps its answers."),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start again, though a run is unfinished.")]
InputPrice = Annotated[
    float | None, typer.Option(min=0, metavar="X", help="The price of a million input tokens.")
]
OutputPrice = Annotated[
    float | None, typer.Option(min=0, metavar="X", help="The price of a million output tokens.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def note(text: str) -> None:
    from ..rules.wording import printable

    stderr.print(printable(text), soft_wrap=True)


def say(text: str) -> None:
    from ..rules.wording import printable

    stdout.print(printable(text), soft_wrap=True)


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> "Settings":
    from ..proxy import Settings
    from .config import load
    from .logs import configure_logging

    configure_logging("warning", "console")
    return load(Settings, config, flags)


def prices_of(input_price: float | None, output_price: float | None) -> "Prices | None":
    from ..suites.cost import Prices

    if input_price is None and output_price is None:
        return None
    if input_price is None or output_price is None:
        fail("give both --input-price and --output-price")
    if not input_price + output_price < float("inf"):
        fail("--input-price and --output-price must be finite numbers")
    return Prices(input_price, output_price)


def perturber_options(chaos: "ChaosSettings", given: Sequence[str]) -> dict[str, Any]:
    """What `--with` names, less the transport faults of a profile. Raises `ValueError`."""
    from ..perturbers.catalogue import find

    names = [name.strip() for entry in given for name in entry.split(",") if name.strip()]
    if not names:
        raise ValueError("--with names no perturber: `toolshake perturbers` lists them")
    options = chaos.resolve(names)
    faults = [one.name for one in find(list(options)) if one.family == "transport"]
    if len(faults) == len(options) or set(faults) & {name.partition("=")[0] for name in names}:
        raise ValueError(
            f"{', '.join(faults)}: a transport fault tests the agent, not the model:"
            " use `toolshake run --chaos`"
        )
    if faults:
        note(f"Left out, as they test the agent: {', '.join(faults)}")
    return {name: own for name, own in options.items() if name not in faults}


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run a command's work, and end with one line where that can't go on."""
    import asyncio

    from ..suites.journal import JournalError
    from ..suites.patience import UpstreamDownError

    try:
        return asyncio.run(main)
    except (JournalError, UpstreamDownError) as error:
        from ..rules.wording import printable

        fail(printable(str(error)))
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None


@contextmanager
def journaled(kind: str, identity: object, path: Path | None, fresh: bool) -> Generator["Journal"]:
    """A journal that is removed when the block ends well, and else is kept for the next run."""
    from ..suites.journal import Journal

    with Journal(kind, identity, path, fresh=fresh) as journal:
        if journal.resumed:
            began = time.strftime("%Y-%m-%d %H:%M", time.localtime(journal.started_at))
            note(f"Resuming the run of {began} with {journal.resumed:,} answers; --fresh won't.")
        note(f"Journal: {journal.path}")
        try:
            yield journal
        except BaseException:
            if len(journal):
                note(f"Stopped with {len(journal):,} answers kept. The same command goes on.")
            raise
        journal.finish()


@contextmanager
def progress(label: str, total: int) -> Generator[Callable[[object], None]]:
    """A callback that counts one job. It draws a bar on a terminal, and else logs now and then."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=stderr, transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=total)
    done, logged_at = 0, time.monotonic()

    def advance(_: object) -> None:
        nonlocal done, logged_at
        done += 1
        bar.advance(task)
        if not stderr.is_terminal and (
            done == total or time.monotonic() - logged_at > _LOG_EVERY_S
        ):
            logged_at = time.monotonic()
            note(f"{label}: {done:,}/{total:,}")

    if stderr.is_terminal:
        with bar:
            yield advance
    else:
        yield advance


def check_outputs(outputs: Iterable[Path | None], source: str | None) -> None:
    """Refuse a file that can't be written, before any money is spent on what would go in it."""
    taken = {os.path.realpath(source): "the input"} if source else {}
    for path in filter(None, outputs):
        real = os.path.realpath(path)
        if real in taken and real != os.devnull:
            fail(f"{path} is also {taken[real]}: give another file")
        taken[real] = "another output"
        existing = next(place for place in (real, *Path(real).parents) if os.path.exists(place))
        if os.path.isdir(real):
            fail(f"can't write {path}: it is a folder")
        if existing != real and not os.path.isdir(existing):
            fail(f"can't write {path}: {existing} is not a folder")
        if not os.access(existing, os.W_OK):
            fail(f"can't write {path}: permission denied")


def write_output(path: Path, chunks: Iterable[bytes], *, append: bool = False) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab" if append else "wb") as file:
            file.writelines(chunks)
    except OSError as error:
        fail(f"can't write {path}: {error.strerror}")
    note(f"Wrote {path}")


def stand_in_note(models: Iterable[str]) -> str | None:
    from ..dashboards.summary import STAND_IN, STAND_IN_NOTE

    return STAND_IN_NOTE if STAND_IN in models else None
