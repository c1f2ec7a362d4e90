"""Look-alike tools among the real ones.

They depend on the real tools alone, never on a message or on `tool_choice`, so that the model is
offered the same list on every turn. A forced choice is left as it is, and still names a real tool.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from random import Random

from ...wire import Obj, Request, Tool
from ...wire.jsonio import as_obj
from ..contract import Change, Draw, Perturber, Skip
from ..memo import Memo
from .toolkit.lookalikes import Lookalike, lookalikes

MAX_TOOLS = 128
_MAX_STRICT_TOOLS = 20  # Anthropic's limit
_POOL_SIZE = 400

_pools = Memo[list[Lookalike]](64)


def _apply(request: Request, draw: Draw) -> Change | Skip:
    real = request.tools
    if not real:
        return Skip("no tools")
    if len(real) >= MAX_TOOLS:
        return Skip(f"already at the limit of {MAX_TOOLS} tools")
    toolkit = [(t.name, t.description, t.schema, t.kind, t.movable) for t in real]
    pool = _pools.get(toolkit, lambda: _thin(lookalikes(real)))
    if not pool:
        return Skip("no look-alike fits these tools")
    rng = draw.rng([tool.name for tool in real])
    wanted = min(ceil(draw.strength * max(6, len(real) * 2 / 3)), MAX_TOOLS - len(real))
    chosen = _choose(pool, wanted, rng)
    offered = list(real)
    for lookalike in chosen:
        tool = lookalike.tool
        if len(real) + len(chosen) <= _MAX_STRICT_TOOLS:
            tool = replace(tool, raw=_strictness(real[lookalike.model]))
        offered.insert(rng.randint(0, len(offered)), tool)
    return Change(request.with_tools(offered), distractors=frozenset(c.tool.name for c in chosen))


def _thin(pool: list[Lookalike]) -> list[Lookalike]:
    return pool[:: len(pool) // _POOL_SIZE + 1]


def _choose(pool: Sequence[Lookalike], wanted: int, rng: Random) -> list[Lookalike]:
    """A random few, of both sorts in turn, spread over the real tools, no two with the same job."""
    left: list[Lookalike] = rng.sample(pool, len(pool))
    imitated = Counter[int]()
    chosen: list[Lookalike] = []
    while left and len(chosen) < wanted:
        turn = len(chosen) % 2 == 0
        pick = min(left, key=lambda one: (one.same_subject != turn, imitated[one.model]))
        chosen.append(pick)
        imitated[pick.model] += 1
        left = [lookalike for lookalike in left if lookalike.job != pick.job]
    return chosen


def _strictness(tool: Tool) -> Obj:
    """The `strict` flag of a declaration, wherever its API keeps it, and nothing else of it."""
    raw = tool.raw or {}
    if isinstance(raw.get("strict"), bool):
        return {"strict": raw["strict"]}
    return {key: {"strict": True} for key in raw if as_obj(raw[key]).get("strict") is True}


DISTRACTORS = Perturber(
    "distractors", "tools", "Adds look-alike tools that do none of the real tools' jobs.", _apply
)
