"""A request as it is dictated: hesitations, restarts and run-together words.

People hesitate while they frame a request, so nothing is put among its values. "Like" and "about"
are never used, since they would make a number approximate.
"""

# The stubs of `regex` leave a parameter untyped.
# pyright: reportUnknownMemberType=false

from functools import partial

from ..contract import Perturber
from .draft import Draft, rewrite_drafts
from .phrases import ASKING, CONSENT, OPENING, ORDER, QUESTION, START, VERB, WANTING

_SLURS = (
    (rf"{OPENING}[Ii] want to(?= {VERB}| know)", "I wanna"),
    (rf"{OPENING}[Ii](?: am|['’]m) going to(?= {VERB}| be | need )", "I'm gonna"),
    (rf"{OPENING}[Ii] would(?= like )", "I'd"),
    (rf"{OPENING}[Ii] am(?= [a-z])", "I'm"),
    (rf"{OPENING}(?P<word>(?i:what|who|where|how)) is(?= the | an? | my )", "{word}'s"),
    (rf"{START}(?:Additionally|In addition|Furthermore|Also),(?= )", "oh and also,", "oh, and"),
)
_PAUSE = ("{0}, um,", "{0}, uh,", "{0} uh", "{0}, hmm,")
_STATEMENT = r"(?i:i|i['’](?:m|d|ve|ll)|we|my|it['’]s|if|in|for|given|using|please)(?= [a-z])"
_OPENER = rf"(?:{ORDER}|{QUESTION}|{_STATEMENT})"
_HESITATIONS = (
    (rf"\A{_OPENER}", "um, {0}", "uh, {0}", "so, um, {0}", "so {0}", "let's see, {0}"),
    (rf"{OPENING}(?:{ASKING}|[Ii] need|[Ii]['’]m)(?= [a-z])", "{0}, {0}", "{0}, uh, {0}", *_PAUSE),
    (rf"{OPENING}(?i:what['’]s|what (?:are|was)|how (?:many|much))(?= [a-z])", "{0}, {0}", *_PAUSE),
    (rf"{OPENING}(?:{WANTING} to|{ASKING} please)(?= [a-z])", *_PAUSE),
    (
        rf"{OPENING}(?:{ASKING} |(?i:please) )?(?i:{VERB})(?: me| for)?(?= (?:the|an?|my|some) )",
        *_PAUSE,
    ),
    (rf"(?!\A){START}{_OPENER}", "um, {0}", "uh, {0}", "and, uh, {0}"),
    (r"(?<=, )(?:and|but|so)(?= (?:I|I['’]\w+|then|also|my) )", *_PAUSE),
)
_HESITANT = r"(?i:\b(?:um|uh|hmm|so|see)\b|\b(\w+(?:['’ ]\w+)?), \1\b)"
# Closer than this, two hesitations read as a stammer.
_GAP_CHARS = 14


def _dictate(draft: Draft) -> None:
    for pattern, *choices in _SLURS:
        draft.reword_all(pattern, *choices)
    # A firm answer must not become a hesitant one.
    if CONSENT.search(draft.masked):
        return
    hesitated = False
    for pattern, *choices in draft.rng.sample(_HESITATIONS, len(_HESITATIONS)):
        for found in draft.find(pattern)[-2:]:
            crowded = any(
                other.start() - _GAP_CHARS < found.end()
                and found.start() < other.end() + _GAP_CHARS
                for other in draft.find(_HESITANT)
            )
            if not hesitated or (not crowded and draft.wants_more()):
                draft.reword(found, *choices)
                hesitated = True
    if draft.changed and draft.habit < 0.5:
        draft.drop_last_stop()


SPOKEN = Perturber(
    "spoken",
    "query",
    "Adds the hesitations and restarts of a dictated request.",
    partial(rewrite_drafts, edit=_dictate),
)
