"""A field of a body, or an entry of its history, shared by requests with the same bytes there."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


class Piece:
    """`key` is Python's hash of the bytes: 64 bits, under a secret that each process draws."""

    __slots__ = ("_last", "key", "value")

    def __init__(self, key: int, value: Any) -> None:
        self.key, self.value = key, value
        self._last: tuple[object, int, tuple[Any, ...]] = (None, 0, ())

    def view(self, read: Callable[[int, Any], Iterable[T]], position: int) -> tuple[T, ...]:
        """What `read` makes of the value at this position. Any thread may ask."""
        reader, place, view = self._last
        if reader is not read or place != position:
            view = tuple(read(position, self.value))
            self._last = read, position, view
        return view
