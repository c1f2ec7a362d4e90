"""`toolshake check`: the guard over saved conversations."""

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from .output import FINDINGS, fail

if TYPE_CHECKING:
    from ..rules import GuardSettings
    from ..store.log_check import LogCheck, LogFinding


def check(
    logs: Annotated[
        list[str],
        typer.Argument(metavar="LOG...", help="JSON or JSON Lines files; - is standard input."),
    ],
    tools: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A JSON list of tools, for conversations with none."),
    ] = None,
    config: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A toolshake.yaml whose `builtin` settings apply."),
    ] = None,
    show: Annotated[int, typer.Option(min=0, help="Findings to list in the terminal.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Run the guard over saved conversations, and give pass^k where they have rewards."""
    from ..rules import Guard
    from ..rules.files import InputError, file_label
    from ..store.log_check import LogCheck
    from ..store.logs import read_tools

    try:
        guard = Guard(_settings(config) if config else None)
        result = LogCheck(guard, read_tools(tools) if tools else ())

        def findings() -> Iterator["LogFinding"]:
            for log in logs:
                yield from result.run(log)
            if not result.conversations:
                fail(f"no conversations in {', '.join(map(file_label, logs))}")

        if as_json:
            _print_json(result, findings())
        else:
            _print_report(result, findings(), show)
    except InputError as error:
        fail(error)
    if result.flagged_conversations:
        raise typer.Exit(FINDINGS)


def _settings(path: str) -> "GuardSettings":
    from pydantic import ValidationError

    from ..rules import GuardSettings
    from ..rules.files import read_yaml
    from ..wire.jsonio import as_obj

    config = read_yaml(path)
    if config is not None and type(config) is not dict:
        fail(f"{path}: expected keys and values, such as `builtin:`")
    try:
        return GuardSettings.model_validate(as_obj(config).get("builtin") or {})  # pyright: ignore[reportUnknownArgumentType]
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ("builtin", *first["loc"])))
        fail(f"{path}: {place}: {first['msg']} (found {first['input']!r:.60})")


def _print_json(result: "LogCheck", findings: Iterator["LogFinding"]) -> None:
    # Findings wait on disk: they may outgrow memory, and a bad line must leave stdout empty.
    with tempfile.SpooledTemporaryFile(2**22, "w+", encoding="ascii") as spool:
        try:
            for index, finding in enumerate(findings):
                spool.write(f"{',' if index else ''}\n    {json.dumps(asdict(finding))}")
            spool.seek(0)
        except OSError as error:
            fail(f"can't keep the findings in a temporary file: {error.strerror}")
        summary = json.dumps(result.as_json(), indent=2).removesuffix("\n}")
        sys.stdout.write(f'{summary},\n  "findings": [')
        sys.stdout.writelines(spool)
        sys.stdout.write("\n  ]\n}\n" if result.by_rule else "]\n}\n")


def _print_report(result: "LogCheck", findings: Iterator["LogFinding"], show: int) -> None:
    from .check_report import print_report

    first = list(islice(findings, show))
    print_report(result, first, more=sum(1 for _ in findings))
