"""A bounded memory of what the latest conversations did."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import TypeVar

V = TypeVar("V")

_LIMIT = 20_000


class Recent(OrderedDict[Hashable, V]):
    """A map that forgets the key which was set longest ago."""

    def __setitem__(self, key: Hashable, value: V) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > _LIMIT:
            self.popitem(last=False)
