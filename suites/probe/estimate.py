"""What a probe will send, found without asking the model or the writer."""

from collections.abc import Sequence

from ...perturbers.catalogue import find
from ...perturbers.profiles import ChaosSettings
from ...shadow.experiment import Experiment
from ..contrast import LOOKS
from ..cost import Cost
from .inputs import Inputs

# Beyond this many requests, evenly spaced ones are perturbed and the sum is scaled up.
_PLANNED = 500


async def estimate(
    inputs: Inputs,
    names: Sequence[str],
    chaos: ChaosSettings,
    *,
    seed: int,
    repeats: int,
    candidate: bool,
) -> Cost:
    """A perturber that needs a writer or the reference is taken to fit every request."""
    options = chaos.resolve(names)
    known = [p.name for p in find(list(options)) if p.expects == "same" and not p.needs_writer]
    assumed = len(options) - len(known) + candidate
    settings = chaos.model_copy(update={"perturbers": options})
    experiment = Experiment(known, seed=seed, chaos=settings)
    planned = inputs.items[:: len(inputs.items) // _PLANNED + 1]
    cost = Cost()
    for item in planned:
        plan = await experiment.plan(item.request, item.request.opening)
        cost += sum((Cost.of(q.shaken.request) for q in plan.questions), Cost()) * repeats
        cost += Cost.of(item.request) * (1 + assumed * repeats)
    cost *= len(inputs.items) / max(len(planned), 1)
    for case in inputs.cases:
        requests = filter(None, (case.request, case.perturbed))
        cost += sum(map(Cost.of, requests), Cost()) * LOOKS[1]
    return cost
