"""The queue between the proxy and the database, and the thread that empties it.

Whatever is added is either committed or counted as dropped, with the reason. Counts wait in
memory for as long as the database fails, so they reach it once it works again.
"""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import structlog
from sqlalchemy.exc import DatabaseError, DataError, IntegrityError, InterfaceError

from ..shadow.sample import Sample
from ..wire import Decision, Request
from .batch import Batch
from .blobs import BlobWriter
from .database import Database
from .record import Exchange
from .redaction import Redactor
from .stitch import stitch
from .threads import Threads

INTERVAL_S = 0.1
_BATCH_RECORDS = 500
_BATCH_BYTES = 32 << 20
_REASONS_LIMIT = 1000
_RECORD_OVERHEAD_BYTES = 1000

_log = structlog.get_logger()


class _Item(NamedTuple):
    record: Exchange | tuple[Sample, ...]
    at: float
    size: int


class Recorder:
    """A `Sink` that writes to a database. Without `keep_text` it stores no message or argument.

    A record must not be changed once it is added. `on_loss` is told of those that are dropped.
    """

    def __init__(
        self,
        database: Database,
        *,
        max_records: int = 10_000,
        max_bytes: int = 128 << 20,
        keep_text: bool = True,
        redact: Sequence[str] = (),
        on_loss: Callable[[str, str, int], None] | None = None,
    ) -> None:
        self._database = database
        self._max_records = max_records
        self._max_bytes = max_bytes
        self._keep_text = keep_text
        self._on_loss = on_loss
        self._blobs = BlobWriter(Redactor(redact))
        self._threads = Threads()
        self._failing = False
        self._wake = threading.Event()
        # The lock guards all that follows, and is never held during I/O.
        self._lock = threading.Lock()
        self._queue: deque[_Item] = deque()
        self._bytes = 0
        self._counts: Counter[tuple[str, str]] = Counter()
        self._waiting: list[threading.Event] = []
        self._closed = False
        self._writer = threading.Thread(target=self._run, name="toolshake-recorder", daemon=True)
        self._writer.start()

    def add_exchange(self, exchange: Exchange) -> None:
        decisions = (attempt.decision for attempt in exchange.attempts)
        self._add(exchange, (exchange.request, exchange.shaken), decisions)

    def add_samples(self, samples: Sequence[Sample]) -> None:
        if samples:
            requests = (sample.request for sample in samples)
            self._add(tuple(samples), requests, (sample.decision for sample in samples))

    def count(self, kind: str, reason: str, n: int = 1) -> None:
        with self._lock:
            if len(self._counts) >= _REASONS_LIMIT and (kind, reason) not in self._counts:
                reason = "other reasons"
            self._counts[kind, reason] += n

    def flush(self, timeout_s: float = 10.0) -> bool:
        """Wait until all that was added so far is written or counted. False if it isn't yet."""
        done = threading.Event()
        with self._lock:
            if self._closed:
                return not self._writer.is_alive() and not self._counts
            self._waiting.append(done)
        self._wake.set()
        return done.wait(timeout_s) and not self._failing

    def close(self, timeout_s: float = 10.0) -> bool:
        """Write what is queued and stop. False, with a log line, if something is left over."""
        with self._lock:
            self._closed = True
        self._wake.set()
        self._writer.join(timeout_s)
        with self._lock:
            queued, counted = len(self._queue), self._counts.total()
        if self._writer.is_alive() or counted:
            _log.warning("records were left unwritten", queued=queued, counted=counted)
            return False
        return True

    def _add(
        self,
        record: Exchange | tuple[Sample, ...],
        requests: Iterable[Request | None],
        decisions: Iterable[Decision | None],
    ) -> None:
        try:
            size = _size(requests, decisions)
        except Exception as error:
            self._drop(record, _unstorable(error))
            return
        with self._lock:
            if self._closed:
                reason = "the recorder was closed"
            elif size > self._max_bytes:
                reason = "the record is larger than the queue"
            elif len(self._queue) >= self._max_records or self._bytes + size > self._max_bytes:
                reason = "the queue was full"
            else:
                self._queue.append(_Item(record, time.time(), size))
                self._bytes += size
                return
        self._drop(record, reason)

    def _drop(self, record: Exchange | tuple[Sample, ...], reason: str) -> None:
        kind, n = ("exchanges", 1) if isinstance(record, Exchange) else ("samples", len(record))
        self.count(f"dropped_{kind}", reason, n)
        if self._on_loss:
            with suppress(Exception):
                self._on_loss(f"dropped_{kind}", reason, n)

    def _run(self) -> None:
        closed = False
        while not closed:
            self._wake.wait(INTERVAL_S)
            self._wake.clear()
            with self._lock:
                closed, left = self._closed, len(self._queue)
                waiting, self._waiting = self._waiting, []
            while left:
                left -= self._write_next(left)
            self._write_counts()
            for done in waiting:
                done.set()

    def _write_next(self, limit: int) -> int:
        items: list[_Item] = []
        size = 0
        with self._lock:
            while len(items) < min(limit, _BATCH_RECORDS) and size < _BATCH_BYTES:
                items.append(self._queue.popleft())
                size += items[-1].size
        self._write(items)
        with self._lock:
            self._bytes -= size
        return len(items)

    def _write(self, items: list[_Item]) -> None:
        try:
            self._name_conversations(items)
            self._commit(items, {})
        except Exception as error:
            if _is_outage(error):
                reason = self._note_outage(error)
            elif len(items) == 1:
                reason = _unstorable(error)
                _log.warning("a record was dropped", reason=reason)
            else:
                # Halving finds the bad record and saves the rest.
                self._write(items[: len(items) // 2])
                self._write(items[len(items) // 2 :])
                return
            for item in items:
                self._drop(item.record, reason)

    def _name_conversations(self, items: list[_Item]) -> None:
        for index, item in enumerate(items):
            record = item.record
            if isinstance(record, Exchange) and record.request and not record.conversation:
                name = self._threads.identify(record.request, record.delivered, record.response_id)
                items[index] = item._replace(record=replace(record, conversation=name))

    def _write_counts(self) -> None:
        with self._lock:
            counts = self._counts.copy()
        if not counts:
            return
        try:
            self._commit((), counts)
        except Exception as error:
            self._note_outage(error)
        else:
            with self._lock:
                self._counts -= counts

    def _commit(self, items: Iterable[_Item], counts: Mapping[tuple[str, str], int]) -> None:
        batch = Batch(self._blobs, self._keep_text)
        try:
            for record, at, _ in items:
                if isinstance(record, Exchange):
                    batch.add_exchange(record)
                else:
                    batch.add_samples(record, at)
            for (kind, reason), n in counts.items():
                batch.add_count(kind, reason, n, time.time())
            batch.commit(self._database)
        except Exception:
            self._blobs.forget()
            raise
        if self._failing:
            self._failing = False
            _log.info("recording resumed", database=self._database.name)
        if batch.resumed or batch.marks:
            try:
                stitch(self._database, batch.resumed, batch.marks)
            except Exception as error:
                self.count("skipped_joins", self._database.explain(error))

    def _note_outage(self, error: Exception) -> str:
        reason = f"the database failed: {self._database.explain(error)}"
        if not self._failing:
            self._failing = True
            _log.warning("recording paused", database=self._database.name, reason=reason)
        return reason


def _size(requests: Iterable[Request | None], decisions: Iterable[Decision | None]) -> int:
    size = _RECORD_OVERHEAD_BYTES + sum(len(request.encode()) for request in requests if request)
    for decision in filter(None, decisions):
        size += len(decision.text) + sum(len(call.arguments) for call in decision.calls)
    return size


def _is_outage(error: Exception) -> bool:
    """Whether the database is at fault, and not one of the records."""
    return isinstance(error, DatabaseError | InterfaceError) and not (
        isinstance(error, DataError | IntegrityError) or "binding parameter" in str(error.orig)
    )


def _unstorable(error: Exception) -> str:
    return f"the record could not be stored ({type(error).__name__})"
