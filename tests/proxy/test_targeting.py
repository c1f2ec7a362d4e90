"""Which requests get chaos."""

import pytest

from toolshake.testing.scripted import calling
from toolshake.wire import APIS, CHAT, Message, Tool

TOOLS = [Tool("get_order", "Look up an order.", {"type": "object"})]
ASKING = [Message("user", ("Could you please find my order?",))]
ASK = CHAT.new_request("gpt-staging", ASKING, TOOLS).body
ROUTE, SWITCH = "/v1/chat/completions", "/_toolshake/api/chaos"


def applied(rig, prefix="", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    rig.http.post(prefix + ROUTE, json=ASK, headers=headers).raise_for_status()
    return rig.last.applied


@pytest.mark.parametrize(
    ("settings", "hit"),
    [
        ({"chaos_models": "*-staging"}, True),
        ({"chaos_models": "claude-*"}, False),
        ({"chaos_tools": "refund,get_*"}, True),
        ({"chaos_tools": "refund"}, False),
        ({"chaos_headers": {"X-Env": "stag*"}}, True),
        ({"chaos_headers": {"X-Env": "stag*", "X-Team": "*"}}, False),
    ],
)
def test_targeting(start_proxy, settings, hit):
    assert bool(applied(start_proxy(chaos="typos", **settings), x_env="staging")) == hit


def test_the_header_and_the_switch_do_nothing_unless_allowed(start_proxy):
    rig = start_proxy()
    assert rig.http.put(SWITCH, json={"chaos": ["typos"]}).status_code == 403
    assert applied(rig, x_toolshake_chaos="typos") == ()
    assert rig.sink.counts == {("skipped_chaos", "x-toolshake-chaos needs --allow-chaos"): 1}


def test_the_header_is_for_one_request_and_the_switch_for_all(start_proxy):
    rig = start_proxy(allow_chaos=True)
    assert applied(rig, x_toolshake_chaos="typos", x_toolshake_seed="9") == ("typos",)
    assert (rig.last.seed, applied(rig)) == (9, ())
    assert rig.http.put(SWITCH, json={"chaos": "distractors"}).json()["chaos"] == ["distractors"]
    assert (applied(rig), applied(rig, x_toolshake_chaos="off")) == (("distractors",), ())
    for bad in ({"chaos": "typo"}, {"chaos": 5}, {}):
        assert rig.http.put(SWITCH, json=bad).status_code == 400
    assert rig.http.get(SWITCH).json() == {"chaos": ["distractors"], "seed": 0}
    answer = rig.http.post(ROUTE, json=ASK, headers={"x-toolshake-chaos": "wilde"})
    assert (answer.status_code, "did you mean 'wild'" in answer.text) == (400, True)


def test_a_switch_spares_turns_that_signed_reasoning_is_bound_to(start_proxy, model):
    rig = start_proxy(allow_chaos=True)
    body = APIS["messages"].new_request("m", ASKING, TOOLS).body
    rig.http.post("/v1/messages", json=body)
    rig.http.put(SWITCH, json={"chaos": "typos"})
    thought = {"type": "thinking", "thinking": "Hm", "signature": "s"}
    body["messages"] += [{"role": "assistant", "content": [thought]}, body["messages"][0]]
    rig.http.post("/v1/messages", json=body)
    assert model.seen[1].request.body == body


def test_a_perturber_that_changes_the_task_needs_a_list_of_tools(start_proxy):
    with pytest.raises(ValueError, match="--chaos-tools"):
        start_proxy(chaos="remove")
    assert start_proxy(chaos="remove", chaos_tools="get_*").url


def test_a_response_chain_keeps_the_tools_of_its_first_turn(start_proxy, model):
    rig = start_proxy(chaos="distractors")
    previous = None
    for text in ("Hello", "Where is it?", "And the other one?"):
        body = APIS["responses"].new_request("m", [Message("user", (text,))], TOOLS).body
        previous = rig.openai.responses.create(**body, previous_response_id=previous).id
    first, *later = [seen.request.tools for seen in model.seen]
    assert len(first) > 1
    assert later == [first, first]


@pytest.mark.parametrize("mode", ["observe", "enforce"])
@pytest.mark.parametrize("api", APIS.values(), ids=APIS)
@pytest.mark.parametrize("stream", [False, True])
def test_the_agent_gets_its_own_name_for_a_renamed_tool(start_proxy, model, api, mode, stream):
    model.play(lambda request: calling(request.tools[0].name))
    rig = start_proxy(chaos="rename", mode=mode)
    answer = rig.http.post(
        "/v1" + api.path, json=api.new_request("m", ASKING, TOOLS, stream=stream).body
    )
    assert model.seen[0].request.tools[0].name != "get_order"
    assert [call.name for call in api.read(answer.content).calls] == ["get_order"]
    assert not rig.last.attempts[0].findings


def test_a_trial_has_its_own_chaos_and_its_seed_repeats_it(start_proxy, model):
    rig = start_proxy(chaos="distractors")
    clean = rig.proxy.open_trial("clean")
    assert applied(rig, clean) == ()
    assert (rig.last.trial, model.seen[0].path) == ("clean", ROUTE)
    for name in ("a", "b"):
        prefix = rig.proxy.open_trial(name, chaos=["typos"], seed=3)
        assert applied(rig, prefix, x_toolshake_conversation=name) == ("typos",)
    assert model.seen[1].body == model.seen[2].body
    rig.proxy.close_trial("clean")
    assert rig.http.post(clean + ROUTE, json=ASK).status_code == 410
