"""A provider that asks the agent to slow down."""

from ...wire import Request
from ..contract import Change, Draw, Perturber
from ..shaken import Fault

_FULL_STRENGTH_S = 2.0


def _apply(request: Request, draw: Draw) -> Change:
    wait_s = _FULL_STRENGTH_S * draw.strength * draw.rng().uniform(0.2, 1.0)
    return Change(request, fault=Fault(status=429, retry_after_s=round(wait_s, 3)))


RATE_LIMIT = Perturber("rate-limit", "transport", "Answers 429, with a time to wait.", _apply)
