"""Hashes of where a conversation stands, which don't depend on how an SDK echoes a reply.

System prompts, call ids, white space in replies, the way that a reply is split into messages and
the way that arguments are written are all left out.
"""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import msgspec

from ..wire import Call, Decision, Message, Request
from ..wire.jsonio import check_values, dumps


class Marks(NamedTuple):
    """`continues` is the `state` or response id of the exchange before, and empty at the start.

    `asked` marks the request itself. `state` marks it with its reply, and is empty if none came.
    """

    continues: str
    asked: str
    state: str


# The proxy and then the recorder ask about the same exchange.
_recent: WeakKeyDictionary[Request, tuple[Decision | None, Marks]] = WeakKeyDictionary()


def marks_of(request: Request, delivered: Decision | None) -> Marks:
    known = _recent.get(request)
    if known is None or known[0] is not delivered:
        known = _recent[request] = (delivered, _compute(request, delivered))
    return known[1]


def _compute(request: Request, delivered: Decision | None) -> Marks:
    parts = [_bytes(request.previous_id)]
    replied = 0
    reply: list[Message] = []
    for message in request.messages:
        if message.role == "assistant":
            reply.append(message)
        elif message.role in ("user", "tool"):
            if reply:
                parts.append(reply_mark(reply))
                replied, reply = len(parts), []
            parts.append(b"\xff" + _bytes(message.text))
    running = hashlib.sha256(b"".join(parts[:replied]))
    continues = running.hexdigest()[:32] if replied else ""
    running.update(b"".join(parts[replied:]))
    after = running.copy()
    if reply:
        running.update(reply_mark(reply))
        continues = running.hexdigest()[:32]
    state = ""
    if delivered is not None:
        after.update(reply_mark([*reply, delivered.as_message()]))
        state = after.hexdigest()[:32]
    return Marks(request.previous_id or continues, running.hexdigest()[:32], state)


def reply_mark(messages: Iterable[Message]) -> bytes:
    # The separators are bytes that UTF-8 never uses.
    text, calls = "", b""
    for message in messages:
        text += message.text
        for call in message.calls:
            calls += b"\xfd" + _bytes(call.name) + _arguments(call)
    return b"\xfe" + (_bytes(text).translate(None, b" \t\r\n") if text else b"") + calls


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


_decode = msgspec.json.Decoder(float_hook=_number).decode


def _arguments(call: Call) -> bytes:
    text = call.arguments
    return _recently_normal(text) if len(text) <= _REMEMBERED_CHARS else _normal(text)


def _normal(arguments: str) -> bytes:
    try:
        check_values(arguments)
        return dumps(_decode(arguments.strip() or "{}"), sort_keys=True)
    except (ValueError, RecursionError):
        return _bytes(arguments)


# Every turn brings the earlier calls again.
_REMEMBERED_CHARS = 1000
_recently_normal = lru_cache(2048)(_normal)


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
