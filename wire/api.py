"""What each API supplies: reading, editing and writing its requests, replies and errors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from .jsonio import Obj, WireError, as_obj, as_text, loads
from .request import Request
from .sse import Event, Parser
from .view import Call, Decision, Message, Reply, Tool, Usage

if TYPE_CHECKING:
    from .gate import Gate


def is_stream(start: bytes) -> bool:
    """Whether a reply that begins so is SSE. Servers mislabel both forms, so we look."""
    return not start[:256].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[", b"<"))


def error_message(body: Obj) -> str:
    """The text of an error in a body or event, or an empty string if it holds none."""
    error = body.get("error")
    if not error and "error" not in (body.get("object"), body.get("type")):
        return ""
    said = as_obj(error).get("message") or error or body.get("message")
    return as_text(said) or "the upstream reported an error"


class Assembler(ABC):
    """Builds the unstreamed form of a reply from its events."""

    def __init__(self) -> None:
        self.error = ""
        self.unread = ""
        self.started = False
        self.stray = False  # the latest event fits nowhere, so it must not be passed on

    def feed(self, event: Event) -> Obj | None:
        """Take one event and return its JSON payload, if it has one."""
        if not event.data or self._is_end(event.data):
            return None
        try:
            payload = as_obj(loads(event.data))
        except WireError:
            self.unread = "an event of the stream is not JSON"
            return None
        self.started = True
        self.error = self.error or error_message(payload)
        self._add(payload)
        return payload

    def reply(self) -> Reply:
        """The reply so far."""
        reply = self._build()
        unread = self.unread or reply.unread
        if not self.started:
            unread = "the reply is neither JSON nor a stream of JSON events"
        return replace(reply, error=self.error or reply.error, unread=unread)

    def _is_end(self, data: bytes) -> bool:
        return data.startswith(b"[DONE]")

    @abstractmethod
    def _add(self, payload: Obj) -> None: ...

    @abstractmethod
    def _build(self) -> Reply: ...


class Api(ABC):
    name: ClassVar[str]
    path: ClassVar[str]  # after the base URL's /v1
    request_type: ClassVar[type[Request]]

    def request(self, body: object) -> Request:
        """The view of a parsed body. Raises `WireError` if it is no request of this API."""
        fields = as_obj(body)
        key = self.request_type.history_key
        if not isinstance(fields.get(key), list):
            raise WireError(f"the request has no list of {key}")
        return self.request_type(self, fields)

    def new_request(
        self, model: str, messages: Sequence[Message], tools: Sequence[Tool] = (), **fields: Any
    ) -> Request:
        """A request written from the view."""
        system_key = self.request_type.system_key
        if system_key and messages and messages[0].role == "system":
            fields, messages = {system_key: messages[0].text, **fields}, messages[1:]
        empty = self.request({"model": model, self.request_type.history_key: [], **fields})
        request = empty.with_inserted({len(empty.messages): messages})
        fresh = [replace(tool, raw=None) for tool in tools]
        return request.with_tools(fresh) if fresh else request

    def read(self, data: bytes) -> Reply:
        """A whole reply, streamed or not. What can't be understood is named in `unread`."""
        if not is_stream(data):
            try:
                return self.reply(as_obj(loads(data)))
            except WireError as error:
                return Reply((), unread=f"the reply is {error}".partition(":")[0])
        parser, assembler = Parser(), self.assembler()
        for event in parser.feed(data) + parser.close():
            assembler.feed(event)
        return assembler.reply()

    def error(self, status: int, message: str, code: str) -> Obj:
        """An error body in this API's shape."""
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    @abstractmethod
    def reply(self, body: Obj) -> Reply:
        """The view of an unstreamed reply."""

    @abstractmethod
    def assembler(self) -> Assembler: ...

    @abstractmethod
    def stream_gate(self, request: Request) -> "Gate": ...

    @abstractmethod
    def with_calls(self, body: Obj, calls: Sequence[Call]) -> Obj:
        """A reply body with its calls edited, one given for each that it has."""

    @abstractmethod
    def with_refusal(self, body: Obj, text: str) -> Obj:
        """A reply body with no calls, which ends on this text."""

    @abstractmethod
    def compose(self, decision: Decision, *, model: str, id: str, usage: Usage) -> Obj:
        """An unstreamed reply body written from the view."""

    @abstractmethod
    def events(self, body: Obj, request: Request, *, piece: int = 16) -> list[bytes]:
        """A reply body as the stream that answers `request`, `piece` characters a delta."""


def pieces(text: str, size: int) -> list[str]:
    """The text cut every `size` characters, or in one piece for a size of 0."""
    size = size or len(text) or 1
    return [text[at : at + size] for at in range(0, len(text), size)]
