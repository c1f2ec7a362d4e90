"""A flip, laid out so that a reader sees what was changed and what came of it."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple, TypeAlias

from ..shadow.sample import Sample
from ..wire import Decision, Request

# The original request, the reference decision, and a sample of that request.
Example: TypeAlias = tuple[Request, Decision, Sample]

_MAX_WORDS = 600
_CONTEXT = 80


class Piece(NamedTuple):
    """`kind` is `same`, `del` or `ins`."""

    kind: str
    text: str


class Shown(NamedTuple):
    name: str
    error: str
    conversation: str
    messages: list[Piece]
    tools: str
    reference: list[Piece]
    decision: list[Piece]


def show(example: Example) -> Shown:
    original, reference, sample = example
    sent = sample.request or original
    before, after = _lines(original), _lines(sent)
    old, new = (
        " ¶ ".join(line for line in ours if line not in theirs)
        for ours, theirs in ((before, set(after)), (after, set(before)))
    )
    asked = next((m.text for m in reversed(original.messages) if m.role == "user"), "")
    said = _said(reference), _said(sample.decision)
    # A call and a text reply share words by accident alone.
    whole = [Piece("del", said[0]), Piece("ins", said[1])]
    changes = whole if sample.error == "wrong_mode" else word_diff(*said)
    return Shown(
        sample.name or "control",
        " ".join([sample.error or "no flip", *sample.parameters]),
        sample.conversation,
        word_diff(old, new) if old or new else [Piece("same", asked)],
        "; ".join(tool_changes(original, sent)),
        [piece for piece in changes if piece.kind != "ins"],
        [piece for piece in changes if piece.kind != "del"],
    )


def word_diff(old: str, new: str) -> list[Piece]:
    ours, theirs = (re.findall(r"\w+|\s+|.", text) for text in (old, new))
    # Matching is quadratic, so it starts at the first difference and has a limit.
    start = sum(takewhile(bool, map(str.__eq__, ours, theirs)))
    pieces = [Piece("same", _short("".join(ours[:start])))]
    cut = max(len(ours), len(theirs)) > start + _MAX_WORDS
    ours, theirs = ours[start : start + _MAX_WORDS], theirs[start : start + _MAX_WORDS]
    for tag, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if tag == "equal":
            pieces.append(Piece("same", _short("".join(ours[a:b]))))
        else:
            pieces += [Piece("del", "".join(ours[a:b])), Piece("ins", "".join(theirs[c:d]))]
    return [piece for piece in (*pieces, Piece("same", "…" * cut)) if piece.text]


def _short(text: str) -> str:
    return text if len(text) <= 3 * _CONTEXT else f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}"


def _lines(request: Request) -> list[str]:
    return [f"{m.role}: {' '.join(m.text.split())}" for m in request.messages if m.text]


def tool_changes(original: Request, sent: Request) -> Iterator[str]:
    before, after = ({tool.name: tool for tool in each.tools} for each in (original, sent))
    for verb, names in (
        ("added", [name for name in after if name not in before]),
        ("removed", [name for name in before if name not in after]),
        ("reworded", [name for name in before if after.get(name, before[name]) != before[name]]),
    ):
        if names:
            yield f"{verb} {', '.join(names)}"
    if before.keys() == after.keys() and list(before) != list(after):
        yield "reordered"


def _said(decision: Decision | None) -> str:
    if decision is None:
        return "(not kept)"
    calls = "; ".join(f"{call.name}({call.arguments})" for call in decision.calls)
    return calls or " ".join(decision.text.split())
