"""Label values, of which there are only so many whatever agents and models send."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from ...store.sql import safe_name

OTHER = "(other)"


class Label:
    """The first `limit` values keep their names, and all later ones become `OTHER`.

    Workers share the places through `folder`. A place is a symbolic link to its value, since
    making one is atomic and fails if another process came first. Once the places are taken, the
    folder is never touched again.
    """

    def __init__(self, name: str, limit: int, folder: Path | None = None) -> None:
        self._name, self._limit, self._folder = name, limit, folder
        self._known: set[str] = set()
        self._lock = threading.Lock()

    def __call__(self, value: str, *, claim: bool = True) -> str:
        """Without `claim`, a value is named only if it already has a place."""
        if not value or value in self._known:
            return value
        value = safe_name(value)
        with self._lock, suppress(OSError, UnicodeError):
            while value not in self._known and len(self._known) < self._limit:
                self._known.add(self._next_holder(value, claim))
        return value if value in self._known else OTHER

    def _next_holder(self, value: str, claim: bool) -> str:
        """Raises `FileNotFoundError` if the next place stays free."""
        if self._folder is None:
            if not claim:
                raise FileNotFoundError
            return value
        place = self._folder / f"{self._name}.{len(self._known)}"
        if claim:
            with suppress(FileExistsError):
                os.symlink(value, place)
        return os.readlink(place)
