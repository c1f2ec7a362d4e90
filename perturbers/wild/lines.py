"""The stock of phrases and places."""

from functools import cache
from importlib.resources import files
from random import Random


@cache
def sections(name: str) -> dict[str, list[str]]:
    """The lines of a data file, by the `[heading]` that they stand under."""
    path = files((__package__ or "").rpartition(".")[0]) / "data" / f"wild-{name}.txt"
    found: dict[str, list[str]] = {}
    current: list[str] = []
    for row in path.read_text("utf-8").splitlines():
        if row.startswith("["):
            current = found.setdefault(row.strip("[]"), [])
        elif row and not row.startswith("#"):
            current.append(row)
    return found


def line(occasion: str, rng: Random, **slots: str) -> str:
    return rng.choice(sections("lines")[occasion]).format(**slots)


def some_lines(occasion: str, rng: Random, count: int) -> list[str]:
    """That many, no two alike."""
    return rng.sample(sections("lines")[occasion], count)


def asides(rng: Random, count: int) -> list[tuple[str, str]]:
    """Remarks about nothing, each with the assistant's answer."""
    parted = (row.partition(" | ") for row in some_lines("aside", rng, count))
    return [(remark, answer) for remark, _, answer in parted]
