"""The SSE parser gives the standard's events, wherever the bytes are split."""

import re

from draws import Draws

from toolshake.wire.sse import Parser

BOM = b"\xef\xbb\xbf"
WORDS = [
    *(b"data: ", b"data:", b"data", b"event: a\n", b"event:b", b"id: 1", b"retry", b": ping", BOM),
    *(b"\n", b"\n\n", b"\r", b"\r\n", b"\r\n\r\n", b" ", b"{}", b"\xff", b"\xe2\x80\xa8", b"\x0b"),
    *(b"data: x\n\n", b"event: a\ndata: y\n\n", b"data: z\r\n\r\n"),
]


def seed(random):
    return random.randbytes(13) + b"".join(random.choices(WORDS, k=random.randrange(30)))


def check(data):
    draws, stream = Draws(data[:13]), data[13:]
    events = parsed([stream])
    assert [(event.name, event.data) for event in events if event.raw[:1] != b":"] == plainly(
        stream
    )
    assert parsed(draws.split(stream)) == events
    assert parsed(stream[at : at + 1] for at in range(len(stream))) == events
    # A gate sends `raw` on, so the agent must read in it what we did.
    assert parsed([BOM, *(event.raw for event in events)]) == events


def parsed(chunks):
    parser = Parser()
    return [event for chunk in chunks for event in parser.feed(chunk)] + parser.close()


def plainly(stream):
    """The standard's steps, but that an unended event counts and an unknown line is data."""
    events, fields = [], []
    for line in [*re.split(rb"\r\n|\r|\n", stream.removeprefix(BOM)), b""]:
        name, _, value = line.partition(b":")
        if name in (b"data", b"event", b"id", b"retry"):
            fields.append((name, value.removeprefix(b" ")))
        elif name:
            fields.append((b"data", line))
        elif fields and not line:
            data = [value for name, value in fields if name == b"data"]
            event = dict(fields).get(b"event", b"").strip().decode(errors="replace")
            events.append((event, b"\n".join(data) if data else None))
            fields = []
    return events
