"""Assembling a Chat Completions stream, whichever way the server cut its calls up.

Servers omit, reuse or offset `index`, repeat ids and names, split names and send `finish_reason`
early. So a new id starts a call; otherwise a delta follows its `index`, or else the last call.
"""

from typing import Any

from ..api import Assembler, error_message
from ..content import texts_of
from ..jsonio import (
    Obj,
    WireError,
    arguments_text,
    as_int,
    as_list,
    as_obj,
    as_text,
    join_fragments,
    loads,
    omit,
)
from ..view import Reply
from .calls import CALL_KEYS, call_keys, has_call
from .reply import read_reply


class _PartialCall:
    def __init__(self) -> None:
        self.id = ""
        self.name = ""
        self.keys = ("function", "arguments")
        self.fragments: list[str] = []
        self.extra: Obj = {}
        self.inner_extra: Obj = {}

    def add(self, delta: Obj) -> None:
        if delta.get("custom"):
            self.keys = call_keys(delta)
        holder, key = self.keys
        fields = as_obj(delta.get(holder))
        self.id = self.id or as_text(delta.get("id"))
        if (name := as_text(fields.get("name"))) != self.name:
            self.name += name
        if fragment := arguments_text(fields.get(key)):
            self.fragments.append(fragment)
        self.extra |= _present(omit(delta, "index", "id", "type", "function", "custom"))
        self.inner_extra |= _present(omit(fields, "name", key))

    def is_whole(self) -> bool:
        if not self.fragments or not self.fragments[-1].rstrip().endswith("}"):
            return False
        try:
            loads("".join(self.fragments))
        except WireError:
            return False
        return True

    def build(self) -> Obj:
        holder, key = self.keys
        fields = {"name": self.name, key: join_fragments(self.fragments), **self.inner_extra}
        return {"id": self.id, "type": holder, holder: fields, **self.extra}


class _PartialChoice:
    def __init__(self) -> None:
        self.finish_reason: Any = None
        self.texts: dict[str, list[str]] = {}
        self.extra: Obj = {}
        self.calls: list[_PartialCall] = []
        self.by_id: dict[str, _PartialCall] = {}
        self.by_index: dict[int, _PartialCall] = {}
        self.legacy: _PartialCall | None = None
        self._streamed: set[str] = set()

    def news_in(self, choice: Obj) -> Obj:
        """A few servers stream a `message`: in place of deltas, or to repeat what those said."""
        delta, message = as_obj(choice.get("delta")), as_obj(choice.get("message"))
        self._streamed.update(key for key, value in delta.items() if value)
        return {**delta, **omit(message, *self._streamed)} if message else delta

    def add(self, delta: Obj) -> None:
        for key, value in delta.items():
            if value is None or key == "role":
                continue
            if key == "tool_calls":
                for piece in map(as_obj, as_list(value)):
                    self._add_call(piece)
            elif key == "function_call":
                if as_obj(value):
                    self.legacy = self.legacy or _PartialCall()
                    self.legacy.add({"function": value})
            elif key == "content" or isinstance(value, str):
                self.texts.setdefault(key, []).extend(texts_of(value))
            elif items := as_list(value):
                self.extra[key] = as_list(self.extra.get(key))
                self.extra[key].extend(items)
            else:
                self.extra.setdefault(key, value)

    def _add_call(self, delta: Obj) -> None:
        holder, key = call_keys(delta)
        fields = as_obj(delta.get(holder))
        call_id, name = as_text(delta.get("id")), as_text(fields.get("name"))
        fragment = arguments_text(fields.get(key))
        index = delta.get("index") if type(delta.get("index")) is int else None
        call = self._continued(call_id, index, name, fragment)
        if call is None:
            if not (call_id or name or fragment):
                return
            call = _PartialCall()
            self.calls.append(call)
        call.add(delta)
        self.by_id[call.id] = call
        if index is not None:
            self.by_index[index] = call

    def _continued(
        self, call_id: str, index: int | None, name: str, fragment: str
    ) -> _PartialCall | None:
        """The call that a delta belongs to, or `None` if it starts one."""
        last = self.calls[-1] if self.calls else None
        current = last if index is None else self.by_index.get(index)
        if call_id and call_id in self.by_id:
            known = current if current and current.id == call_id else self.by_id[call_id]
            # One id for all parallel calls: a new index that comes with a name starts another.
            return None if current is None and name and known.is_whole() else known
        if current is None:
            return last if not call_id and not name else None
        if call_id and current.id:
            # A fresh id on every delta: bare arguments still continue an open call.
            return current if fragment and not name and not current.is_whole() else None
        opens = name != current.name or fragment.lstrip().startswith("{")
        return None if name and opens and current.is_whole() else current

    def build(self, index: int) -> Obj:
        message: Obj = {"role": "assistant", "content": None, **self.extra}
        message |= {key: join_fragments(parts) for key, parts in self.texts.items()}
        if self.calls:
            message["tool_calls"] = [call.build() for call in self.calls]
        if self.legacy:
            message["function_call"] = self.legacy.build()["function"]
        return {"index": index, "message": message, "finish_reason": self.finish_reason}


class ChatAssembler(Assembler):
    """After `feed`, each choice of the payload has all that is new in its `delta`."""

    def __init__(self) -> None:
        super().__init__()
        self._head: Obj = {}
        self._choices: dict[int, _PartialChoice] = {}
        self._done = False

    def _is_end(self, data: bytes) -> bool:
        is_end = super()._is_end(data)
        self._done |= is_end
        return is_end

    def _add(self, payload: Obj) -> None:
        if not self._head.get("id"):
            self._head |= {key: payload.get(key) for key in ("id", "created", "model")}
        if payload.get("usage"):
            self._head["usage"] = payload["usage"]
        self.stray = _has_stray_call(payload)
        if self.stray:
            self.unread = "a call came in an event of an unknown shape"
        for choice in map(as_obj, as_list(payload.get("choices"))):
            index = as_int(choice.get("index"))
            partial = self._choices.get(index) or self._choices.setdefault(index, _PartialChoice())
            delta = choice["delta"] = partial.news_in(choice)
            if not isinstance(delta.get("tool_calls") or [], list):
                self.unread = "a delta's tool_calls is not a list"
            partial.add(delta)
            partial.finish_reason = choice.get("finish_reason") or partial.finish_reason
            self.error = self.error or error_message(choice)

    def _build(self) -> Reply:
        choices = [partial.build(index) for index, partial in sorted(self._choices.items())]
        body = {**self._head, "object": "chat.completion", "choices": choices}
        return read_reply(body, ended=self._done or all(c["finish_reason"] for c in choices))


def _has_stray_call(payload: Obj) -> bool:
    """Whether a chunk holds a call anywhere but in a choice's delta or message."""
    choices = payload.get("choices")
    pending: list[object] = [payload]
    if as_list(choices):
        pending = [omit(payload, "choices", "usage", "error")]
        for choice in as_list(choices):
            own = [key for key in ("delta", "message") if as_obj(as_obj(choice).get(key))]
            pending.append(omit(choice, *own) if own else choice)
    while pending:
        value = pending.pop()
        fields = as_obj(value)
        if has_call(fields) and any(isinstance(fields.get(key), list | dict) for key in CALL_KEYS):
            return True
        pending += [v for v in (*fields.values(), *as_list(value)) if isinstance(v, list | dict)]
    return False


def _present(fields: Obj) -> Obj:
    return {key: value for key, value in fields.items() if value is not None}
