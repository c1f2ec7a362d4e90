"""JSON in and out, without losing big integers or lone surrogates."""

import hashlib
import json
from typing import Any, NoReturn, TypeAlias, cast

import msgspec

Obj: TypeAlias = dict[str, Any]

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class WireError(ValueError):
    """Bytes or JSON that are not what the API calls for. The message names the cause."""


def loads(data: bytes | str) -> Any:
    """Parse a body as leniently as the SDKs do."""
    try:
        try:
            return _decode(data)
        except ValueError:
            # msgspec refuses lone surrogates, NaN and a BOM, which real traffic has.
            return json.loads(data)
    except RecursionError:
        raise WireError("JSON nested too deeply") from None
    except ValueError as error:
        raise WireError(f"not JSON: {error}") from None


def loads_strict(text: str) -> Any:
    """Parse JSON that every parser reads alike: no NaN, no infinity and no repeated key."""
    try:
        return _strict(text)
    except RecursionError:
        raise WireError("JSON nested too deeply") from None
    except ValueError as error:
        raise WireError(str(error)) from None


def dumps(value: Any, *, sort_keys: bool = False) -> bytes:
    """Compact UTF-8 JSON."""
    try:
        return _encode_sorted(value) if sort_keys else _encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":"), sort_keys=sort_keys).encode()


def digest(value: Any) -> str:
    """A hash of a JSON value, the same in every process."""
    return hashlib.sha256(dumps(value)).hexdigest()[:32]


def as_obj(value: object) -> Obj:
    """The value if it is an object, else an empty one."""
    return cast(Obj, value) if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    """The value if it is an array, else an empty one."""
    return cast(list[Any], value) if isinstance(value, list) else []


def as_text(value: object) -> str:
    """The value if it is a string, else an empty one."""
    return value if isinstance(value, str) else ""


def as_int(value: object) -> int:
    """The value if it is an integer, else 0."""
    return value if type(value) is int else 0


def omit(source: Obj, *keys: str) -> Obj:
    """A shallow copy without these keys."""
    return {key: value for key, value in source.items() if key not in keys}


def join_fragments(fragments: list[str]) -> str:
    """Join streamed text, mending a surrogate pair that was split between two fragments."""
    text = "".join(fragments)
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def arguments_text(value: object) -> str:
    """A call's arguments as text, also where the server sent them as an object."""
    if isinstance(value, str):
        return value
    # Unlike msgspec, json writes NaN as NaN, so the rules still get to refuse it.
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _finite(text: str) -> float:
    number = float(text)
    if number in (float("inf"), float("-inf")):
        raise ValueError(f"the number {text[:40]} is out of range")
    return number


def _unique(pairs: list[tuple[str, Any]]) -> Obj:
    result: Obj = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"the key {key[:40]!r} appears twice")
        result[key] = value
    return result


_strict = json.JSONDecoder(
    parse_constant=_refuse_constant, parse_float=_finite, object_pairs_hook=_unique
).decode
