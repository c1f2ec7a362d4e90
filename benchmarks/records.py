"""What recording costs, and how long the overview takes on a large database.

Usage: python benchmarks/records.py [POSTGRES_URL]. The database must be an empty one.
"""

import gc
import random
import statistics
import sys
import tempfile
import time
from contextlib import closing

from toolshake.dashboards.page import render_page
from toolshake.dashboards.summary import summarize
from toolshake.dashboards.web import PAGE_SAMPLES
from toolshake.rules.verdict import Finding
from toolshake.shadow.sample import Sample
from toolshake.store.database import open_database
from toolshake.store.record import Attempt, Exchange
from toolshake.store.recorder import Recorder
from toolshake.store.threads import Threads
from toolshake.wire import CHAT, Call, Decision, Message, Tool
from toolshake.wire.jsonio import loads

SCHEMA = {"properties": {f"field_{n}": {"type": "string"} for n in range(8)}}
TOOLS = [Tool(f"tool_{n}", "Does one thing. " * 15, SCHEMA) for n in range(14)]


def turns(name):
    """A conversation's exchanges with 28, 30 and 32 messages, each parsed afresh."""
    history = [Message("system", ("Follow the policy. " * 300,)), Message("user", (name,))]
    for turn in range(16):
        reply = Decision((Call(f"c{turn}", "tool_1", f'{{"field_1": "{name} {turn}"}}'),))
        if turn >= 13:
            request = CHAT.request(loads(CHAT.new_request("m", history, TOOLS).encode()))
            record = Exchange(f"{name}/{turn}", time.time(), "chat", "/v1", request=request)
            record.attempts, record.delivered = [Attempt(reply)], reply
            assert request.messages  # the guard has read them by now
            yield record
        history += [reply.as_message(), Message("tool", (f"{name} {turn} " * 40,))]


def cost(recorder, label):
    first, *later = zip(*(turns(f"{label} {n}") for n in range(200)), strict=True)
    threads, spent = Threads(), []
    gc.freeze()
    for records in (first, [record for turn in later for record in turn]):
        start = time.process_time()
        for record in records:
            record.conversation = threads.identify(record.request, record.delivered)
        named = time.process_time()
        for record in records:
            recorder.add_exchange(record)
        recorder.flush(60)
        spent = [(t * 1e6) / len(records) for t in (named - start, time.process_time() - named)]
    return spent


def fill(recorder, exchanges):
    """Ten calls an exchange and a conversation each, over 30 days; a tenth are shadowed."""
    draw, now = random.Random(0), time.time()
    arms = (("control", ""), ("variant", "typos"), ("variant", "distractors"))
    for n in range(exchanges):
        name, at = f"{n:08}", now - 30 * 86400 * (1 - n / exchanges)
        calls = tuple(Call("c", draw.choice(TOOLS).name, "{}") for _ in range(10))
        found = (Finding("schema", "wrong", calls[0].name, 0),) * (draw.random() < 0.3)
        attempts = [Attempt(Decision(calls), found)]
        recorder.add_exchange(
            Exchange(name, at, "chat", "/v1", conversation=name, attempts=attempts)
        )
        if n % 10 == 0:
            recorder.add_samples([Sample(name, name, *arm) for arm in arms])
        if n % 2000 == 0:
            recorder.flush(60)
    recorder.flush(60)


def main(target):
    with closing(open_database(target)) as database, closing(Recorder(database)) as recorder:
        rounds = [cost(recorder, f"round {n}") for n in range(5)]
        naming, recording = map(statistics.median, zip(*rounds, strict=True))
        print(f"CPU an exchange: {naming:.0f} µs to identify, {recording:.0f} µs to record")
        fill(recorder, 100_000)
        times = []
        for _ in range(5):
            start = time.perf_counter()
            summary = summarize(database, sample_limit=PAGE_SAMPLES)
            render_page(summary)
            times.append(time.perf_counter() - start)
        median = statistics.median(times)
        print(f"Overview of {summary.calls:,} calls ({summary.dropped} dropped): {median:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1] if len(sys.argv) > 1 else f"{folder}/records.db")
