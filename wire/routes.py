"""Which API a request speaks, from its path or from its saved body."""

import re

from .api import Api
from .chat import CHAT
from .request import Request

APIS: dict[str, Api] = {api.name: api for api in (CHAT,)}

_SIDE_ROUTES = (
    ("websocket", ("WEBSOCKET",), r""),
    ("batches", ("POST",), r"/batches$|:batchGenerateContent$"),
    ("batches", ("GET",), r"/batches/[^/]+/results$"),
    ("stored-responses", ("GET",), r"/responses/[^/]+$"),
    ("assistants", ("POST",), r"/threads(/[^/]+)?/runs(/[^/]+/submit_tool_outputs)?$"),
    ("realtime", ("POST",), r"/realtime(/|$)"),
    ("bedrock", ("POST",), r"/model/.+/(invoke|converse)[\w-]*$"),
    ("vertex", ("POST",), r":(rawPredict|streamRawPredict)$"),
    ("gemini", ("POST",), r":(generateContent|streamGenerateContent)$"),
    ("ollama", ("POST",), r"/api/chat$"),
    ("responses", ("POST",), r"/responses$"),
    ("messages", ("POST",), r"/v1/messages$"),
)


def api_for(method: str, path: str) -> Api | None:
    """The API whose decisions travel on this route. Hosts differ in the path's start."""
    if method != "POST":
        return None
    ending = path.rstrip("/")
    return next((api for api in APIS.values() if ending.endswith(api.path)), None)


def read_request(body: object) -> Request:
    """The view of a saved body, whose route is not known. Raises `WireError`."""
    return CHAT.request(body)


def family_of(path: str, *, anthropic: bool) -> str:
    """Whose upstream serves a route that makes no decision, so that keys go to their owner."""
    if anthropic:
        return "messages"
    return "responses" if re.search(r"/(responses|conversations)(/|$)", path) else "chat"


def side_route(method: str, path: str) -> str:
    """The name of a route on which calls travel where we can't read them, else an empty string."""
    for name, methods, pattern in _SIDE_ROUTES:
        if method in methods and re.search(pattern, path.rstrip("/")):
            return name
    return ""
