import asyncio
import json
from collections import Counter
from itertools import product

import pytest

from toolshake.suites.bfcl.cases import load
from toolshake.suites.wildtool import episodes
from toolshake.suites.wildtool.arguments import check
from toolshake.suites.wildtool.files import read_sessions, to_line
from toolshake.suites.wildtool.generate import generate
from toolshake.suites.wildtool.labelled import labelled, unstated
from toolshake.suites.wildtool.play import play
from toolshake.suites.wildtool.session import (
    ASK,
    CHAT,
    CLARIFY,
    LONG_RANGE,
    MIXED,
    PARALLEL,
    SEQUENTIAL,
    SINGLE,
    SUBTYPES,
    TYPES,
)
from toolshake.suites.wildtool.source import CATEGORIES, usable
from toolshake.wire import Tool


def tool(name, about, required, **types):
    properties = {k: t if isinstance(t, dict) else {"type": t} for k, t in types.items()}
    return Tool(name, about, {"type": "object", "properties": properties, "required": required})


def simple(text, name, about, **values):
    types = {key: "string" if isinstance(v, str) else "number" for key, v in values.items()}
    gold = [(name, {key: [value] for key, value in values.items()})]
    return labelled(text, [tool(name, about, list(values), **types)], gold)


WEATHER = tool("get_weather", "Weather forecast.", ["city"], city="string", days="integer")
IN_BOSTON = "Get me the weather forecast in Boston."
BOSTON = ("get_weather", {"city": ["Boston", "Boston, MA"], "days": ["", 1]})


def test_a_case_needs_its_values_in_the_request_and_within_the_schema():
    assert labelled(IN_BOSTON, [WEATHER], [BOSTON]).calls[0].arguments == {"city": "Boston"}
    assert not labelled("Get me the weather in Beantown.", [WEATHER], [BOSTON])
    assert not labelled(IN_BOSTON, [WEATHER], [("get_weather", {"city": ["Boston", 617]})])
    assert not labelled(IN_BOSTON, [WEATHER], [BOSTON, BOSTON])
    assert not labelled("Get me the weather in Boston this weekend.", [WEATHER], [BOSTON])


def test_a_tool_that_could_serve_the_request_is_dropped():
    twin = tool("weather_lookup", "Forecast of the weather.", [], city="string")
    other = tool("tune_piano", "Tune a piano.", [])
    assert labelled(IN_BOSTON, [twin, WEATHER, other], [BOSTON]).spare == (other,)


def test_each_key_of_an_object_has_its_own_accepted_values():
    size = {"type": "object", "properties": {"width": {"type": "number"}, "unit": {}}}
    rug = tool("order_rug", "Order a rug.", ["size"], size=size)
    gold = [("order_rug", {"size": [{"width": [2.0], "unit": ["m", "metres", ""]}]})]
    (call,) = labelled("Order a rug that is 2 metres wide.", [rug], gold).calls
    sizes = [{"width": 2}, {"width": 2.0, "unit": "m"}, {"unit": "m"}, {"width": 2, "unit": "ft"}]
    assert [not check({"size": s}, call, rug.schema) for s in sizes] == [True, True, False, False]


async def test_a_withheld_value_is_asked_for_and_then_given():
    episode = await episodes.clarify(labelled(IN_BOSTON, [WEATHER], [BOSTON]), 0)
    (task,) = episode.tasks
    assert task.text == "Get me the weather forecast."
    assert task.nodes[0].user_input == "The city is Boston."


async def test_a_second_value_is_added_only_where_it_has_one_spelling():
    plain = labelled(IN_BOSTON, [WEATHER], [("get_weather", {"city": ["Boston"]})])
    (task,) = (await episodes.composed(plain, 0)).tasks
    assert task.type == PARALLEL
    assert task.nodes[1].arguments["city"] in task.text.removeprefix(IN_BOSTON)
    assert not await episodes.composed(labelled(IN_BOSTON, [WEATHER], [BOSTON]), 0)


