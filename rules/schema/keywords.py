"""Our versions of the keywords that jsonschema runs slowly, inexactly or with `re`."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from typing import Any, TypeAlias

from jsonschema import ValidationError

from ...wire import Obj
from ...wire.jsonio import as_list, as_obj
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
    if fields := as_obj(instance):
        seen = _evaluated(validator, fields, {**schema, "unevaluatedProperties": None})
        for key in fields:
            if key not in seen:
                yield from _extra(validator, wanted, fields, key)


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


def _extra(validator: Any, wanted: Any, instance: Obj, key: str) -> Errors:
    if wanted is False:
        yield ValidationError("is not allowed", path=[key])
    else:
        yield from validator.descend(instance[key], wanted, path=key)


def _evaluated(validator: Any, instance: Obj, subschema: Any) -> set[str]:
    """The keys that a schema accounts for, by itself or through those that apply in its place."""
    DEADLINE.get().remaining_s()
    schema = as_obj(subschema)
    if "additionalProperties" in schema or schema.get("unevaluatedProperties") is not None:
        return set(instance)
    keys = {key for key in instance if _declared(key, schema)}

    def holds(branch: Any) -> bool:
        return next(validator.descend(instance, branch), None) is None

    branches = [*filter(holds, [*schema.get("anyOf", ()), *schema.get("oneOf", ())])]
    branches += schema.get("allOf", ())
    branches += [sub for key, sub in schema.get("dependentSchemas", {}).items() if key in instance]
    if "if" in schema:
        taken = ("if", "then") if holds(schema["if"]) else ("else",)
        branches += [schema.get(key) for key in taken]
    for branch in branches:
        keys |= _evaluated(validator, instance, branch)
    for key in ("$ref", "$dynamicRef", "$recursiveRef"):
        if key in schema:
            target = validator._resolver.lookup(schema[key])
            inner = validator.evolve(schema=target.contents, _resolver=target.resolver)
            keys |= _evaluated(inner, instance, target.contents)
    return keys


OVERRIDES: dict[str, Keyword] = {
    "additionalProperties": additional_properties,
    "enum": enum,
    "multipleOf": multiple_of,
    "pattern": pattern,
    "patternProperties": pattern_properties,
    "required": required,
    "unevaluatedProperties": unevaluated_properties,
    "uniqueItems": unique_items,
}
