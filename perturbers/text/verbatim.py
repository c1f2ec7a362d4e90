"""Stretches of a message that are meant word for word: quotations, code and dictated text."""

import re

# Whatever is opened and never closed runs to the end, so a doubt always protects more.
_ENCLOSED = re.compile(
    r"""
      ```.*?(?:```|\Z) | ~~~.*?(?:~~~|\Z) | `[^`]*`?
    | (?<!\d)"(?:\\.|[^"\\])*"?
    | (?<!\w)['‘](?:[^'’]|(?<=\w)['’](?=\w))*['’]?
    | [“„][^”“"]*[”“"]? | «[^»]*»? | »[^«]*«? | ‹[^›]*›? | 「[^」]*」? | 『[^』]*』? | 《[^》]*》?
    | <(?P<tag>[A-Za-z][\w-]*)[^<>]*>.*?(?:</(?P=tag)>|\Z)
    | \*+\w[^*\n]*\*+
    | ^(?:[ ]{2}|\t|>|\$[ ]|\#|//|--)[^\n]*
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_BRACKET = re.compile(r"[(\[{]|[)\]}]")

# What follows may be a message or a document, of any length.
_DICTATION = re.compile(
    r"""
      :(?!\d|//) | \n[ \t]*\n
    | \b(?: say|says|saying|reads|reading\ as|stating|translate|echo|repeat|as\ follows
          | (?:tell|ask|text|message|email|notify)\ (?:him|her|them|my\ \w+|everyone)
          | (?:tell|inform|notify|text|message|email)\ (?!me\b|us\b)\w+\ that
          | (?:text|message|email|dm|tell)\ (?!me\b|us\b)\w+(?=,?\ (?:i|we|you|hi|hey|please)\b)
          | let\ (?!me\b|us\b)\w+\ know
          | (?:the|a|this|with)\ (?:text|message|note|comment|body|content|caption|prompt)
          | reply|tweet|sentence )\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
# What follows, to the end of the sentence, may be a name or a title.
_NAMING = re.compile(
    r"""
    \b(?: called|named|titled|entitled|title|subject|password|phrase|keywords?|words?|string|query
        | play|watch|listen\ to|song|track|album|movie|film|novel|the\ book|remind\ (?:me|us)
        | (?:name|status|bio|label|greeting|rename(?:\ \S+){1,3})\ to
        | search\ (?:[a-z]+s\ )?for|look\ up|google )\b
    (?P<name>(?:[^.?!\n]|[.?!](?=\S))*)
    """,
    re.VERBOSE | re.IGNORECASE,
)

HIDDEN = "\ufffc"
_FEWEST_WORDS_IN_QUOTES = 12


def is_in_idle_quotes(text: str) -> bool:
    """Quotes round a whole long message quote nothing."""
    in_quotes = text[:1] == text[-1:] == '"' and text.count('"') == 2
    return in_quotes and len(text.split()) >= _FEWEST_WORDS_IN_QUOTES


def mask(text: str) -> str:
    """The text at the same length, with all that is meant word for word made `HIDDEN`."""
    text = _ENCLOSED.sub(lambda found: HIDDEN * len(found[0]), text)
    text = _mask_brackets(text)
    for cue in _DICTATION.finditer(text):
        if not _goes_on(text, cue):
            text = text[: cue.end()].ljust(len(text), HIDDEN)
            break
    return _NAMING.sub(
        lambda cue: (
            text[cue.start() : cue.start("name")] + " ".ljust(len(cue["name"]), HIDDEN)
            if cue["name"]
            else cue[0]
        ),
        text,
    )


def _goes_on(text: str, cue: re.Match[str]) -> bool:
    """Whether the user still speaks after the cue: a quotation follows, or a greeting ended."""
    if cue[0].startswith("\n"):
        return text[: cue.start()].rstrip().endswith((",", HIDDEN)) or not text[: cue.end()].strip()
    return text[cue.end() :].lstrip(" :,\n").startswith(HIDDEN)


def _mask_brackets(text: str) -> str:
    depth, done = 0, 0
    pieces: list[str] = []
    for bracket in _BRACKET.finditer(text):
        if bracket[0] in "([{":
            if not depth:
                pieces.append(text[done : bracket.start()])
                done = bracket.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                pieces.append(HIDDEN * (bracket.end() - done))
                done = bracket.end()
    pieces.append(HIDDEN * (len(text) - done) if depth else text[done:])
    return "".join(pieces)
