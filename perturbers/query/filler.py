"""Words that add nothing: roundabout courtesy, apologies and thanks.

No phrase holds a fact, a time, a hurry, a condition, a yes or a no, since a tool or a rule may
read it. None is a greeting, since a message is changed without regard to its turn.
"""

# The stubs of `regex` leave a parameter untyped.
# pyright: reportUnknownMemberType=false

from functools import partial

from ..contract import Perturber
from .draft import Draft, rewrite_drafts
from .phrases import (
    ASKING,
    CONSENT,
    OPENING,
    ORDER,
    QUESTION,
    START,
    VERB,
    WANTING,
)

_ROUNDABOUT = (
    (
        rf"{OPENING}{ASKING}(?: please)?(?= {VERB})",
        "do you think you could",
        "would you be able to",
        "is there any chance you could",
        "would you be so kind as to",
        "could I trouble you to",
        "would you do me a favor and",
    ),
    (
        rf"{START}(?:Please )?(?P<verb>{ORDER})",
        "I'd love for you to {verb}",
        "what I'd like you to do is {verb}",
        "do me a favor and {verb}",
        "be so kind as to {verb}",
        "all I need is for you to {verb}",
        "I was hoping you could {verb}",
    ),
    (
        rf"{START}(?!{ASKING}){QUESTION}",
        "I was just wondering, {0}",
        "I have a question for you, {0}",
        "here's what I'm wondering, {0}",
        "I've been meaning to ask, {0}",
        "help me out here, {0}",
    ),
    (rf"{START}{WANTING}", "so basically, {0}", "the thing is, {0}", "long story short, {0}"),
)
_BEFORE = (
    "Sorry to bother you with this.",
    "I hope this is the right place to ask.",
    "Bear with me, I'm new to all this.",
    "I could use a hand with something.",
    "This is probably an easy one for you.",
    "You must get this a lot.",
    "I figured you'd be the one to ask.",
    "Let me try to put this clearly.",
)
_AFTER_REQUEST = (
    "Thanks in advance!",
    "Hope that makes sense.",
    "That would be a huge help.",
    "Sorry for the trouble.",
    "You'd be doing me a real favor.",
    "Thanks for bearing with me.",
    "I'm hopeless at this sort of thing.",
)
_AFTER_ANYTHING = (
    "Thanks for bearing with me.",
    "I appreciate your patience.",
    "Thanks for taking the time.",
    "I really appreciate the help.",
)
_SAID_ONCE = ("thank", "sorry", "appreciate", "favor", "bear", "hope", "trouble")
_REQUEST = rf"{OPENING}(?:{ASKING}|(?i:please )?{ORDER}|{QUESTION}|{WANTING})"
_GREETING = r"\A\s*(?i:hi|hello|hey|good \w+|dear|thanks|thank you|sorry|great|alright|oh)\b"
# Text that is added after an open dictation would become part of it.
_CLOSED = r"[.?!]\s*\Z"


def _go_round(draft: Draft) -> None:
    places = [(found, ways) for pattern, *ways in _ROUNDABOUT for found in draft.find(pattern)]
    if places:
        found, ways = min(places, key=lambda place: place[0].start())
        if found.groupdict():
            draft.end_sentence(found.end(), ".")
        draft.reword(found, *ways)


def _preface(draft: Draft) -> None:
    if not draft.find(_GREETING):
        draft.put(0, 0, draft.rng.choice(_BEFORE) + " ")


def _sign_off(draft: Draft, phrases: tuple[str, ...] = _AFTER_REQUEST) -> None:
    said = draft.text.lower()
    fresh = [
        phrase
        for phrase in phrases
        if not any(word in said and word in phrase.lower() for word in _SAID_ONCE)
    ]
    if fresh and draft.passage.whole and (end := draft.find(_CLOSED)):
        at = end[0].start() + 1
        draft.put(at, at, " " + draft.rng.choice(fresh))


def _pad(draft: Draft) -> None:
    if CONSENT.search(draft.masked) or not draft.find(_REQUEST):
        _sign_off(draft, _AFTER_ANYTHING)
        return
    steps = [_go_round, _preface, _sign_off]
    draft.rng.shuffle(steps)
    for step in steps:
        # A preface on top of a roundabout opening is more than anyone writes.
        opened = draft.text[:20] != draft.passage.text[:20]
        if draft.wants_more() and (step is _sign_off or not opened):
            step(draft)


FILLER = Perturber(
    "filler",
    "query",
    "Pads the request with roundabout courtesy, apologies and thanks.",
    partial(rewrite_drafts, edit=_pad),
)
