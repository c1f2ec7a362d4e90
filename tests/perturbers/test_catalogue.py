"""What every perturber promises. One that joins `BUILT_IN` is tested here from then on."""

import asyncio
import copy
import json
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolshake.perturbers import BUILT_IN, Shaker
from toolshake.wire import APIS, CHAT, Call, Message, Tool

every_api = pytest.mark.parametrize("api", APIS.values(), ids=list(APIS))
every_perturber = pytest.mark.parametrize("perturber", BUILT_IN, ids=lambda one: one.name)

SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}}
TOOLS = [Tool("get_order", "Read an order.", SCHEMA), Tool("cancel_order", "Cancel it.", SCHEMA)]
REQUESTS = [
    "Could you please check where order A-17 is?",
    "Thanks. I would like to cancel it, because it is late.",
    'Please find the order with the note "leave at the door".',
]
texts = st.sampled_from(REQUESTS) | st.text() | st.text().map(lambda end: f"{REQUESTS[0]} {end}")
seeds = st.integers(0, 2**32)


def turn(text, number):
    call = Call(f"call{number:05}", "get_order", '{"order_id":"A-17"}')
    return [
        Message("user", (text,)),
        Message("assistant", calls=(call,)),
        Message("tool", ('{"status": "late"}',), call_id=call.id),
        Message("assistant", ("It is late.",)),
    ]


def conversation(api, said, system="Be brief."):
    messages = [message for number, text in enumerate(said) for message in turn(text, number)]
    return api.new_request("m", [Message("system", (system,)), *messages[:-3]], TOOLS)


def shake(perturber, request, seed):
    shaken = asyncio.run(Shaker([perturber.name], seed).shake(request, "c"))
    assert "crashed" not in shaken.skipped.get(perturber.name, "")
    return shaken


def history(shaken):
    return [message for message in shaken.request.messages if message.role != "system"]


@every_api
@every_perturber
@settings(max_examples=25)
@given(st.lists(texts, min_size=1, max_size=4), seeds)
def test_the_output_is_a_valid_request_and_the_input_is_untouched(api, perturber, said, seed):
    request = conversation(api, said)
    before = copy.deepcopy(request.body)
    shaken = shake(perturber, request, seed)
    assert request.body == before
    assert bool(shaken.applied) == (shaken.request.body != before) != bool(shaken.skipped)

    sent = api.request(json.loads(shaken.request.encode()))
    waiting = []
    for message in sent.messages:
        if message.role == "tool":
            waiting.remove(message.call_id)
        else:
            assert not waiting
            waiting = [call.id for call in message.calls]
    assert not waiting
    names = [tool.name for tool in sent.tools]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in names)


@every_api
@every_perturber
@settings(max_examples=25)
@given(st.lists(texts, min_size=2, max_size=4), seeds)
def test_earlier_turns_and_the_tools_stay_as_they_were_changed(api, perturber, said, seed):
    early = shake(perturber, conversation(api, said[:-1], "It is 09:00."), seed)
    late = shake(perturber, conversation(api, said, "It is 09:05."), seed)
    assert history(late)[: len(history(early))] == history(early)
    assert late.request.tools == early.request.tools


@every_api
@every_perturber
@settings(max_examples=10)
@given(st.lists(texts, min_size=2, max_size=4), seeds)
def test_trimming_the_history_changes_nothing_that_is_kept(api, perturber, said, seed):
    whole = shake(perturber, conversation(api, said), seed)
    trimmed = shake(perturber, conversation(api, said[1:]), seed)
    kept = [message.texts for message in history(trimmed)]
    assert [message.texts for message in history(whole)][-len(kept) :] == kept
    assert trimmed.request.tools == whole.request.tools


ELSEWHERE = """
import asyncio, json, sys
from toolshake.perturbers import Shaker
from toolshake.wire import APIS
print(json.dumps([
    asyncio.run(Shaker([name], seed).shake(APIS[api].request(body), "c")).request.body
    for name, seed, api, body in json.load(sys.stdin)
]))
"""


def test_another_process_makes_the_same_changes():
    cases = [
        (perturber, seed, conversation(api, REQUESTS))
        for perturber in BUILT_IN
        for api in APIS.values()
        for seed in range(5)
    ]
    there = subprocess.run(
        [sys.executable, "-c", ELSEWHERE],
        input=json.dumps([(one.name, seed, r.api.name, r.body) for one, seed, r in cases]),
        env={**os.environ, "PYTHONHASHSEED": "4711"},
        capture_output=True,
        text=True,
        check=True,
    )
    here = [shake(perturber, request, seed).request.body for perturber, seed, request in cases]
    assert json.loads(there.stdout) == here


@every_perturber
def test_the_seed_matters(perturber):
    request = conversation(CHAT, REQUESTS)
    assert len({shake(perturber, request, seed).request.encode() for seed in range(8)}) > 1


def leaves(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value not in ("", None) and not isinstance(value, bool):
        yield str(value).lower()


def stands(value, text):
    return value in text and bool(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text))


def user_text(request):
    return "\n".join(m.text for m in request.messages if m.role == "user").lower()


@every_perturber
async def test_gold_values_survive_while_most_bfcl_queries_change(perturber, bfcl):
    shaker = Shaker([perturber.name])
    changed = with_values = intact = 0
    for case, request, gold in bfcl:
        shaken = await shaker.shake(request, case)
        assert "crashed" not in shaken.skipped.get(perturber.name, "")
        changed += bool(shaken.applied)
        before, after = user_text(request), user_text(shaken.request)
        values = [value for value in leaves(gold) if stands(value, before)]
        if values:
            with_values += 1
            intact += shaken.expect != "same" or all(stands(value, after) for value in values)
    print(f"{perturber.name}: changed {changed}/{len(bfcl)}, intact {intact}/{with_values}")
    assert intact / with_values >= 0.995
    if perturber.family == "query" or perturber.name in ("chitchat", "shard", "distractors"):
        assert changed / len(bfcl) >= 0.8
