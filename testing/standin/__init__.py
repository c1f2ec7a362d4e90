"""A stand-in for a model: it reads any request, needs no weights and answers in a millisecond."""

from .app import MODEL, create_app
from .model import StandIn

__all__ = ["MODEL", "StandIn", "create_app"]
