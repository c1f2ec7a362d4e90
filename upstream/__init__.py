"""The HTTP client for models: routing, timeouts and credentials."""

from .client import Client, Response
from .endpoint import Endpoint, is_loopback
from .errors import Model, UpstreamError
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
