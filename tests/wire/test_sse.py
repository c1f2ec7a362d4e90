from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolshake.wire.sse import Parser

LINE = st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=12)


def read(*chunks):
    parser = Parser()
    events = [event for chunk in chunks for event in parser.feed(chunk)] + parser.close()
    return [(event.name, event.data) for event in events if event.data is not None]


@given(
    st.lists(st.lists(LINE, min_size=1, max_size=3), max_size=5),
    st.sampled_from(["\n", "\r", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.sets(st.integers(0, 200)),
)
def test_events_are_the_same_wherever_the_bytes_are_split(events, newline, bom, cuts):
    text = "".join(
        "event: e\n: note\n" + "".join(f"data: {line}\n" for line in lines) + "\n"
        for lines in events
    )
    data = (bom + text.replace("\n", newline)).encode()
    expected = [("e", "\n".join(lines).encode()) for lines in events]
    assert read(*(data[a:b] for a, b in pairwise([0, *sorted(cuts), None]))) == expected
    assert read(*(data[at : at + 1] for at in range(len(data)))) == expected


@pytest.mark.parametrize(
    ("stream", "data"),
    [
        (b"data:x\n\n", b"x"),
        (b"data:  x\n\n", b" x"),
        (b"id: 4\nretry: 1\ndata: x", b"x"),
        ("data: a\u2028b\x85\x0b\x0c\n\n".encode(), "a\u2028b\x85\x0b\x0c".encode()),
        (b'{"not": "sse"}\n', b'{"not": "sse"}'),
    ],
)
def test_one_event(stream, data):
    assert read(stream) == [("", data)]
