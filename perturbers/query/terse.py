"""The request of someone in a hurry: no greeting, no courtesy, few articles."""

# The stubs of `regex` leave a parameter untyped.
# pyright: reportUnknownMemberType=false

from functools import partial

from ..contract import Perturber
from ..text import vocabulary
from ..text.verbatim import HIDDEN
from .draft import Draft, rewrite_drafts
from .phrases import ASKING, ATTRIBUTE, CONSENT, OPENING, ORDER, QUESTION, START, VERB, any_of

_GREETING = (
    r"\A(?:Hi|Hello|Hey)(?: there)?[,.!] +(?=(?:\S+ ){2})(?![A-Z][a-z]+[,.!])"
    r"(?P<next>(?:can|could|would|what|how|please|is|are)\b)?"
)
_SIGN_OFF = (
    r"(?<=\S \S+[.?!]) +(?:(?:Thanks|Thank you)(?: so much| a lot| in advance)?[.!]*"
    rf"|{ASKING}(?: please)? (?:help|assist)(?: me)?(?: with (?:that|this))?(?:, please)?\?)\s*\Z"
)
_HELP = r"(?:(?:help|assist) me (?:to )?)"
_COURTESY = rf"(?:{ASKING}(?: please| kindly)?|(?i:please|kindly),?)"
_POLITE_ORDER = (
    rf"{OPENING}(?:{_COURTESY} (?P<also>also |then |first )?{_HELP}?|(?i:{_HELP})"
    rf"|[Ii](?: need| want| would like|['’]d like) you to )(?P<verb>{VERB})(?= )"
)
_WISH = r"[Ii](?: would|['’]d) (?:like|love)"
_FRAMED = rf"{OPENING}(?:(?i:also|then) )?(?P<verb>(?i:{VERB})|(?i:need|want)(?: to {VERB})?)"
_NO_AMOUNT = r"(?!(?:few|little|lot|bit|couple|dozen|hundred|thousand|million|half|quarter)\b)"
# "The" before a plain description: "the boiling point", "the rules of chess". Before one bare word,
# or one that "of the" follows, it may open a title: "the who", "the lord of the rings".
_NOUN = rf"(?!{any_of(vocabulary.ENGLISH)}|same|other|one)[a-z-]{{3,}}"
_DESCRIPTION = rf"(?={ATTRIBUTE}|{_NOUN} (?:{_NOUN}\b|(?:of|for|in|between) (?!the ))|\d)"
_TOPIC = (
    rf"(?=(?:{ATTRIBUTE}|{_NOUN}) (?:(?!like|\w+ing\b){_NOUN} ){{0,2}}"
    r"(?:of|in|for|between|from|at) )"
)
_QUESTION_FRAME = (
    rf"{OPENING}(?i:(?:what|who|where|when|how \w+)(?:['’]s| is| are| was| were| will be| did)"
    r"|who (?!is|was)[a-z]+)"
)
_QUESTION_MARK = (
    rf"(?:{OPENING}|(?<=, ))(?:{QUESTION}|{ORDER}|{ASKING})(?:[^.?!]|\.(?=\S))*?\K ?\?\s*\Z"
)

