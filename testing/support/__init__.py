"""The demo's cast: a shop, a support agent on the `openai` SDK, and scripted customers."""

from .agent import SupportAgent
from .customers import Customer, customers
from .shop import TOOLS, Shop

__all__ = ["TOOLS", "Customer", "Shop", "SupportAgent", "customers"]
