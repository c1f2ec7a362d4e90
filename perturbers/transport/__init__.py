"""Faults between the agent and its model. They test the agent, so shadows never use them."""

from .cut_stream import CUT_STREAM
from .latency import LATENCY
from .rate_limit import RATE_LIMIT
from .server_error import SERVER_ERROR

__all__ = ["CUT_STREAM", "LATENCY", "RATE_LIMIT", "SERVER_ERROR"]
