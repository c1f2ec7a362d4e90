"""Usage: python -m benchmarks.speed [PART ...]. Exits with 1 if a target is missed."""

import argparse
import platform
import sys
import tempfile
from pathlib import Path

import psutil
import uvloop

from . import big_log, compare, endurance, scaling, servers
from .peers import PEERS
from .results import Results

PARTS = ("peers", "scaling", "log", "streams", "soak")


async def _measure(part: str, folder: Path, quick: bool, peers: list[str]) -> Results:
    if part == "log":
        return big_log.measure(folder, quick=quick)
    with servers.upstream(folder) as model:
        if part == "peers":
            return await compare.measure(model, folder, quick=quick, peers=peers)
        run = {"scaling": scaling.measure, "streams": endurance.slow_streams}
        return await run.get(part, endurance.soak)(model, folder, quick=quick)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--quick", action="store_true", help="only to see that it runs")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"{unknown[0]!r} is none of {', '.join(PARTS)}")
    endurance.allow_many_sockets()
    machine = f"{psutil.cpu_count()} cores, {platform.system()} {platform.machine()}"
    print(f"Python {platform.python_version()}, {machine}\n")
    missed: list[str] = []
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="toolshake-bench-") as folder:
            results = uvloop.run(_measure(part, Path(folder), options.quick, options.peers))
        print(f"## {part}\n\n{results.markdown()}", flush=True)
        missed += [target.what for target in results.targets if not target.met]
    print(f"Missed: {'; '.join(missed)}" if missed else "Every target was met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
