"""A small cache for work that every turn of a conversation would otherwise repeat."""

from collections.abc import Callable
from typing import Generic, TypeVar

from ..wire.jsonio import digest

T = TypeVar("T")


class Memo(Generic[T]):
    """Keeps the last `size` results by a hash of their input, so no input is held in memory."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._results: dict[str, T] = {}

    def get(self, about: object, compute: Callable[[], T]) -> T:
        """The result for `about`, a JSON value that holds all that `compute` depends on."""
        key = digest(about)
        result = self._results.pop(key, None)
        if result is None:
            result = compute()
        self._results[key] = result
        if len(self._results) > self._size:
            self._results.pop(next(iter(self._results)), None)
        return result
