"""A quick yes for good arguments under everyday keywords, which spares them the validator.

It never says no: whatever it can't vouch for goes to jsonschema, which also finds the reasons.
"""

from typing import Any

_KINDS: dict[type, tuple[str, ...]] = {
    str: ("string",),
    int: ("integer", "number"),
    float: ("number",),
    bool: ("boolean",),
    type(None): ("null",),
    list: ("array",),
    dict: ("object",),
}
_NOTES = frozenset({"default", "description", "examples", "format", "title"})
_MOST_VALUES = 500


def surely_valid(schema: Any, instance: Any) -> bool:
    """`schema` must be a valid one. Large arguments are left to the validator and its deadline."""
    pending: list[tuple[Any, Any]] = [(schema, instance)]
    for schema, value in pending:
        if len(pending) > _MOST_VALUES or not isinstance(schema, dict):
            return False
        fields: dict[str, Any] = schema  # pyright: ignore[reportUnknownVariableType]
        kind: type = type(value)  # pyright: ignore[reportUnknownVariableType]
        for keyword, wanted in fields.items():
            if keyword in _NOTES:
                continue
            if keyword == "type":
                named: Any = wanted if type(wanted) is list else (wanted,)  # pyright: ignore[reportUnknownVariableType]
                if not any(map(named.__contains__, _KINDS.get(kind, ()))):
                    return False
            elif keyword == "properties" and kind is dict:
                pending += [(wanted[key], item) for key, item in value.items() if key in wanted]
            elif keyword == "items" and kind is list and len(value) <= _MOST_VALUES:
                pending += [(wanted, item) for item in value]
            elif not (
                (keyword == "required" and kind is dict and all(map(value.__contains__, wanted)))
                or (keyword == "enum" and kind is str and value in wanted)
                or (
                    keyword == "additionalProperties"
                    and kind is dict
                    and value.keys() <= fields.get("properties", {}).keys()
                )
            ):
                return False
    return True
