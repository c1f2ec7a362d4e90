"""The guard: rules that judge a model's tool calls."""

from .builtin import BUILTIN
from .files import InputError
from .guard import Guard
from .rule import Conversation, Rule, Unchecked
from .rulebook import Rulebook
from .settings import GuardSettings
from .verdict import Finding, Verdict

__all__ = [
    "BUILTIN",
    "Conversation",
    "Finding",
    "Guard",
    "GuardSettings",
    "InputError",
    "Rule",
    "Rulebook",
    "Unchecked",
    "Verdict",
]
