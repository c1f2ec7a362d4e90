import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from toolshake.dashboards.consistency import print_consistency, render_consistency
from toolshake.dashboards.examples import word_diff
from toolshake.dashboards.readings import lead
from toolshake.shadow import Sample, summarize
from toolshake.testing.scripted import calling
from toolshake.wire import CHAT, Message

ODD = "[b]<i>\x1b\ud800"


def measure(conversations, every):
    samples = []
    for n in range(conversations):
        ids, tool = (str(n), str(n)), ("f", ODD)[n % 2]
        flip = "wrong_mode" if n % every == 0 else None
        samples += [
            Sample(*ids, "control", tool=tool),
            Sample(*ids, "variant", "typos", tool=tool, error=flip),
            Sample(*ids, "candidate", "next", tool=tool, error=flip),
            Sample(*ids, "variant", "compose", tool=tool, expect="union", did_both=n % 4 == 0),
        ]
    return summarize(samples)


@pytest.mark.parametrize(
    ("conversations", "every", "said", "unsaid"),
    [
        (100, 2, ["typos changes decisions: +50.0", "calls f: +100.0", "Not unnoticed"], "small"),
        (100, 50, ["No perturber is shown", "No rise in flips is shown"], "changes decisions"),
        (8, 1, ["n is too small", "Too few conversations"], "changes decisions"),
    ],
)
def test_the_lead_says_what_the_data_support(conversations, every, said, unsaid):
    text = " ".join(lead(measure(conversations, every)))
    assert [part for part in said if part not in text] == []
    assert unsaid not in text


@pytest.mark.parametrize("conversations", [0, 40])
def test_both_forms_show_the_figures_and_keep_text_as_text(conversations):
    measured, stream = measure(conversations, 2), io.StringIO()
    print_consistency(measured, Console(file=stream, width=110), stand_in=True)
    before, after = (CHAT.new_request("m", [Message("user", (t,))]) for t in ("a b", "a <i>"))
    sample = Sample("e", "c", "variant", "typos", request=after, decision=calling("g"))
    page = render_consistency(
        measured, title=ODD, stand_in=True, examples=[(before, calling("f"), sample)]
    )
    assert "<del>f</del>({})" in page
    assert "<ins>g</ins>({})" in page
    assert b"<i>" not in page.encode()
    for text in (stream.getvalue(), page):
        assert "stand-in" in text
        assert "\x1b" not in text
        for part in ("agree^2", "Expectations met", "25.0%", "Excess by tool", "next (candidate)"):
            assert (part in text) == bool(conversations)


@given(st.text("ab ,", max_size=40), st.text("ab ,", max_size=40))
def test_a_diff_holds_both_texts(old, new):
    pieces = word_diff(old, new)
    for text, other in ((old, "ins"), (new, "del")):
        assert "".join(piece.text for piece in pieces if piece.kind != other) == text
