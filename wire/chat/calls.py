"""The calls in a Chat message: `tool_calls`, of functions or free text, and `function_call`."""

from collections.abc import Sequence

from ..jsonio import Obj, arguments_text, as_list, as_obj, as_text
from ..view import Call

CALL_KEYS = ("tool_calls", "function_call")


def has_call(message: Obj) -> bool:
    """Whether a message or delta holds any part of a call, readable or not."""
    return bool(message.get("tool_calls") or message.get("function_call"))


def call_keys(raw: Obj) -> tuple[str, str]:
    """The key that holds a call's name, and the key of its arguments within that."""
    if raw.get("custom") and not raw.get("function"):
        return "custom", "input"
    return "function", "arguments"


def _raw_calls(message: Obj) -> list[Obj]:
    calls = list(map(as_obj, as_list(message.get("tool_calls"))))
    if "function_call" in message and as_obj(message["function_call"]):
        calls.append({"function": message["function_call"]})
    return calls


def _read(raw: Obj) -> Call:
    holder, key = call_keys(raw)
    fields = as_obj(raw.get(holder))
    name, arguments = as_text(fields.get("name")), arguments_text(fields.get(key))
    return Call(as_text(raw.get("id")), name, arguments, holder == "custom")


def read_calls(message: Obj) -> tuple[Call, ...]:
    return tuple(map(_read, _raw_calls(message))) if has_call(message) else ()


def write_call(call: Call) -> Obj:
    holder, key = ("custom", "input") if call.freeform else ("function", "arguments")
    return {"id": call.id, "type": holder, holder: {"name": call.name, key: call.arguments}}


def set_calls(message: Obj, calls: Sequence[Call]) -> Obj:
    """The message with its calls edited. Signatures and other unknown fields stay."""
    edited: list[Obj] = []
    for raw, call in zip(_raw_calls(message), calls, strict=True):
        holder, key = call_keys(raw)
        fields = {**as_obj(raw.get(holder)), "name": call.name, key: call.arguments}
        fresh = {**raw, holder: fields, **({"id": call.id} if call.id else {})}
        edited.append(fresh)
    result = dict(message)
    if as_obj(message.get("function_call")):
        result["function_call"] = edited.pop()["function"]
    if edited:
        result["tool_calls"] = edited
    return result
