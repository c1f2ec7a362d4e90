"""The same tools in another order."""

from ...wire import Request
from ..contract import Change, Draw, Perturber, Skip


def _apply(request: Request, draw: Draw) -> Change | Skip:
    tools = request.tools
    slots = [at for at, tool in enumerate(tools) if tool.movable and draw.may_touch(tool.name)]
    if len(slots) < 2:
        return Skip("fewer than two tools")
    rng = draw.rng([tool.name for tool in tools])
    order = list(slots)
    # Models favour the first tool, so that one always moves.
    while order[0] == slots[0]:
        rng.shuffle(order)
    source = dict(zip(slots, order, strict=True))
    return Change(request.with_tools([tools[source.get(at, at)] for at in range(len(tools))]))


SHUFFLE = Perturber("shuffle", "tools", "Offers the tools in another order.", _apply)
