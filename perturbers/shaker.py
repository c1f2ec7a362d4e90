"""The runner: it seeds each perturber, applies them in turn and contains their failures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from inspect import isawaitable
from typing import Any

import structlog

from ..wire import Request
from ..wire.jsonio import digest
from .catalogue import find
from .contract import DEFAULT_STRENGTH, Change, Draw, Perturber, Skip
from .shaken import Expect, Shaken

log = structlog.get_logger()


class Shaker:
    """Applies the named perturbers, in the catalogue's order however they were listed.

    `options` maps a name to that perturber's settings, where `strength` overrides the common one.
    A bad name or setting raises `ValueError` here; `shake` raises for no perturber.
    """

    def __init__(
        self,
        names: Sequence[str],
        seed: int = 0,
        *,
        strength: float = DEFAULT_STRENGTH,
        options: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        self.perturbers = find(names)
        self.names = tuple(perturber.name for perturber in self.perturbers)
        self.seed = seed
        options = options or {}
        for name in options:
            if name not in self.names:
                raise ValueError(f"options are given for {name!r}, which is not in use")
        self._settings = [
            _settings(perturber, {"strength": strength, **options.get(perturber.name, {})})
            for perturber in self.perturbers
        ]

    async def shake(self, request: Request, conversation: str) -> Shaken:
        shaken = Shaken(request)
        for perturber, settings in zip(self.perturbers, self._settings, strict=True):
            name = perturber.name
            draw = replace(settings, key=digest([self.seed, conversation, name]))
            try:
                outcome = await _apply(perturber, shaken.request, draw)
                if isinstance(outcome, Change):
                    shaken = _after(shaken, name, outcome)
                    continue
            except Exception as error:
                log.warning("perturber crashed", perturber=name, error=repr(error)[:200])
                outcome = Skip(f"crashed with {type(error).__name__}")
            shaken = replace(shaken, skipped={**shaken.skipped, name: outcome.reason})
        return shaken


def _settings(perturber: Perturber, given: dict[str, Any]) -> Draw:
    strength = given.pop("strength")
    if type(strength) not in (int, float) or not 0 < strength <= 1:
        raise ValueError(f"strength must be above 0 and at most 1, not {strength!r}")
    for key in given:
        if key not in perturber.options:
            accepted = ", ".join(("strength", *perturber.options))
            raise ValueError(f"{perturber.name} has no option {key!r}: it takes {accepted}")
    return Draw("", strength, given)


async def _apply(perturber: Perturber, request: Request, draw: Draw) -> Change | Skip:
    result = perturber.apply(request, draw)
    outcome = await result if isawaitable(result) else result
    if outcome is None:
        return Skip("does not fit this request")
    if not isinstance(outcome, Skip) and outcome.request.body == request.body:
        return Skip("changed nothing")
    return outcome


def _after(before: Shaken, name: str, change: Change) -> Shaken:
    """Add one change. Names are traced through it, since it may rename what came before."""
    now_called = {old: new for new, old in change.renamed.items()}
    renamed = {new: old for new, old in change.renamed.items() if old not in before.distractors}
    renamed |= {now_called.get(seen, seen): real for seen, real in before.renamed.items()}
    return Shaken(
        change.request,
        (*before.applied, name),
        _both(before.expect, change.expect),
        change.distractors | {now_called.get(tool, tool) for tool in before.distractors},
        renamed,
        before.skipped,
    )


def _both(first: Expect, second: Expect) -> Expect:
    if first in ("same", second):
        return second
    return first if second == "same" else None
