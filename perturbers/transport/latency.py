"""A slow provider."""

from collections.abc import Mapping
from typing import Any

from ...wire import Request
from ..contract import Change, Draw, Perturber
from ..shaken import Fault

_FULL_STRENGTH_S = 4.0
_MAX_DELAY_MS = 3_600_000


def _load(options: Mapping[str, Any]) -> Mapping[str, Any]:
    delay = options.get("delay_ms", 0)
    if type(delay) not in (int, float) or not 0 <= delay <= _MAX_DELAY_MS:
        raise ValueError(f"latency: delay_ms must be from 0 to {_MAX_DELAY_MS}, not {delay!r}")
    return options


def _apply(request: Request, draw: Draw) -> Change:
    drawn_s = _FULL_STRENGTH_S * draw.strength * draw.rng().uniform(0.5, 1.5)
    delay_s = draw.options["delay_ms"] / 1000 if "delay_ms" in draw.options else drawn_s
    return Change(request, fault=Fault(delay_s=round(delay_s, 3)))


LATENCY = Perturber(
    "latency", "transport", "Delays the request.", _apply, options=("delay_ms",), load=_load
)
