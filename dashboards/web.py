"""The dashboard's routes, relative to wherever it is mounted. Access control is the host's job."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from ..store.database import Database, StoreError
from .page import CONTENT_POLICY, render_page
from .summary import summarize

PAGE_SAMPLES = 10_000

_HEADERS = {
    "content-security-policy": f"{CONTENT_POLICY}; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


def create_app(database: Database) -> Starlette:
    # Starlette runs plain functions in a worker thread, which keeps queries off the event loop.
    def overview(request: Request) -> Response:
        page = render_page(
            summarize(database, sample_limit=PAGE_SAMPLES),
            root=request.scope.get("root_path", "").rstrip("/"),
            origin=f"{request.url.scheme}://{request.url.netloc}",
        )
        return HTMLResponse(page, headers=_HEADERS)

    def report(_request: Request) -> Response:
        return JSONResponse(summarize(database).to_json(), headers=_HEADERS)

    return Starlette(
        routes=[Route("/", overview), Route("/api/report", report)],
        exception_handlers={StoreError: _unavailable},
    )


def _unavailable(_request: Request, error: Exception) -> Response:
    return JSONResponse({"error": {"message": str(error)}}, 503, _HEADERS)
