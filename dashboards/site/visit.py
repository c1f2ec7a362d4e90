"""What a page is made from."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from ...rules import Rulebook
from ...store.sql import safe_name
from .filters import Filters, PageError


@dataclass(frozen=True, slots=True)
class Visit:
    """`connection` is one snapshot, so the figures of a page agree with each other."""

    connection: Connection
    query: Mapping[str, str]
    filters: Filters
    rulebook: Rulebook | None

    def name(self, key: str) -> str:
        """A parameter, as the store would have written it."""
        return safe_name(self.query.get(key, ""))


def not_found(what: str, id: str) -> PageError:
    return PageError(
        404,
        f"No such {what}",
        f"No {what} has the id “{id}”. A new one shows up a moment after its reply ends, "
        "and an old one may have been deleted by retention.",
    )
