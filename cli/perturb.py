"""`toolshake perturb`: shake the requests in a file."""

import sys
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .output import fail, stderr

if TYPE_CHECKING:
    from ..perturbers import Shaken, Shaker
    from ..perturbers.profiles import ChaosSettings
    from ..wire import Request

Config = Annotated[Path | None, typer.Option(metavar="FILE", help="By default toolshake.yaml.")]
WriterUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="An OpenAI-compatible model that writes text.")
]
WriterModel = Annotated[str | None, typer.Option(metavar="NAME", help="That model's name.")]

_AT_ONCE = 4  # requests that wait on the writer


def perturb(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Request bodies, one a line; - is standard input.")
    ],
    names: Annotated[
        list[str], typer.Option("--with", metavar="NAME[,NAME]", help="Perturbers or profiles.")
    ],
    seed: Annotated[int, typer.Option(help="The same seed gives the same output.")] = 0,
    strength: Annotated[float, typer.Option(help="Above 0 and at most 1.")] = 0.5,
    config: Config = None,
    writer_url: WriterUrl = None,
    writer_model: WriterModel = None,
) -> None:
    """Perturb each request in a file, and print one JSON line for each."""
    import asyncio

    from ..rules.files import InputError

    settings = chaos_settings(config, writer_url, writer_model)
    listed = [name.strip() for given in names for name in given.split(",") if name.strip()]
    if not listed:
        fail("--with names no perturber: `toolshake perturbers` lists them")
    try:
        asyncio.run(_run(file, settings, listed, seed, strength))
    except InputError as error:
        fail(error)


def chaos_settings(config: Path | None, url: str | None, model: str | None) -> "ChaosSettings":
    from ..perturbers.profiles import ChaosSettings
    from .config import load
    from .logs import configure_logging

    configure_logging("warning", "console")
    flags = {"writer_url": url, "writer_model": model}
    return load(ChaosSettings, config, flags)


async def _run(
    file: str, settings: "ChaosSettings", names: list[str], seed: int, strength: float
) -> None:
    import asyncio

    from ..perturbers import Shaker
    from ..perturbers.writer import open_writer
    from ..upstream import Client

    async with Client() as client:
        try:
            writer = open_writer(settings, client)
            options = settings.resolve(names)
            kept = _without_transport(list(options), names)
            options = {name: options[name] for name in kept}
            shaker = Shaker(kept, seed, strength=strength, options=options, writer=writer)
        except ValueError as error:
            fail(error)
        tally = _Tally(shaker)
        pending = deque[asyncio.Task["Shaken"]]()
        try:
            for request in _requests(file):
                pending.append(asyncio.create_task(shaker.shake(request, request.opening)))
                if writer is None or len(pending) >= _AT_ONCE:
                    tally.write(await pending.popleft())
        finally:
            # The lines before a broken one are still owed.
            while pending:
                tally.write(await pending.popleft())
    tally.summarise()


def _without_transport(resolved: list[str], given: list[str]) -> list[str]:
    """A profile's transport faults are left out. One that was asked for by name is refused."""
    from ..perturbers.catalogue import find

    faults = [one.name for one in find(resolved) if one.family == "transport"]
    named = [name for name in faults if name in {entry.partition("=")[0] for entry in given}]
    if named or len(faults) == len(resolved):
        fail(
            f"{', '.join(named or faults)}: a transport fault changes no request,"
            " so it needs live traffic: use `toolshake serve --chaos` or `toolshake run`"
        )
    if faults:
        stderr.print(f"Left out, as they need live traffic: {', '.join(faults)}", soft_wrap=True)
    return [name for name in resolved if name not in faults]


def _requests(file: str) -> Iterator["Request"]:
    from ..rules.files import InputError, read_json_values
    from ..wire import WireError, read_request

    line = 0
    for line, body in read_json_values(file):
        try:
            yield read_request(body)
        except WireError as error:
            raise InputError(file, f"not a request body: {error}", line) from None
    if not line:
        raise InputError(file, "holds no requests")


class _Tally:
    """Writes each line, and counts what was left alone."""

    def __init__(self, shaker: "Shaker") -> None:
        self._total = self._changed = 0
        self._reasons = {name: Counter[str]() for name in shaker.names}

    def write(self, shaken: "Shaken") -> None:
        from ..wire.jsonio import dumps

        line = {"request": shaken.request.body, "applied": shaken.applied, "expect": shaken.expect}
        extras = {"distractors": sorted(shaken.distractors), "renamed": dict(shaken.renamed)}
        sys.stdout.buffer.write(dumps(line | {k: v for k, v in extras.items() if v}) + b"\n")
        sys.stdout.buffer.flush()
        self._total += 1
        self._changed += bool(shaken.applied)
        for name, reasons in self._reasons.items():
            if name not in shaken.applied:
                reasons[shaken.skipped.get(name, "not drawn")] += 1

    def summarise(self) -> None:
        from ..rules.wording import printable

        stderr.print(f"Changed {self._changed:,} of {self._total:,} requests.")
        for name, reasons in self._reasons.items():
            stderr.print(f"  {name}: {self._total - reasons.total():,} changed")
            for reason, count in reasons.most_common():
                stderr.print(f"    {count:,} left alone: {printable(reason)}", soft_wrap=True)
