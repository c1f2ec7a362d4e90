"""How well disagreement among samples predicts a wrong call, by BFCL's labels and matcher.

python benchmarks/disagreement.py BFCL_FOLDER COUNT MODEL UPSTREAM_URL
"""

import asyncio
import sys
from pathlib import Path

from bfcl_requests import sample
from guard_gain import share

from toolshake.shadow.consensus import vote
from toolshake.suites.bfcl.matcher import match
from toolshake.upstream import Client, Endpoint, Target, UpstreamError
from toolshake.wire import CHAT

SAMPLES = 3


async def main(folder: Path, count: int, name: str, upstream: str) -> None:
    calls: list[tuple[bool, list[bool]]] = []  # whether it was wrong, and stopped at each k
    texts = failures = 0
    async with Client() as client:
        model = client.model(Target.of(Endpoint.parse(upstream), CHAT))
        for case, request in sample(folder, count, name):
            try:
                first = (await model(request)).decision
                if not first.calls:
                    texts += 1
                    continue
                samples = [first, *[(await model(request)).decision for _ in range(SAMPLES - 1)]]
            except UpstreamError:
                failures += 1
                continue
            stopped = [
                vote(samples[:k], request.tools).for_first < k for k in range(2, SAMPLES + 1)
            ]
            calls.append((match(case, first) is not None, stopped))
    print(
        f"{count} cases: {len(calls)} with calls, {texts} text replies, {failures} upstream errors"
    )
    for at, k in enumerate(range(2, SAMPLES + 1)):
        for label, wanted in (("wrong calls caught", True), ("right calls stopped", False)):
            stops = [stopped[at] for wrong, stopped in calls if wrong == wanted]
            share(f"{k} samples, {label}", sum(stops), len(stops))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3], sys.argv[4]))
