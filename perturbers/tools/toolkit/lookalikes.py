"""Tools that would sit well in a toolkit, and that do none of its jobs.

There are two sorts. A sibling action does something else with a real tool's subject, and comes
from `data/actions.txt`. A sibling subject is another thing of the same domain, and comes from
`data/domains.txt`. Either is dropped if a real tool so much as mentions its job.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from ....wire import Obj, Tool
from ....wire.jsonio import as_obj, dumps
from ...text.vocabulary import word_set
from .naming import KINDS, VALID_NAME, Name, read_name, singular, split_words
from .similarity import spelling

_READ_CHARS = 4000  # of each description and schema
# Nobody bookmarks a time, or wants a digest of the volume.
_MEASURES = word_set("""
    time date volume brightness speed size length value number count total status state mode level
""")


@dataclass(frozen=True, slots=True)
class Lookalike:
    """`model` is the index of the real tool that it imitates. No two offered share a `job`."""

    tool: Tool
    model: int
    job: str
    same_subject: bool


@dataclass(frozen=True, slots=True)
class _Pattern:
    verb: str
    thing: str
    description: str
    parameters: tuple[str, ...]
    job_words: frozenset[str]


def lookalikes(tools: Sequence[Tool]) -> list[Lookalike]:
    """All the look-alikes for the function tools in this toolkit."""
    names = {
        at: read_name(tool)
        for at, tool in enumerate(tools)
        if tool.kind == "function" and tool.movable
    }
    mentions = [_mentions(tool) for tool in tools]
    everything = frozenset[str]().union(*mentions)
    found: list[Lookalike] = []
    for at, name in names.items():
        found += _sibling_subjects(tools[at], at, name, everything)
        related = [said for said in mentions if said.intersection(map(singular, name.subject))]
        if name.subject and " ".join(name.subject) not in _MEASURES:
            said = mentions[at].union(*related)
            found += _sibling_actions(tools[at], at, name, name.kind, name.subject, said)
    if not found:
        # Names such as `search` or `bash` have no subject, so the tool itself serves as one.
        for at, name in names.items():
            if subject := tuple(split_words(tools[at].name[len(name.prefix) :])):
                found += _sibling_actions(tools[at], at, name, "run", subject, mentions[at])
    taken = {spelling(tool.name) for tool in tools}
    fresh: list[Lookalike] = []
    for lookalike in found:
        spelt = spelling(lookalike.tool.name)
        if VALID_NAME.fullmatch(lookalike.tool.name) and spelt not in taken:
            taken.add(spelt)
            fresh.append(lookalike)
    return fresh


def _sibling_actions(
    tool: Tool, at: int, name: Name, kind: str, subject: tuple[str, ...], said: frozenset[str]
) -> Iterator[Lookalike]:
    acronyms = set(re.findall(r"[A-Z]{2,}(?![a-z])", tool.description[:_READ_CHARS]))
    phrase = " ".join(word.upper() if word.upper() in acronyms else word for word in subject)
    if kind == "run":
        phrase = tool.name
    for kinds, pattern in _patterns("actions.txt"):
        if kind in kinds and not pattern.job_words & said:
            title = replace(name, subject=subject).write_action(pattern.verb, pattern.thing)
            written = _write(title, pattern, phrase, tool)
            yield Lookalike(written, at, pattern.description, same_subject=True)


def _sibling_subjects(tool: Tool, at: int, name: Name, said: frozenset[str]) -> Iterator[Lookalike]:
    topics = set(map(singular, split_words(tool.name)))
    for triggers, pattern in _patterns("domains.txt"):
        if triggers & topics and not pattern.job_words & said:
            kind = KINDS.get(pattern.verb)
            verb = name.verb if KINDS.get(name.verb, "") == kind else pattern.verb
            if name.order == "no verb" and kind in ("read", "compute") and " " in pattern.thing:
                verb = ""
            title = name.write(verb, pattern.thing.split())
            written = _write(title, pattern, "", tool)
            yield Lookalike(written, at, pattern.description, same_subject=False)


def _write(name: str, pattern: _Pattern, subject: str, model: Tool) -> Tool:
    """Every parameter is required, which with `additionalProperties` meets strict mode."""
    schema = as_obj(model.schema)
    camel = any(key[:1].islower() and not key.islower() for key in as_obj(schema.get("properties")))
    properties: Obj = {}
    for parameter in pattern.parameters:
        key, _, kind = parameter.partition(":")
        words = key.split("_")
        about = _glossary().get(key) or f"The {' '.join(words)}.".replace(" id.", " ID.")
        if camel:
            key = words[0] + "".join(map(str.capitalize, words[1:]))
        properties[key] = {"type": kind or "string", "description": about}
        if kind == "array":
            properties[key]["items"] = {"type": "number"}
    written: Obj = {"type": "object", "properties": properties, "required": list(properties)}
    # Some servers refuse this keyword, so use it only where the toolkit does.
    if schema.get("additionalProperties") is False:
        written["additionalProperties"] = False
    return Tool(name, pattern.description.format(subject), written)


def _mentions(tool: Tool) -> frozenset[str]:
    """The words of a tool's name and description, and of its parameters' names and choices."""
    properties = as_obj(as_obj(tool.schema).get("properties"))
    choices = dumps([[key, as_obj(value).get("enum")] for key, value in properties.items()])
    text = f"{tool.name} {tool.description[:_READ_CHARS]} {choices[:_READ_CHARS]!r}"
    return frozenset(map(singular, split_words(text)))


def _lines(file: str) -> list[str]:
    text = (files("toolshake.perturbers") / "data" / file).read_text("utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


@cache
def _glossary() -> dict[str, str]:
    return dict(line.split(" ", 1) for line in _lines("parameters.txt"))


@cache
def _patterns(file: str) -> list[tuple[frozenset[str], _Pattern]]:
    """Each pattern, with the words of the `[heading]` that it stands under."""
    heading = frozenset[str]()
    patterns: list[tuple[frozenset[str], _Pattern]] = []
    for line in _lines(file):
        if line.startswith("["):
            heading = frozenset(line.strip("[]").split())
            continue
        name, description, parameters, job = map(str.strip, line.split("|"))
        verb, thing = name.split(" ", 1)
        job_words = frozenset(map(singular, job.split()))
        pattern = _Pattern(verb, thing, description, tuple(parameters.split()), job_words)
        patterns.append((heading, pattern))
    return patterns
