"""Which API a request speaks, from its path or from its saved body."""

from .api import Api
from .chat import CHAT
from .request import Request

APIS: dict[str, Api] = {api.name: api for api in (CHAT,)}


def api_for(method: str, path: str) -> Api | None:
    """The API whose decisions travel on this route. Hosts differ in the path's start."""
    if method != "POST":
        return None
    ending = path.rstrip("/")
    return next((api for api in APIS.values() if ending.endswith(api.path)), None)


def read_request(body: object) -> Request:
    """The view of a saved body, whose route is not known. Raises `WireError`."""
    return CHAT.request(body)
