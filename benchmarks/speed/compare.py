"""toolshake beside its peers. Every server takes each load in turn, and the order alternates."""

import math
import sys
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from toolshake.wire import CHAT

from . import servers, upstream, workload
from .load import Bodies, LoadError, connect, drive
from .peers import LITELLM, PEERS, PORTKEY
from .results import Results, Target
from .servers import Server, StartError

OBSERVE = "toolshake"
_OURS = {
    OBSERVE: {},
    "toolshake, enforce": {"mode": "enforce"},
    "toolshake, 10% shadowed": {"shadow": 0.1, "shadow_budget": 10**15},
}
_AGENTS = 32
_STEPS = 5
_FEW_CHUNKS, _MANY_CHUNKS = 4, 404
_PLANTED = "airline-confirm-first"

# Each figure's heading, its unit's size and its decimals. Delays are less that of no proxy.
_COLUMNS = {
    "p50": ("Added p50, ms", 1e-3, 2),
    "p99": ("Added p99, ms", 1e-3, 1),
    "rate": ("Requests/s", 1, 0),
    "cpu": ("CPU a request, ms", 1e-3, 2),
    "rss": ("Memory, MiB", 1, 0),
    "first_word": ("Added to first token, ms", 1e-3, 2),
    "chunk": ("CPU a chunk, µs", 1e-6, 0),
    "best_p50": ("Best: added p50, ms", 1e-3, 2),
    "best_rate": ("Best: requests/s", 1, 0),
    "worst_p50": ("Worst: added p50, ms", 1e-3, 2),
    "worst_rate": ("Worst: requests/s", 1, 0),
}
_DELAYS = ("p50", "p99", "first_word", "best_p50", "worst_p50")
_TABLES = {
    "Airline conversations": ("p50", "p99", "rate", "cpu", "rss"),
    "Streams": ("first_word", "chunk"),
    "toolshake's best and worst case": ("best_p50", "best_rate", "worst_p50", "worst_rate"),
}

_Rounds = dict[str, list[float]]


async def measure(model: Server, folder: Path, *, quick: bool, peers: list[str]) -> Results:
    rounds, seconds = (1, 0.2) if quick else (5, 2.0)
    with ExitStack() as stack:
        others: list[Server] = []
        for name in peers:
            try:
                others.append(stack.enter_context(PEERS[name](model, folder)))
            except StartError as error:
                print(f"Left out: {error}", file=sys.stderr)
        ours = [
            stack.enter_context(servers.toolshake(name, model, folder, **settings))
            for name, settings in _OURS.items()
        ]
        order = [model, *others, *ours]
        for server in order:
            await _warm_up(server, seconds)
        figures: dict[str, _Rounds] = {server.name: defaultdict(list) for server in order}
        teams = {server.name: (workload.team(1), workload.team(_AGENTS)) for server in order}
        for number in range(rounds):
            print(f"Round {number + 1} of {rounds}", file=sys.stderr)
            turns = order[:: -1 if number % 2 else 1]
            steps = {server.name: _steps(server, seconds, *teams[server.name]) for server in turns}
            for _ in range(_STEPS):
                for name, taking in steps.items():
                    for key, value in (await anext(taking)).items():
                        figures[name][key].append(value)
        for server in ours:
            async with connect(server) as connection:
                await connection.ask(workload.refused(next(workload.writes())))
    direct = figures.pop(model.name)
    for each in figures.values():
        for key in _DELAYS:
            each[key] = [a - b for a, b in zip(each[key], direct[key], strict=True)]
    results = Results({title: _table(figures, keys) for title, keys in _TABLES.items()})
    results.tables["With no proxy"] = _table({model.name: direct}, ("rate",))
    results.tables["toolshake's figures, as shares of its peers'"] = _shares(figures)
    results.targets = _targets(figures, peers)
    _add_records(results, ours, folder)
    return results


async def _warm_up(server: Server, seconds: float) -> None:
    """Also makes sure that each server delivers what the model said."""

    def whole(request: bytes, reply: bytes) -> None:
        if CHAT.read(reply).decision != CHAT.read(workload.reply_to(request)).decision:
            raise LoadError(f"{server.name} changed a reply: {reply[:300]!r}")

    def streamed(request: bytes, reply: bytes) -> None:
        sent = b"".join(upstream.events(request, _FEW_CHUNKS))
        if CHAT.read(reply).decision != CHAT.read(sent).decision:
            raise LoadError(f"{server.name} changed a stream: {reply[:300]!r}")

    await drive(server, workload.team(8), agents=8, seconds=2 * seconds, check=whole)
    await drive(server, workload.streams(_FEW_CHUNKS, 1), agents=2, seconds=seconds, check=streamed)


