"""A connection that breaks while the reply streams. No SDK retries this by itself."""

from ...wire import Request
from ..contract import Change, Draw, Perturber, Skip
from ..shaken import Fault


def _apply(request: Request, draw: Draw) -> Change | Skip:
    if not request.stream:
        return Skip("the request is not streamed")
    return Change(request, fault=Fault(cut_at=round(draw.rng().uniform(0.2, 0.6), 2)))


CUT_STREAM = Perturber("cut-stream", "transport", "Breaks the connection in mid-stream.", _apply)
