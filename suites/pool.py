"""Working through many jobs, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


async def run_all(
    jobs: Iterable[T],
    work: Callable[[T], Awaitable[R]],
    concurrency: int,
    on_done: Callable[[R], None] | None = None,
) -> list[R]:
    """The results in the jobs' order. The first exception cancels the rest, and is raised as is."""
    pending = enumerate(jobs)
    results: dict[int, R] = {}

    async def worker() -> None:
        for index, job in pending:
            results[index] = await work(job)
            if on_done:
                on_done(results[index])
            # Jobs that a journal answers never wait, and would keep Ctrl-C from being heard.
            await asyncio.sleep(0)

    workers = [asyncio.create_task(worker()) for _ in range(concurrency)]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            task.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
    return [results[index] for index in range(len(results))]
