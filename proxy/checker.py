"""Running the guard without stalling other requests."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ..rules import Guard, Verdict
from ..wire import Decision, Message, Request

_INLINE_BUDGET_S = 0.005


class Checker:
    """Nearly every check takes microseconds. One that doesn't starts again in a thread."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self._threads = ThreadPoolExecutor(max_workers=4, thread_name_prefix="toolshake-guard")

    async def check(
        self, request: Request, decision: Decision, history: Sequence[Message] | None = None
    ) -> Verdict:
        check = partial(self.guard.check, request, decision, history=history)
        verdict = check(budget_s=_INLINE_BUDGET_S)
        if verdict.out_of_time:
            return await asyncio.get_running_loop().run_in_executor(self._threads, check)
        return verdict

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
