"""Waiting for the records so far to be committed, with one thread for any number of replies."""

import asyncio

from ..store.record import Archive


class Commits:
    def __init__(self, archive: Archive | None) -> None:
        self._archive = archive
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[bool] | None = None

    async def wait(self) -> bool:
        """False if they can't be committed now."""
        if self._archive is None:
            return True
        # A commit that has begun may have missed the caller's record, so callers share the next.
        self._next = self._next or asyncio.create_task(self._commit(self._archive))
        return await asyncio.shield(self._next)

    async def _commit(self, archive: Archive) -> bool:
        async with self._turn:
            self._next = None
            try:
                return await asyncio.to_thread(archive.commit)
            except Exception:
                return False
