"""Lining up two sequences, and the word-level edits between two texts."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeAlias

from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq

# Positions in the old and the new sequence. `None` on one side is an insertion or a deletion.
Link: TypeAlias = tuple[int | None, int | None]

# Scripts that are written without spaces count each character as a word.
_UNSPACED = "\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = re.compile(rf"^\s+|(?:[{_UNSPACED}]|[^\s{_UNSPACED}]+)\s*")
_LARGEST_SEARCH = 40_000


def align(
    old: Sequence[str], new: Sequence[str], likeness: Callable[[int, int], float]
) -> list[Link]:
    """Equal items are linked, and between them the most alike. A likeness of 0 forbids a link."""
    codes: dict[str, int] = {}
    ours, theirs = ([codes.setdefault(item, len(codes)) for item in side] for side in (old, new))
    links: list[Link] = []
    left = right = 0
    for run in LCSseq.opcodes(ours, theirs).as_matching_blocks():
        links += _fill(range(left, run.a), range(right, run.b), likeness)
        left, right = run.a + run.size, run.b + run.size
        links += zip(range(run.a, left), range(run.b, right), strict=True)
    return links


def _fill(old: range, new: range, likeness: Callable[[int, int], float]) -> list[Link]:
    """The links in one gap with the highest sum of likeness."""
    links: list[Link] = []
    if len(old) * len(new) > _LARGEST_SEARCH:
        for a, b in zip_longest(old, new):
            whole = a is None or b is None or likeness(a, b)
            links += [(a, b)] if whole else [(a, None), (None, b)]
        return links
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            linked = best[i + 1][j + 1] + likeness(old[i], new[j])
            best[i][j] = max(linked, best[i + 1][j], best[i][j + 1])
    i = j = 0
    while i < len(old) or j < len(new):
        if i < len(old) and best[i][j] == best[i + 1][j]:
            links.append((old[i], None))
            i += 1
        elif j < len(new) and best[i][j] == best[i][j + 1]:
            links.append((None, new[j]))
            j += 1
        else:
            links.append((old[i], new[j]))
            i, j = i + 1, j + 1
    return links


@dataclass(frozen=True, slots=True)
class WordDiff:
    """Two texts as pairs of words, each with the space after it. A pair that differs is an edit."""

    pairs: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, before: str, after: str) -> "WordDiff":
        # The added space gives the last word one too, so that words can follow it.
        old, new = _WORD.findall(before + " "), _WORD.findall(after + " ")
        links = align(old, new, lambda a, b: 1 + fuzz.ratio(old[a][:80], new[b][:80]))
        return cls(
            tuple(("" if a is None else old[a], "" if b is None else new[b]) for a, b in links)
        )

    @property
    def edits(self) -> list[int]:
        return [at for at, (old, new) in enumerate(self.pairs) if old != new]

    def text(self, edits: Collection[int]) -> str:
        """The old text with just these edits made."""
        text = "".join(pair[at in edits] for at, pair in enumerate(self.pairs))
        return text[:-1] if text[-1:].isspace() else text

    def marked(self, edits: Collection[int], context: int = 8) -> Iterator[tuple[str, str]]:
        """The text near these edits, in pieces marked `=`, `-` or `+`."""
        near = {at + step for at in edits for step in range(-context, context + 1)}
        for at, (old, new) in enumerate(self.pairs):
            if at in edits:
                yield from ((mark, word) for mark, word in (("-", old), ("+", new)) if word)
            elif at in near:
                yield "=", old
            elif at == 0 or at - 1 in near:
                yield "=", "... "
