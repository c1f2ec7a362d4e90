"""What recording costs.

Usage: python benchmarks/records.py [POSTGRES_URL]. The database must be an empty one.
"""

import gc
import statistics
import sys
import tempfile
import time
from contextlib import closing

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


def main(target):
    with closing(open_database(target)) as database, closing(Recorder(database)) as recorder:
        rounds = [cost(recorder, f"round {n}") for n in range(5)]
        naming, recording = map(statistics.median, zip(*rounds, strict=True))
        print(f"CPU an exchange: {naming:.0f} µs to identify, {recording:.0f} µs to record")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1] if len(sys.argv) > 1 else f"{folder}/records.db")
