"""Two requests or two decisions, side by side."""

import json
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, zip_longest
from typing import NamedTuple

from ...wire import Call, Decision, Message, Request, WireError
from ...wire.jsonio import as_list, as_obj
from ..examples import Piece, tool_changes, word_diff

MOST_MESSAGES = 6
MOST_ARGUMENTS = 40
_COMPARED_CHARS = 20_000
_DEEPEST = 8


class Pair(NamedTuple):
    """A side with no pieces doesn't have the thing at all."""

    label: str
    before: list[Piece]
    after: list[Piece]
    changed: bool = True


class Diff(NamedTuple):
    """`more` says that changes were left out."""

    pairs: list[Pair]
    more: bool = False
    tools: str = ""


def request_diff(original: Request, sent: Request) -> Diff:
    """The messages that differ, and the last thing that the user said."""
    old, new = ([(m.role, _words(m)) for m in each.messages] for each in (original, sent))
    changed = [
        pair
        for tag, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
        for pair in zip_longest(old[a:b], new[c:d], fillvalue=("", ""))
    ]
    last = [each for each in old if each[0] == "user"][-1:]
    changed += [(each, each) for each in last if all(each != before for before, _ in changed)]
    pairs = [_pair(a[0] or b[0], a[1], b[1]) for a, b in changed[-MOST_MESSAGES:]]
    return Diff(pairs, len(changed) > MOST_MESSAGES, "; ".join(tool_changes(original, sent)))


def decision_diff(old: Decision, new: Decision) -> Diff:
    pairs = list(islice(_decision_pairs(old, new), 100 * MOST_ARGUMENTS))
    if len(pairs) <= MOST_ARGUMENTS:
        return Diff(pairs)
    return Diff([pair for pair in pairs if pair.changed][:MOST_ARGUMENTS], more=True)


def arguments_of(call: Call) -> dict[str, str]:
    """Each value as JSON under its path, or the model's own text where that doesn't parse."""
    try:
        return dict(_leaves("", call.parse(), 0))
    except (WireError, RecursionError):
        return {"(not JSON)": call.arguments}


def _decision_pairs(old: Decision, new: Decision) -> Iterator[Pair]:
    if not (old.calls and new.calls):
        texts = ("" if each.calls else each.text or "(empty)" for each in (old, new))
        yield _whole("reply", *texts)._replace(changed=bool(old.calls or new.calls))
    # The order of parallel calls means nothing, so equal calls are paired first, then equal tools.
    theirs = list(new.calls[:MOST_ARGUMENTS])
    twins: dict[int, Call] = {}
    ours = old.calls[:MOST_ARGUMENTS]
    for fields in (("name", "arguments"), ("name",), ()):
        for at, call in enumerate(ours):
            alike = (c for c in theirs if all(getattr(c, f) == getattr(call, f) for f in fields))
            if at not in twins and (twin := next(alike, None)):
                twins[at] = twin
                theirs.remove(twin)
    matched = [(call, twins.get(at)) for at, call in enumerate(ours)]
    for pair in (*matched, *((None, call) for call in theirs)):
        yield _whole("tool", *(call.name if call else "" for call in pair))
        before, after = (arguments_of(call) if call else {} for call in pair)
        for path in before | after:
            yield _whole(f"· {path}", before.get(path, ""), after.get(path, ""))


def _leaves(path: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
    children = {f"{path}.{key}" if depth else key: each for key, each in as_obj(value).items()}
    children |= {f"{path}[{at}]": each for at, each in enumerate(as_list(value))}
    if children and depth < _DEEPEST:
        for name, child in children.items():
            yield from _leaves(name, child, depth + 1)
    elif depth:
        yield path, json.dumps(value, ensure_ascii=False)


def _whole(label: str, old: str, new: str) -> Pair:
    kinds = ("same", "same") if old == new else ("del", "ins")
    before, after = (
        [Piece(kind, t)] if t else [] for kind, t in zip(kinds, (old, new), strict=True)
    )
    return Pair(label, before, after, old != new)


def _pair(label: str, old: str, new: str) -> Pair:
    # Only the stretch from the first difference is split into words, however long the texts are.
    start = 0
    while start < len(old) and old[start : start + 1000] == new[start : start + 1000]:
        start += 1000
    start = max(0, start - 1000) if old != new else 0
    pieces = word_diff(*(text[start : start + _COMPARED_CHARS] for text in (old, new)))
    pieces = [Piece("same", "… ")] * bool(start) + pieces
    before, after = ([piece for piece in pieces if piece.kind != other] for other in ("ins", "del"))
    return Pair(label, before, after, old != new)


def _words(message: Message) -> str:
    return "\n".join([*message.texts, *(f"{c.name}({c.arguments})" for c in message.calls)])