# Each is a pattern and what may replace it. They run in this order.
_CUTS = (
    (rf"{OPENING}{_WISH} to(?= [a-z])", "want to"),
    (rf"{OPENING}{_WISH}(?= an? | some | [\d{HIDDEN}])", "need", "want"),
    (rf"{OPENING}[Ii] (?P<verb>need|want)(?= [a-z\d])", "{verb}"),
    (rf"{OPENING}[Ii](?: am|['’]m) (?P<rest>[a-z]{{3,}}ing|interested)(?= )", "{rest}"),
    (rf"{OPENING}(?i:what(?: is|['’]s| are)) the {_TOPIC}", ""),
    (rf"{_FRAMED}(?: me| out| for| up)?(?: about| with)?\K the(?= {_DESCRIPTION})", ""),
    (rf"{OPENING}(?i:help|assist) me with(?= )", "need help with"),
    (rf"{OPENING}(?P<verb>(?i:find|book|get|show|give)) me(?= an? | the | some | all )", "{verb}"),
    (
        rf"{OPENING}(?P<verb>(?i:find|book|get|need|order|buy|reserve|locate|recommend|suggest"
        rf"|(?:search|look|looking) for)) an?(?= {_NO_AMOUNT}[a-z]{{2}})",
        "{verb}",
    ),
    (rf"{OPENING}(?i:is|are) there any(?= [a-z])(?! (?:way|chance))", "any"),
    (rf"{OPENING}(?P<word>(?i:what|who|where|how)) is(?= [a-z\d])(?! it\b)", "{word}'s"),
    (rf"{_QUESTION_FRAME}\K the(?= {_DESCRIPTION})(?! \w+ like)", ""),
    (rf"(?<=[a-z\d],) {ASKING}(?: please)?(?= (?:tell|find|calculate|give|show|get) )", ""),
    (r"(?<=[a-z\d],) and(?= (?:then|also) )", ""),
    (rf"{START}(?:Additionally|In addition|Furthermore),(?= )", "also"),
    (r"(?<=[a-z\d]{2})(?<!\b[Yy]es),? (?:for me, )?please(?=[.?!]*\s*\Z)", " pls"),
)
# Used where nothing else could be cut, and at a high strength.
_SHORTHAND = (
    (rf"{OPENING}(?=(?i:calculate)){ORDER}", "calc"),
    (rf"{OPENING}(?=(?i:retrieve|obtain|fetch)){ORDER}", "get"),
    (rf"{OPENING}(?=(?i:identify|determine|locate)){ORDER}", "find"),
    (rf"{OPENING}(?i:provide) me with(?= )", "give me"),
    (r"\binformation(?= (?:about|on|for|regarding) |[.?])", "info"),
    (rf"(?<=\b(?:with|has|have|given|and) )an? (?={ATTRIBUTE} (?:of )?\$?\d)", ""),
    (rf"{OPENING}(?i:search for|find out about)(?= [a-zA-Z\d{HIDDEN}])", "look up"),
    (rf"{OPENING}(?i:what (?:would|will) be) the(?= {ATTRIBUTE})", "what's the"),
    (rf"{OPENING}[Ii](?:['’]ve| have)? (?P<verb>[a-z]{{3,}}ed|made|bought|got)(?= )", "{verb}"),
    (rf"{OPENING}(?P<verb>{ORDER}) the(?= {_NOUN} (?:by|to|with|from|at) )", "{verb}"),
    (rf"{OPENING}(?i:tell me)(?: more)? about(?= )", "need info on"),
    (rf"{OPENING}(?i:how (?:do|can) I)(?= [a-z])", "how to"),
    (rf"{OPENING}(?P<verb>(?i:{VERB})) (?:an?|some)(?= {_NO_AMOUNT}{_NOUN}| [A-Z])", "{verb}"),
    (rf"(?:{_FRAMED}(?: me| for)?|{_QUESTION_FRAME})\K the(?= [A-Z])", ""),
    (r"\bapproximately(?= \d)", "approx"),
    (rf"{OPENING}(?P<word>(?i:can|could|would|do)) you(?= [a-z])", "{word} u"),
    (rf"{START}Thank you(?= for |[.!])", "thx"),
    (rf"{OPENING}[Ii] (?P<verb>have|had)(?= an? | \d)", "{verb}"),
    (rf"(?<=\b(?:and|with|for|about|is|was|were|are|in|given|using) )the (?={ATTRIBUTE})", ""),
)


def _shorten(draft: Draft) -> None:
    draft.reword_all(_SIGN_OFF, "")
    draft.reword_all(_GREETING, "{next}")
    for found in draft.find(_POLITE_ORDER):
        draft.end_sentence(found.end(), ".")
        draft.reword(found, "{also}{verb}")
    # "I would like to proceed" is consent, and "Want to proceed" may be a question.
    if CONSENT.search(draft.masked):
        return
    for pattern, *choices in _CUTS:
        draft.reword_all(pattern, *choices)
    for pattern, *choices in _SHORTHAND:
        if not draft.changed or draft.habit < draft.strength:
            draft.reword_all(pattern, *choices)
    if not draft.changed and draft.passage.whole:
        # The words are as few as they can be. A question shows by its first word.
        draft.reword_all(_QUESTION_MARK, "")
    if draft.wants_more():
        draft.drop_last_stop()


TERSE = Perturber(
    "terse",
    "query",
    "Cuts greetings, courtesy and articles, as someone in a hurry does.",
    partial(rewrite_drafts, edit=_shorten),
)
