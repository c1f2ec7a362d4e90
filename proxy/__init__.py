"""The ASGI app that sits between an agent and its model."""

from .app import Proxy
from .settings import Settings

__all__ = ["Proxy", "Settings"]
