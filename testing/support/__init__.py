"""The demo's cast: a shop, a support agent on the `openai` SDK, and scripted customers."""

from .agent import SupportAgent
from .customers import Customer, customers
from .play import NoAnswerError, play
from .shop import TOOLS, Shop

__all__ = ["TOOLS", "Customer", "NoAnswerError", "Shop", "SupportAgent", "customers", "play"]
