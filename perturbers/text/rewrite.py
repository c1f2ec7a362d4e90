"""Applying an edit to every user message, so that each keeps its change from turn to turn.

An edit sees one text part and a generator seeded by that text. It sees no position, no other
message and no system prompt, so adding or trimming history can't alter its result.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random

from ...wire import Request
from ..contract import Change, Draw, Skip
from ..memo import Memo
from .protect import Word, is_english, listed_choices, safe_words
from .verbatim import mask

# People type the start of a message. What comes later is pasted, and is neither read nor changed.
TYPED_CHARS = 2000

NO_TEXT = Skip("no user text")
NOT_ENGLISH = Skip("the text is not English")
NOTHING_SAFE = Skip("no word is safe to change")


@dataclass(frozen=True, slots=True)
class Passage:
    """The start of one text part, and the words in it that may be touched."""

    text: str
    words: tuple[Word, ...]


Edit = Callable[[Passage, Random, float], str]

_choices = Memo[tuple[str, ...]](256)
_edited = Memo[str | Skip](4096)


def rewrite_user_text(request: Request, draw: Draw, edit: Edit) -> Change | Skip:
    """Apply `edit(passage, rng, strength)`, a pure function, to each part that has safe words."""
    schemas = [tool.schema for tool in request.tools]
    choices = _choices.get(schemas, lambda: listed_choices(request.tools))
    changed: dict[int, list[str]] = {}
    skip = NO_TEXT
    for index, message in enumerate(request.messages):
        if message.role != "user":
            continue
        dictated = False
        for part, text in enumerate(message.texts):
            result = NOTHING_SAFE if dictated else _rewrite(text, choices, draw, edit)
            dictated = dictated or _hands_over(text)
            if isinstance(result, Skip):
                skip = result
            else:
                changed.setdefault(index, list(message.texts))[part] = result
    return Change(request.with_texts(changed)) if changed else skip


def replace_words(text: str, replacements: Mapping[Word, str]) -> str:
    for word in sorted(replacements, key=lambda word: word.start, reverse=True):
        text = text[: word.start] + replacements[word] + text[word.end :]
    return text


def _hands_over(text: str) -> bool:
    """Whether the parts after this one are material that it introduces, and not the request."""
    return text[-100:].rstrip().endswith(":") or text.count("```") % 2 == 1


def _rewrite(text: str, choices: tuple[str, ...], draw: Draw, edit: Edit) -> str | Skip:
    typed = text
    if len(text) > TYPED_CHARS:
        typed = text[: text.rfind(" ", 0, TYPED_CHARS) + 1] or text[:TYPED_CHARS]

    def compute() -> str | Skip:
        masked = mask(typed)
        if not is_english(masked):
            # A bare id or a quotation is in no language.
            wordy = sum(map(str.isalpha, masked)) > 12
            return NOT_ENGLISH if wordy or not typed.isascii() else NOTHING_SAFE
        words = safe_words(masked, choices)
        edited = edit(Passage(typed, words), draw.rng(typed), draw.strength) if words else typed
        return NOTHING_SAFE if edited == typed else edited

    result = _edited.get([draw.key, draw.strength, edit.__qualname__, choices, typed], compute)
    return result if isinstance(result, Skip) else result + text[len(typed) :]
