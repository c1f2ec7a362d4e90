"""The stand-in as a model server, on every API that `wire` knows."""

from collections.abc import AsyncIterator
from uuid import uuid4

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from ...wire import CHAT, Obj, Usage, WireError, api_for
from ...wire.jsonio import dumps, loads
from .model import StandIn

# Replies carry this name whichever model was asked for, so that reports can label its figures.
MODEL = "toolshake-stand-in"

_CHARACTERS_PER_TOKEN = 4


def create_app(model: StandIn | None = None) -> Starlette:
    """An ASGI app that answers as `model`. It takes any key."""
    stand_in = model or StandIn()

    async def answer(http: HttpRequest) -> Response:
        path = http.url.path
        if http.method == "GET" and path.rstrip("/").endswith("/models"):
            entry = {"id": MODEL, "object": "model", "created": 0, "owned_by": "toolshake"}
            return _json({"object": "list", "data": [entry]})
        api = api_for(http.method, path)
        if api is None:
            problem = f"the stand-in has no route {http.method} {path}"
            return _json(CHAT.error(404, problem, "unknown_route"), 404)
        try:
            request = api.request(loads(await http.body()))
        except (WireError, ClientDisconnect) as error:
            return _json(api.error(400, str(error), "invalid_request"), 400)
        decision = stand_in.decide(request)
        said = decision.text + "".join(call.name + call.arguments for call in decision.calls)
        usage = Usage(_tokens(await http.body()), _tokens(said))
        body = api.compose(decision, model=MODEL, id=f"standin-{uuid4().hex}", usage=usage)
        if request.stream:
            events = _one_by_one(api.events(body, request))
            return StreamingResponse(events, media_type="text/event-stream")
        return _json(body)

    return Starlette(routes=[Route("/{path:path}", answer, methods=["GET", "POST"])])


def _tokens(text: str | bytes) -> int:
    return len(text) // _CHARACTERS_PER_TOKEN + 1


def _json(body: Obj, status: int = 200) -> Response:
    return Response(dumps(body), status, media_type="application/json")


async def _one_by_one(events: list[bytes]) -> AsyncIterator[bytes]:
    for event in events:
        yield event