async def test_quotes_round_a_request_do_not_shift_an_edit():
    text = '"Could you be so kind and get me the weather forecast in Boston for my trip?"'
    episode = await episodes.sequential(labelled(text, [WEATHER], [BOSTON]), 0)
    assert episode.tasks[0].text.split('"')[::2] == [
        "Could you be so kind and get me the weather forecast in the city from my saved note ",
        " for my trip?",
    ]


async def test_a_hidden_city_never_shares_a_session_with_another():
    cases = [
        labelled(IN_BOSTON, [WEATHER], [BOSTON]),
        simple("Find a good dentist in Denver.", "find_dentist", "Dentists.", town="Denver"),
        simple("Calculate the factorial of 6.", "factorial", "Factorial.", n=6),
        simple("Play the song Imagine.", "play_song", "Play a song.", title="Imagine"),
        simple("Check whether 17 is prime.", "is_prime", "Primality.", n=17),
    ]
    seen = Counter()
    for seed in range(40):
        for session in await generate(cases, 1, seed):
            cities = {"get_weather", "find_dentist"}
            tasks = [t for t in session.tasks if cities & {node.name for node in t.nodes}]
            hidden = any("Boston" not in t.text and "Denver" not in t.text for t in tasks)
            seen[hidden, len(tasks)] += 1
    assert seen[True, 1]
    assert seen[False, 2]
    assert not seen[True, 2]


@pytest.fixture(scope="module")
def cases(shared_data):
    return load(shared_data / "bfcl", CATEGORIES)


@pytest.fixture(scope="module")
def stock(cases):
    return usable(cases)


@pytest.fixture(scope="module")
def sessions(stock):
    return asyncio.run(generate(stock, 64, 3))


async def test_generation_is_seeded_and_survives_a_file(stock, sessions, tmp_path):
    assert await generate(stock, 3, 3) == sessions[:3] != await generate(stock, 3, 4)
    (path := tmp_path / "generated.jsonl").write_bytes(b"".join(map(to_line, sessions)))
    assert read_sessions(path) == sessions
    assert all(session.generated and len(session.tasks) == 4 for session in sessions)


async def test_gold_passes_every_generated_task_in_either_order(sessions, step, script):
    for session, position in product(sessions, range(4)):
        task = session.tasks[position]
        path = task.shortest_path()
        together = [step(task, nodes) for nodes in path]
        singly = [step(task, [at]) for nodes in path for at in reversed(nodes)]
        assert (await play(session, position, script(together))).optimal
        assert (await play(session, position, script(singly))).passed


def test_every_value_that_bfcl_accepts_passes(cases):
    tried = 0
    for case in cases:
        for own in usable([case]):
            schemas = {one.name: one.schema for one in own.tools}
            for call, gold in zip(own.calls, case.gold, strict=True):
                for name, values in gold.accepted.items():
                    for value in (v for v in values if v != "" and "{" not in json.dumps(v)):
                        assert not check(call.arguments | {name: value}, call, schemas[call.name])
                        tried += 1
    assert tried > 3000


def test_each_label_is_true_and_each_task_can_be_answered(sessions):
    tasks = [task for session in sessions for task in session.tasks]
    assert {task.type for task in tasks} == set(TYPES)
    assert {task.subtype for task in tasks} == {None, *SUBTYPES}
    for session, position in product(sessions, range(4)):
        task, known = session.tasks[position], session.tasks[position].text
        calls = [node for node in task.nodes if node.is_call]
        if any(node.name == ASK for node in task.nodes):
            assert task.type == CLARIFY
        elif len(calls) < 2:
            assert task.type == (CHAT, SINGLE)[len(calls)]
        else:
            steps = len(task.shortest_path()) - 1
            assert task.type == {1: PARALLEL, len(calls): SEQUENTIAL}.get(steps, MIXED)
        if task.subtype:
            source = position - (3 if task.subtype == LONG_RANGE else 1)
            assert source >= 0
            assert any(unstated(call, known) for call in calls)
            known = f"{session.tasks[source].text}\n{known}"
        for call in calls:
            learnt = [f"{task.nodes[n].observation} {task.nodes[n].user_input}" for n in call.after]
            assert bool(unstated(call, known)) == bool(learnt)
            assert not unstated(call, "\n".join([known, *learnt]))
