"""Whether a model's rewrite still asks for the same. A doubt rejects it."""

# The stubs of `regex` leave a parameter untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Iterable

import regex

from ..text import Passage
from ..text.verbatim import HIDDEN

_NUMBER = regex.compile(r"(?<![\w.])-\d+(?:[.,:]\d+)*|\d+(?:[.,:]\d+)*")
_LITERAL = regex.compile(
    rf"""
      {HIDDEN}+(?:\ {HIDDEN}+)*
    | [^\s{HIDDEN}]*(?:[\d_@/=+*^\#$%\\]|\w\.\w|[^\p{{Latin}}\P{{L}}])[^\s{HIDDEN}]*
    | (?:(?<=[^\s.?!]\s+)(?!I\b)|\b(?=\w+\p{{Lu}}|\w+\ (?!I\b)\p{{Lu}}\w*\ \p{{Lu}}))
      \p{{Lu}}[\w&-]*(?:\ (?:of\ (?:the\ )?)?(?!I\b)\p{{Lu}}[\w&-]*)*(?![\w@/]|\.\w)
    """,
    regex.VERBOSE,
)
_ASSISTANT = regex.compile(
    r"""\A\W*(?:sure|certainly|of\ course|absolutely|here(?:['’]s|\ is|\ are)|i['’]m\ sorry
        |i\ apologi[sz]e|unfortunately|i\ (?:can|will|cannot|have)\b|i['’](?:ll|ve)\b)
    | \bas\ an\ ai\b | \b(?:would|do)\ you\ (?:like|want|need)\b | \bhappy\ to\ help\b
    | \b(?:rephras|paraphras|rewrit|translat)\w*""",
    regex.VERBOSE | regex.IGNORECASE,
)
NEGATION = regex.compile(
    r"\b(?:no|not|never|none|nothing|neither|nor|without|except|excluding|cannot|dont)\b|n['’]t\b",
    regex.IGNORECASE,
)


def literal_values(passage: Passage) -> list[str]:
    """What no rewrite may touch: quotations, numbers, ids, names and words in other scripts."""
    spans = (found.span() for found in _LITERAL.finditer(passage.masked))
    values = (passage.text[start:end].strip().rstrip(".,;:!?") for start, end in spans)
    return [value for value in values if value]


def stands(value: str, text: str) -> bool:
    """Whether the value is there, letter for letter, and not as part of a longer word."""
    edge = r"[\p{Latin}\d_]"
    return bool(regex.search(rf"(?<!{edge}){regex.escape(value)}(?!{edge})", text))


def without(values: Iterable[str], text: str) -> str:
    for value in sorted(values, key=len, reverse=True):
        text = text.replace(value, " ")
    return text


def common_fault(original: str, rewrite: str, values: Iterable[str]) -> str:
    """Why the rewrite can't be used, in any language. Empty if nothing is found."""
    if not rewrite:
        return "was empty or cut off"
    if regex.findall(r"\w+", rewrite.lower()) == regex.findall(r"\w+", original.lower()):
        return "changed nothing"
    if (
        len(rewrite) > 2 * len(original) + 40
        or any(rewrite.count(mark) > original.count(mark) for mark in ("\n", ": "))
        or len(_ASSISTANT.findall(rewrite)) > len(_ASSISTANT.findall(original))
    ):
        return "was a reply"
    if not all(stands(value, rewrite) for value in values):
        return "lost a value"
    if sorted(_NUMBER.findall(rewrite)) != sorted(_NUMBER.findall(original)):
        return "changed the numbers"
    return ""
