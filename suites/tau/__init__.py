"""tau-bench: an agent with a policy and tools serves a user that a model plays.

The names here are for a domain's own `tools.py`.
"""

from .common import calculate, think, transfer_to_human_agents
from .state import Db, ToolError, find, readonly

__all__ = [
    "Db",
    "ToolError",
    "calculate",
    "find",
    "readonly",
    "think",
    "transfer_to_human_agents",
]
