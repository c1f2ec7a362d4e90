"""The providers' own errors for rate limits and outages: their types, codes and headers."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import ceil

from .api import Api
from .jsonio import Obj

_MESSAGES = {429: "Rate limit reached for requests.", 500: "The server failed on this request."}


@dataclass(frozen=True, slots=True)
class Provider:
    overloaded_status: int
    rate_limit_type: str
    rate_limit_headers: Callable[[float], dict[str, str]]


def _openai_limits(wait_s: float) -> dict[str, str]:
    wait_ms = round(wait_s * 1000)
    return {
        "retry-after-ms": str(wait_ms),
        "x-ratelimit-remaining-requests": "0",
        "x-ratelimit-reset-requests": f"{wait_ms}ms",
    }


def _anthropic_limits(wait_s: float) -> dict[str, str]:
    reset = datetime.now(UTC) + timedelta(seconds=ceil(wait_s))
    return {
        "anthropic-ratelimit-requests-remaining": "0",
        "anthropic-ratelimit-requests-reset": f"{reset:%Y-%m-%dT%H:%M:%SZ}",
    }


_OPENAI = Provider(503, "requests", _openai_limits)
_ANTHROPIC = Provider(529, "rate_limit_error", _anthropic_limits)


def provider_of(api: Api) -> Provider:
    return _ANTHROPIC if api.name == "messages" else _OPENAI


def provider_error(api: Api, status: int, wait_s: float | None) -> tuple[Obj, dict[str, str]]:
    """The body and headers with which this API's provider would answer."""
    message = _MESSAGES.get(status, "The server is overloaded.")
    code = "rate_limit_exceeded" if status == 429 else "server_error"
    body, provider = api.error(status, f"{message} Please try again.", code), provider_of(api)
    headers = {} if wait_s is None else {"retry-after": str(ceil(wait_s))}
    if status == 429:
        body["error"]["type"] = provider.rate_limit_type
        headers |= provider.rate_limit_headers(wait_s or 0)
    return body, headers
