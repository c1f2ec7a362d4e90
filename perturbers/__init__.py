"""Seeded, sticky changes to a request: messy users, look-alike tools and failures."""

from .catalogue import BUILT_IN, known_names
from .contract import Change, Draw, Perturber, Skip
from .shaken import Expect, Shaken
from .shaker import Shaker

__all__ = [
    "BUILT_IN",
    "Change",
    "Draw",
    "Expect",
    "Perturber",
    "Shaken",
    "Shaker",
    "Skip",
    "known_names",
]
