"""What a user's reply amounts to, read from its words."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

# `order` tells the agent to act without a yes, and `detail` is any other statement.
Stance: TypeAlias = Literal["yes", "order", "no", "question", "detail"]


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w'])(?:{pattern})(?![\w'])")


_FILLER = r"(?:(?:oh|ah|well|um|now|then|so|and|just|please|thanks|thank you|great)\W{1,4}){0,4}"
_OPENING_YES = re.compile(
    rf"(?:^|[,;:] | - |\bthen |\bbut ){_FILLER}(?:"
    r"y+e+s+|yeah?|yep|yup|ya|aye|sure(?: thing)?|ok(?:ay|ey)?|alright|all right|absolutely"
    r"|definitely|certainly|of course|affirmative|agreed|approved?|indeed|by all means|lgtm"
    r"|oui|sí|ja|sim|sì|да|d'accord|claro"
    r"|(?:y|k|si|correct|right|exactly|fine|perfect|deal|confirm|continue|why not|i do|i am)"
    r"(?=\s*(?:$|[,.!]|please|thank))"
    r")(?![\w'])|^(?:👍|✅|👌|はい|是的|好的|确认|네)"
)
_YES = _words(
    r"go ahead|go for it|(?:please|just|let's|can) do (?:it|that|so)|^do (?:it|that|so)|please do$"
    r"|(?:^|please |let's |just |can |may |like to |want to |ready to |happy to "
    r"|(?:ok|okay|free|good|confirming) to |, |and )proceed"
    r"|i (?:hereby |can |do )?(?:confirm|agree|approve|accept|consent|authori[sz]e)"
    r"|^confirm(?:ed|ing)"
    r"|(?:sounds|looks?|seems) (?:all )?(?:good|great|fine|right|correct|perfect)|works for me"
    r"|(?:that|this|it|everything|all|details)(?:'s| is| are) (?:all )?"
    r"(?:fine|correct|right|good|ok|okay|perfect|confirmed)|that works|all good|fine (?:by|with) me"
    r"|i'm (?:sure|fine with|ok with|okay with|happy with)|make it (?:so|happen)"
    r"|you have my (?:approval|confirmation|permission|consent)"
)
_HARMLESS = _words(
    r"no (?:problem|worries|rush|doubt|longer)|not a problem|can't wait|don't mind|i can wait"
    r"|(?:no\W+)?(?:that's|that is) (?:all|it|everything)(?! (?:correct|right|good|fine))"
    r"|(?:no\W+)?(?:nothing else|no (?:other|more|further) \w+)"
    r"|but (?:please )?(?:hurry|be quick|quickly|thanks|thank you)"
)
_NO = _words(
    r"^(?:\w+, )?(?:no|non|nein)(?=\s*(?:$|[,.!-]|thank|way|i |don|please))|nope|nah"
    r"|(?:^|, |but |please |no )(?:wait|stop)|hold (?:on|off)|hang on|not (?:yet|now|today|really)"
    r"|never ?mind|changed my mind|second thoughts?|let me (?:think|check|ask|see)|think about it"
    r"|scratch that|forget (?:it|that)|(?:absolutely|definitely|certainly|of course|rather) not"
    r"|(?:not|isn't|aren't) (?:correct|right|ok|okay|fine|what i)|(?:that's"
    r"|that is) (?:wrong|incorrect)"
    r"|not sure(?=\W*$| (?:if|whether|about|i want|yet))|^maybe|i (?:decline|refuse)"
    r"|i'll pass|^ok(?:ay)?\W+(?:no|i see|i understand)\W*$|(?:unable|refuse"
    r"|not able) to (?:proceed|confirm)"
    r"|before (?:you|we|i) \w+|(?:keep|leave) (?:it|them)(?=\W*$| as| then| after| for now)"
)
_NEGATION = r"(?:don't|dont|do not|not|never|won't|can't|cannot|didn't|haven't|shouldn't)"
_BETWEEN = r"(?: (?:want|wish|need|ready|going|like|think|you|i|we|should|to|the|really|say)){0,8}"
_ASSENT = r"proceed|go ahead|do (?:it|that|this|so|anything)|confirm|agree|approve|accept|yes"
_CONDITION = _words(r"but|except|unless|however|only if|only after|as long as|provided|instead")
_TRAILING_IF = _words(r"if (?!possible|you (?:can|could|would|don't mind|please)|that's)\w+")
_CHANGE = _words(r"actually|instead|rather|^but|^however|^except|^only if")
_ASKS = re.compile(
    rf"{_FILLER}(?:what|how|why(?! not)|when|where|which|who|(?:can|could|will|would|should|does"
    r"|did|is|are) (?:i|you|we|it|that|this|there|the|my)|do (?:i|you|we))\b"
)


def sentences(text: str) -> list[str]:
    """Lower case, with plain apostrophes and no emphasis."""
    plain = re.sub(r"[*\"“”`]", "", text.casefold().replace("’", "'"))
    parts = re.split(r"(?<=[.!?])\s+|(?<=[。？])|\n", plain.replace("—", " - "))
    return [" ".join(part.split()) for part in parts if part.strip()]


def stance(said: Sequence[str], action: str, yes_words: Sequence[str] = ()) -> Stance:
    """`said` is a reply's sentences, and `action` a pattern for the words that name the action."""
    said = [_HARMLESS.sub("", sentence).strip(" ,") for sentence in said]
    refusal = re.compile(rf"\b{_NEGATION}{_BETWEEN} (?:{_ASSENT}|{action})")
    if any(_NO.search(sentence) or refusal.search(sentence) for sentence in said):
        return "no"
    own = _words("|".join(re.escape(word.casefold()) for word in yes_words) or "(?!)")
    questions = [each for each in said if each.endswith(("?", "？")) or _ASKS.match(each)]
    for at, sentence in enumerate(said):
        # "Yes, go ahead, and can you send a receipt?" is a yes. "OK, what's the fee?" is not.
        head, joined, _ = sentence.partition(", and ")
        text = (head if joined else "") if sentence in questions else sentence
        text = text.rstrip(".!")
        found = _OPENING_YES.search(text) or _YES.search(text) or own.search(text)
        if not found:
            continue
        rest = text[found.end() :]
        if _CONDITION.search(rest) or _TRAILING_IF.search(rest) or rest.startswith(", not "):
            return "no"
        if any(_CHANGE.search(later) for later in said[at + 1 :] if later not in questions):
            return "no"
        if re.fullmatch(r"ok(ay)?|alright|all right|right", text) and questions:
            continue
        return "yes"
    statements = [sentence for sentence in said if sentence not in questions]
    if any(_CHANGE.search(sentence) or _CONDITION.search(sentence) for sentence in statements):
        return "no"
    order = re.compile(rf"(?:^{_FILLER}|\bplease |\blet's )(?:{action})")
    if any(order.search(sentence) for sentence in statements):
        return "order"
    return "question" if questions else "detail"
