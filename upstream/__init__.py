"""The HTTP client for models: routing, timeouts and credentials."""

from .client import Client
from .endpoint import Endpoint, is_loopback
from .errors import Model, UpstreamError
from .response import Response
from .routing import Router
from .target import Target

__all__ = [
    "Client",
    "Endpoint",
    "Model",
    "Response",
    "Router",
    "Target",
    "UpstreamError",
    "is_loopback",
]
