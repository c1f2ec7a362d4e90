"""A repair gives arguments that validate, invents no value, and has nothing left to repair."""

import json
from decimal import Decimal

from draws import Draws
from jsonschema import Draft202012Validator

from toolshake.rules import Guard
from toolshake.rules.repair import REPAIRS, repair
from toolshake.rules.repair.syntax import mend_syntax
from toolshake.wire import CHAT, Call, Decision, Tool

GUARD = Guard()
KEYS = ["a", "b", "é", '"', "propertyNames", "properties"]
OPTIONS = ["low", "LOW", "High", "straße", "5", "true", 5, 1, True, None]
SLIPS = [*',,,{}[]":\\ \n\t`5-.e', "```", "```json\n", "true", "null", "NaN", "\u2028", "\xa0"]


def check(data):
    draws = Draws(data)
    schema, meant = draw_object(draws, 2)
    text = draws.json({key: misquoted(draws, value) for key, value in meant.items()})
    for _ in range(draws.below(4)):
        text = mistyped(draws, text)
    request = CHAT.new_request("m", [], [Tool("book", schema=schema)])
    given = Call("c", draws.pick(["book", "Book"]), text, cut_off=draws.one_in(16))

    call = given
    for _ in REPAIRS:
        earlier, call = call, repaired(request, call)
        if call.arguments != earlier.arguments:
            check_step(schema, earlier, call)
    assert repaired(request, call) == call
    assert (call.id, call.name, call.cut_off) == ("c", "book", given.cut_off)
    if mended := mend_syntax(text):
        assert mend_syntax(mended) == mended


def repaired(request, call):
    verdict = GUARD.check(request, Decision((call,)), budget_s=60)
    assert not verdict.unchecked
    return repair(request, Decision((call,)), verdict, budget_s=60).calls[0]


def check_step(schema, before, after):
    try:
        old = before.parse()
    except ValueError:
        assert not before.cut_off
        after.parse()
        assert only_lost(before.arguments, after.arguments)
    else:
        validator = Draft202012Validator(schema)
        assert not validator.is_valid(old)
        assert validator.is_valid(after.parse())
        assert says_the_same(exact(before.arguments or "{}"), exact(after.arguments))


def only_lost(text, mended):
    """Whether fences, trailing commas and layers of quoting are all that has gone."""
    for _ in range(3):
        text = text.strip()
        if ticks := text[: len(text) - len(text.lstrip("`"))]:
            text = text.removeprefix(ticks).removesuffix(ticks).strip()
            text = text[min(at for at in map(text.find, '{"') if at >= 0) :]
        value = exact(without_trailing_commas(text))
        if not isinstance(value, str):
            return value == exact(mended)
        text = value
    return False


def without_trailing_commas(text):
    kept, in_string, escaped = [], False, False
    for at, char in enumerate(text):
        if in_string or char != "," or text[at + 1 :].lstrip()[:1] not in ("]", "}"):
            kept.append(char)
        in_string ^= char == '"' and not escaped
        escaped = char == "\\" and not escaped
    return "".join(kept)


def exact(text):
    """Numbers keep their digits."""
    return json.loads(text, parse_float=Decimal, strict=False)


def says_the_same(old, new):
    """Whether only letter case and the quotes around values differ."""
    if isinstance(old, str):
        if isinstance(new, str):
            return old.casefold() == new.casefold()
        bare = old.strip()
        return says_the_same(exact(bare.lower() if isinstance(new, bool) else bare), new)
    if type(old) is not type(new):
        return False
    if isinstance(old, dict):
        return list(old) == list(new) and says_the_same([*old.values()], [*new.values()])
    if isinstance(old, list):
        return len(old) == len(new) and all(map(says_the_same, old, new))
    return str(old) == str(new)


def draw_object(draws, depth):
    """A schema, and a value that is meant to fit it."""
    fields = {draws.pick(KEYS): draw_schema(draws, depth) for _ in range(1 + draws.below(3))}
    schema = {"type": "object", "properties": {key: pair[0] for key, pair in fields.items()}}
    schema |= draws.pick(
        [{}, {"required": [*fields]}, {"propertyNames": {"enum": ["A", "b"]}}, {"maxProperties": 2}]
    )
    return schema, {key: pair[1] for key, pair in fields.items()}


def draw_schema(draws, depth):
    match draws.below(10 if depth else 6):
        case 0:
            return {"type": "integer"}, draws.pick([5, -1, 2**70 + 1, 5.0, 5.5, 1e22])
        case 1:
            return {"type": "number", "maximum": 5}, draws.pick([0.1, 5, 6])
        case 2:
            return {"type": draws.pick(["boolean", ["boolean", "null"]])}, draws.one_in(2)
        case 3:
            return {"type": "string", "minLength": draws.below(3)}, draws.text()
        case 4:
            options = [draws.pick(OPTIONS) for _ in range(1 + draws.below(3))]
            return {"enum": options} if options[1:] else {"const": options[0]}, options[0]
        case 5:
            return draws.pick([{}, {"type": "null"}, {"not": {"type": "string"}}]), draws.value(1)
        case 6:
            schema, item = draw_schema(draws, depth - 1)
            return {"type": "array", "items": schema}, [item] * draws.below(4)
        case 7:
            return draw_object(draws, depth - 1)
        case _:
            (first, value), (second, _) = (draw_schema(draws, depth - 1) for _ in range(2))
            return {draws.pick(["anyOf", "oneOf", "allOf"]): [first, second]}, value


def misquoted(draws, value):
    if isinstance(value, dict):
        value = {key: misquoted(draws, inner) for key, inner in value.items()}
    elif isinstance(value, list):
        value = [misquoted(draws, inner) for inner in value]
    if not draws.one_in(2):
        return value
    if isinstance(value, str):
        return draws.pick([str.upper, str.title, json.dumps])(value)
    return draws.pick([json.dumps, str, " {} ".format])(value)


def mistyped(draws, text):
    at = draws.below(len(text) + 1)
    match draws.below(7):
        case 0:
            return f"```{draws.pick(['', 'json', 'JSON5'])}\n{text}\n```"
        case 1:
            return json.dumps(text)
        case 2:
            return text[:at] + text[at:].replace(closer := draws.pick("}]"), f", {closer}", 1)
        case 3:
            return text.replace("\\n", "\n")
        case 4:
            return text[:at] + draws.pick(SLIPS) + text[at:]
        case 5:
            return text[:at] + text[at + 1 :]
        case _:
            return text[:at]