async def _steps(
    server: Server, seconds: float, one: Bodies, many: Bodies
) -> AsyncIterator[dict[str, float]]:
    """One round. It stops after each load, so that the other servers can take theirs."""
    alone = await drive(server, one, agents=1, seconds=seconds)
    p99 = quantiles(alone.total_s * 2, n=100, method="inclusive")[-1]
    yield {"p50": median(alone.total_s), "p99": p99}
    crowd = await drive(server, many, agents=_AGENTS, seconds=2 * seconds)
    yield {"rate": crowd.rate, "cpu": crowd.cpu_each_s, "rss": crowd.peak_mib}
    for case, bodies in (("best", workload.same_lookup), ("worst", workload.writes)):
        alone = await drive(server, bodies, agents=1, seconds=seconds / 4)
        crowd = await drive(server, bodies, agents=_AGENTS, seconds=seconds)
        yield {f"{case}_p50": median(alone.total_s), f"{case}_rate": crowd.rate}
    short = await drive(server, workload.streams(_FEW_CHUNKS, 2), agents=1, seconds=seconds / 2)
    # Paced, so that each chunk arrives by itself.
    long = await drive(server, workload.streams(_MANY_CHUNKS, 5), agents=12, seconds=0)
    chunk = (long.cpu_each_s - short.cpu_each_s) / (_MANY_CHUNKS - _FEW_CHUNKS)
    yield {"first_word": median(short.first_word_s), "chunk": chunk}


def _table(figures: dict[str, _Rounds], keys: tuple[str, ...]) -> list[list[str]]:
    rows = [["", *(_COLUMNS[key][0] for key in keys)]]
    for name, each in figures.items():
        units = ((median(each[key]), *_COLUMNS[key][1:]) for key in keys)
        rows.append([name, *(f"{value / unit:,.{places}f}" for value, unit, places in units)])
    return rows


def _ratios(figures: dict[str, _Rounds], name: str, peer: str, key: str) -> list[float]:
    """Round by round, so that a change in the machine's speed touches both sides."""
    if peer not in figures:
        return [math.nan]
    pairs = zip(figures[name][key], figures[peer][key], strict=True)
    return [ours / theirs if theirs > 0 else math.nan for ours, theirs in pairs]


def _shares(figures: dict[str, _Rounds]) -> list[list[str]]:
    keys = {"p50": "Added p50", "rate": "Requests/s", "rss": "Memory"}
    keys |= {"first_word": "First token", "chunk": "CPU a chunk"}
    keys |= {"best_rate": "Best: requests/s", "worst_rate": "Worst: requests/s"}
    return [["", "Against", *keys.values()]] + [
        [name, peer, *(f"{median(_ratios(figures, name, peer, key)):.3g}" for key in keys)]
        for name in _OURS
        for peer in figures
        if peer not in _OURS
    ]


def _targets(figures: dict[str, _Rounds], peers: list[str]) -> list[Target]:
    goals = [
        ("Added p50", "p50", LITELLM, "≤", 1 / 20),
        ("Added p50", "p50", PORTKEY, "≤", 1 / 2),
        ("Requests/s", "rate", LITELLM, "≥", 20),
        ("Requests/s", "rate", PORTKEY, ">", 1),
        ("Memory", "rss", LITELLM, "≤", 1 / 3),
    ]
    return [
        Target(f"{label} ÷ {peer}'s", median(ratios), sign, goal, ratios)
        for label, key, peer, sign, goal in goals
        if peer in peers and (ratios := _ratios(figures, OBSERVE, peer, key))
    ]


def _add_records(results: Results, ours: list[Server], folder: Path) -> None:
    """The guard was really on, and each reply has its record."""
    rows = [["", "Replies", "Recorded", "Unchecked", "Shadows compared", "Shadows dropped"]]
    missing = unchecked = caught = 0
    for server in ours:
        report = servers.report_of(server, folder)
        shadows = report["consistency"]["control"]["n"]
        counts = server.answered, report["exchanges"], report["unchecked"], shadows
        rows.append([server.name, *(f"{n:,}" for n in (*counts, report["dropped"]))])
        missing += server.answered - report["exchanges"]
        unchecked += report["unchecked"]
        caught += report["findings"] == {_PLANTED: 1}
    results.tables["Records"] = rows
    results.targets += [
        Target("Replies without a record", missing, "=", 0),
        Target("Replies left unchecked", unchecked, "=", 0),
        Target("Modes that found the planted violation, and no other", caught, "=", len(ours)),
    ]
