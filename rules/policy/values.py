"""JSON values as rules see them: paths into them, equality, and whole-value search in text."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ...wire.jsonio import as_list, as_obj

_EVERY_ITEM = re.compile(r"\[\*?\]|\.\*(?=\.|$)")
_NUMBER = re.compile(
    r"(?<![\w.])(?<!\w[-/:])(?<!\d,(?=\d{3}\b))-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?!\w|[-./:]\d)",
    re.ASCII,
)
# What makes a neighbour part of the same value: a letter or digit, or a joiner and then one.
# Chinese and Japanese put no space around an id.
_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"
_STARTS = re.compile(rf"(?<!{_LETTER})(?<!{_LETTER}[-.@+])")
_ENDS = re.compile(rf"(?![-.@+]?{_LETTER})")


def at_path(value: Any, path: str) -> list[Any]:
    """The values at a dotted path. A list on the way stands for each of its items."""
    if path in as_obj(value):
        return [value[path]]
    found = [value]
    for key in _EVERY_ITEM.sub("", path).split("."):
        found = [item[key] for each in found for item in _items(each) if key in as_obj(item)]
    return found


def _items(value: Any) -> list[Any]:
    if type(value) is not list:
        return [value]
    return [item for each in as_list(value) for item in _items(each)]  # pyright: ignore[reportUnknownArgumentType]


def leaves(value: Any, *, keys: bool = False) -> Iterator[str | int | float]:
    """The strings and numbers in a value, at any depth."""
    pending: list[Any] = [value]
    while pending:
        item = pending.pop()
        if type(item) in (str, int, float):
            yield item
        else:
            fields = as_obj(item)
            pending += reversed([*as_list(item), *fields.values(), *(fields if keys else ())])


def equal(left: Any, right: Any) -> bool:
    """As in JSON: 5 is 5.0, and true is not 1."""
    if left != right or isinstance(left, bool) != isinstance(right, bool):
        return False
    others = as_obj(right)
    return all(map(equal, as_list(left), as_list(right))) and all(
        equal(item, others[key]) for key, item in as_obj(left).items()
    )


def appears(value: str | int | float, text: str) -> bool:
    """Whether the text holds the value whole. Letter case and a leading # make no difference."""
    if not isinstance(value, str):
        number = Decimal(str(value))
        return any(Decimal(found.replace(",", "")) == number for found in _NUMBER.findall(text))
    needle, text = value.casefold().removeprefix("#"), text.casefold()
    at = text.find(needle) if needle.strip() else -1
    while at >= 0:
        if _STARTS.match(text, at) and _ENDS.match(text, at + len(needle)):
            return True
        at = text.find(needle, at + 1)
    return False
