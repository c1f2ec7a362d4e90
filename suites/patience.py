"""Asking a model through a long run: waiting out its bad moments, and knowing when to give up."""

import asyncio
import random
import time

from ..upstream import Model, UpstreamError
from ..wire import Reply, Request, Usage
from .cost import Cost

ATTEMPTS = 4
RATE_LIMITED_ATTEMPTS = 8
_LONGEST_PAUSE_S = 120.0
_SLOW_DOWN = (429, 529)
_BAD_KEY = (401, 402, 403, 407)
_BAD_REQUEST = (400, 413, 422)
# How many requests must fail in a row to end the run: before any answer, and after.
_AT_THE_START = 3
_LATER = 12


class UpstreamDownError(Exception):
    """Going on would only add failures. The message is one line and holds no credential."""


class PatientModel:
    """A `Model` that tries again after 408, 429 and 5xx. One 429 pauses all its callers.

    A request that still fails raises `UpstreamError`, which is one failed sample. Where the fault
    is plainly not the request's, it raises `UpstreamDownError`, which should end the run.
    Messages start with `label`, and a refusal of the key ends with `key_hint`. `spent` sums what
    was answered.
    """

    def __init__(
        self, model: Model, *, label: str = "", key_hint: str = "", first_pause_s: float = 0.5
    ) -> None:
        self._model = model
        self._label = label
        self._key_hint = key_hint
        self._first_pause_s = first_pause_s
        self._resume_at = 0.0
        self._failures_in_a_row = 0
        self._usage = Usage()
        self._answered = 0
        self.last_error = ""

    @property
    def spent(self) -> Cost:
        return Cost(self._answered, self._usage.input_tokens, self._usage.output_tokens)

    async def __call__(self, request: Request) -> Reply:
        attempt = 0
        while True:
            attempt += 1
            while (delay_s := self._resume_at - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(delay_s)
            try:
                reply = await self._model(request)
            except UpstreamError as error:
                if attempt >= _attempts_for(error.status):
                    self._note_failure(error)
                    raise
                await self._pause(error, attempt)
            else:
                self._answered += 1
                self._usage += reply.usage
                self._failures_in_a_row = 0
                return reply

    async def _pause(self, error: UpstreamError, attempt: int) -> None:
        pause_s = error.retry_after_s
        if pause_s is None:
            pause_s = self._first_pause_s * 2 ** (attempt - 1) * random.uniform(0.75, 1.0)
        pause_s = min(pause_s, _LONGEST_PAUSE_S)
        if error.status in _SLOW_DOWN:
            self._resume_at = max(self._resume_at, time.monotonic() + pause_s)
        else:
            await asyncio.sleep(pause_s)

    def _note_failure(self, error: UpstreamError) -> None:
        bad_key, bad_request = error.status in _BAD_KEY, error.status in _BAD_REQUEST
        hint = f" ({self._key_hint})" if bad_key and self._key_hint else ""
        self.last_error = f"{self._label}{error}{hint}"
        if bad_request and self._answered:
            return
        self._failures_in_a_row += 1
        limit = _LATER if self._answered or bad_request else 1 if bad_key else _AT_THE_START
        if self._failures_in_a_row >= limit:
            raise UpstreamDownError(self.last_error) from None


def _attempts_for(status: int) -> int:
    if status in _SLOW_DOWN:
        return RATE_LIMITED_ATTEMPTS
    return ATTEMPTS if status == 408 or status >= 500 else 1
