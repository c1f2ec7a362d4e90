"""How well each tool fits what was said: word overlap, weighted by how rare each word is."""

import math
from collections import Counter
from collections.abc import Sequence

from ...wire import Tool
from ...wire.jsonio import as_list, as_obj, as_text
from .words import recognise, words

_NAME, _DESCRIPTION, _PARAMETER = 2.0, 1.0, 0.4


def _profile(tool: Tool) -> dict[str, float]:
    profile: dict[str, float] = {}
    for name, schema in as_obj(as_obj(tool.schema).get("properties")).items():
        options = map(as_text, as_list(as_obj(schema).get("enum")))
        profile |= dict.fromkeys(words(" ".join([name, *options])), _PARAMETER)
    profile |= dict.fromkeys(words(tool.description), _DESCRIPTION)
    return profile | dict.fromkeys(words(tool.name), _NAME)


def similarity(tools: Sequence[Tool], said: Sequence[tuple[str, float]]) -> list[float]:
    """For each tool, the share of its profile that these weighted texts touch, from 0 to 1."""
    profiles = [_profile(tool) for tool in tools]
    users = Counter(word for profile in profiles for word in profile)
    heard: dict[str, float] = {}
    for text, weight in said:
        for word in dict.fromkeys(words(text)):
            known, sureness = recognise(word, users)
            heard[known] = max(heard.get(known, 0.0), weight * sureness)
    scores: list[float] = []
    for profile in profiles:
        weights = {word: weight / math.sqrt(users[word]) for word, weight in profile.items()}
        overlap = sum(weight * heard.get(word, 0.0) for word, weight in weights.items())
        # The root keeps a long description from being a handicap, and a short one a free win.
        scores.append(overlap / (overlap + math.sqrt(sum(weights.values()) + 4)))
    return scores
