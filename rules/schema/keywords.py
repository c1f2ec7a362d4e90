"""Our versions of the keywords that jsonschema runs slowly, inexactly or with `re`."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from typing import Any, TypeAlias

from jsonschema import ValidationError

from ...wire import Obj
from ...wire.jsonio import as_list, as_obj, omit
from ..rule import Deadline
from .patterns import matches

Errors: TypeAlias = Iterator[ValidationError]
Keyword: TypeAlias = Callable[[Any, Any, Any, Obj], Iterable[ValidationError] | None]

# Validators are shared between threads, and jsonschema passes nothing of ours to a keyword.
DEADLINE: ContextVar[Deadline] = ContextVar("deadline")


def pattern(validator: Any, wanted: str, instance: Any, schema: Obj) -> Errors:
    if isinstance(instance, str) and not matches(wanted, instance, DEADLINE.get()):
        yield ValidationError("does not match the pattern")


def pattern_properties(validator: Any, wanted: Obj, instance: Any, schema: Obj) -> Errors:
    for source, subschema in wanted.items():
        for key, value in as_obj(instance).items():
            if matches(source, key, DEADLINE.get()):
                yield from validator.descend(value, subschema, path=key, schema_path=source)


def additional_properties(validator: Any, wanted: Any, instance: Any, schema: Obj) -> Errors:
    for key in as_obj(instance):
        if not _declared(key, schema):
            yield from _extra(validator, wanted, instance, key)


def unevaluated_properties(validator: Any, wanted: Any, instance: Any, schema: Obj) -> Errors:
    left = list(as_obj(instance))
    for _, part in _in_place(validator, instance, omit(schema, "unevaluatedProperties")):
        if not left or "additionalProperties" in part or "unevaluatedProperties" in part:
            return
        left = [key for key in left if not _declared(key, part)]
    for key in left:
        yield from _extra(validator, wanted, instance, key)


def unevaluated_items(validator: Any, wanted: Any, instance: Any, schema: Obj) -> Errors:
    left = range(len(as_list(instance)))
    for inner, part in _in_place(validator, instance, omit(schema, "unevaluatedItems")):
        listed = isinstance(part.get("items"), list)
        if (
            not left
            or "unevaluatedItems" in part
            or ("additionalItems" if listed else "items") in part
        ):
            return
        taken = len(part["items"] if listed else part.get("prefixItems", ()))
        left = [at for at in left if at >= taken]
        if "contains" in part:
            left = [at for at in left if not _holds(inner, instance[at], part["contains"])]
    for at in left:
        yield from _extra(validator, wanted, instance, at)


def required(validator: Any, wanted: list[str], instance: Any, schema: Obj) -> Errors:
    if validator.is_type(instance, "object") and any(key not in instance for key in wanted):
        yield ValidationError("lacks a required property")


def multiple_of(validator: Any, wanted: float, instance: Any, schema: Obj) -> Errors:
    # A float's shortest text is the decimal that was written, so 19.99 is a multiple of 0.01.
    if validator.is_type(instance, "number") and Fraction(str(instance)) % Fraction(str(wanted)):
        yield ValidationError("is not a multiple")


def unique_items(validator: Any, wanted: bool, instance: Any, schema: Obj) -> Errors:
    items = as_list(instance)
    if wanted and len(set(map(_identity, items))) < len(items):
        yield ValidationError("has repeated items")


def enum(validator: Any, wanted: list[Any], instance: Any, schema: Obj) -> Errors:
    if isinstance(instance, str):
        found = instance in wanted
    else:
        found = _identity(instance) in map(_identity, wanted)
    if not found:
        yield ValidationError("is not an allowed value")


def _identity(value: Any) -> Hashable:
    """A key under which JSON values are equal: 1 is 1.0, but not true."""
    DEADLINE.get().remaining_s()
    if type(value) is dict:
        return frozenset((key, _identity(item)) for key, item in as_obj(value).items())  # pyright: ignore[reportUnknownArgumentType]
    if type(value) is list:
        return ("array", *map(_identity, as_list(value)))  # pyright: ignore[reportUnknownArgumentType]
    return (isinstance(value, bool), value)


def _declared(key: str, schema: Obj) -> bool:
    if key in schema.get("properties", ()):
        return True
    deadline = DEADLINE.get()
    deadline.remaining_s()
    return any(matches(source, key, deadline) for source in schema.get("patternProperties", ()))


def _extra(validator: Any, wanted: Any, instance: Any, key: str | int) -> Errors:
    if wanted is False:
        yield ValidationError("is not allowed", path=[key])
    else:
        yield from validator.descend(instance[key], wanted, path=key)


def _holds(validator: Any, instance: Any, schema: Any) -> bool:
    return next(validator.descend(instance, schema), None) is None


def _in_place(validator: Any, instance: Any, subschema: Any) -> Iterator[tuple[Any, Obj]]:
    """A schema and all that apply to the same value through it, each with its validator."""
    DEADLINE.get().remaining_s()
    schema = as_obj(subschema)
    yield validator, schema
    options = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    branches = [option for option in options if _holds(validator, instance, option)]
    branches += schema.get("allOf", ())
    dependent = schema.get("dependentSchemas", {})
    branches += [dependent[key] for key in dependent if key in as_obj(instance)]
    if "if" in schema:
        taken = ("if", "then") if _holds(validator, instance, schema["if"]) else ("else",)
        branches += [schema.get(key) for key in taken]
    for branch in branches:
        yield from _in_place(validator, instance, branch)
    for key in ("$ref", "$dynamicRef", "$recursiveRef"):
        if key in schema:
            target = validator._resolver.lookup(schema[key])
            inner = validator.evolve(schema=target.contents, _resolver=target.resolver)
            yield from _in_place(inner, instance, target.contents)


OVERRIDES: dict[str, Keyword] = {
    "additionalProperties": additional_properties,
    "enum": enum,
    "multipleOf": multiple_of,
    "pattern": pattern,
    "patternProperties": pattern_properties,
    "required": required,
    "unevaluatedItems": unevaluated_items,
    "unevaluatedProperties": unevaluated_properties,
    "uniqueItems": unique_items,
}
