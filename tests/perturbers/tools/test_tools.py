"""shuffle, rename, blur and remove."""

import re

import pytest

from toolshake.perturbers import Shaker
from toolshake.wire import APIS, CHAT, Call, Decision, Message, Tool

every_api = pytest.mark.parametrize("api", APIS.values(), ids=list(APIS))
SCHEMA = {"type": "object", "properties": {"id": {"description": "As get_order gives it."}}}
TOOLS = [
    Tool("get_order", "Read an order.", SCHEMA),
    Tool("cancel_order", "Cancel an order. Call get_order first.", SCHEMA),
    Tool("get_weather", "The forecast.", {"type": "object"}),
]
CALL = Call("call_1", "get_order", "{}")
ASK = Message("user", ("Where is my order?",))
HISTORY = [ASK, Message("assistant", calls=(CALL,)), Message("tool", ("Late",), call_id="call_1")]
FORCED = {
    "chat": {"type": "function", "function": {"name": "get_order"}},
    "responses": {"type": "function", "name": "get_order"},
    "messages": {"type": "tool", "name": "get_order"},
}


async def shake(name, request, seed=0, reference=None, **options):
    shaker = Shaker([name], seed, options={name: options})
    shaken = await shaker.shake(request, "c", reference=reference)
    assert "crashed" not in str(shaken.skipped)
    return shaken


def names(shaken):
    return [tool.name for tool in shaken.request.tools]


def forced(api):
    return api.new_request("m", HISTORY, TOOLS, tool_choice=FORCED[api.name])


async def test_shuffle_moves_only_the_listed_tools():
    shaken = await shake("shuffle", forced(CHAT), tools=["get_*"])
    assert names(shaken) == ["get_weather", "cancel_order", "get_order"]


@every_api
async def test_rename_leaves_no_old_name_anywhere_and_maps_back(api):
    for seed in range(10):
        shaken = await shake("rename", forced(api), seed)
        assert [shaken.renamed.get(name, name) for name in names(shaken)] == [t.name for t in TOOLS]
        assert not re.search(rb"\bget_order\b", shaken.request.encode())
        new = names(shaken)[0]
        assert shaken.request.tool_choice.names == (new,)
        assert shaken.request.tools[1].description == f"Cancel an order. Call {new} first."


async def test_rename_reaches_the_name_on_a_result():
    request = forced(CHAT)
    request.entries[-1]["name"] = "get_order"
    shaken = await shake("rename", request)
    assert shaken.request.entries[-1]["name"] == names(shaken)[0] != "get_order"


@pytest.mark.parametrize("role", ["system", "user"])
async def test_a_tool_that_the_prompt_names_keeps_its_name(role):
    request = CHAT.new_request("m", [Message(role, ("Use `get_order`.",)), ASK], TOOLS)
    assert set((await shake("rename", request)).renamed.values()) == {"cancel_order", "get_weather"}


async def test_a_later_mention_keeps_the_tools_and_withdraws_the_promise():
    later = [*HISTORY, Message("user", ("Try get_order again.",))]
    first, second = [
        await shake("rename", CHAT.new_request("m", m, TOOLS)) for m in (HISTORY, later)
    ]
    assert names(first) == names(second)
    assert (first.expect, second.expect) == ("same", None)


async def test_synonyms_never_merge_two_tools():
    tools = [Tool(name) for name in ("get_user", "fetch_user", "retrieve_user", "getUser")]
    for seed in range(20):
        assert (
            len(set(names(await shake("rename", CHAT.new_request("m", [ASK], tools), seed)))) == 4
        )


@pytest.mark.parametrize(
    ("text", "blurred"),
    [
        ("The radius of the circle.", "The radius."),
        ("The radius within which to find airports.", "The radius."),
        ("The radius to be used. Defaults to 5.", "The radius. Defaults to 5."),
        ("The radius of the circle in furlongs.", None),
        ("The radius of the circle (km).", None),
        ("The size of the circle that is its radius.", None),
        ("The radius of the circle, either inner or outer.", None),
    ],
)
async def test_blur_drops_words_but_no_fact(text, blurred):
    tool = Tool("area", "", {"properties": {"radius": {"description": text}}})
    (seen,) = (await shake("blur", CHAT.new_request("m", [ASK], [tool]))).request.tools
    assert seen.schema["properties"]["radius"]["description"] == (blurred or text)


async def test_blur_spares_tools_that_only_their_descriptions_tell_apart():
    tools = [
        Tool(f"find_user_{at}", f"Find a user based on the {key}.", {"properties": {key: {}}})
        for at, key in enumerate(("email", "phone"))
    ]
    assert (await shake("blur", CHAT.new_request("m", [ASK], tools[:1]))).applied
    assert not (await shake("blur", CHAT.new_request("m", [ASK], tools))).applied


async def test_blur_keeps_every_number_and_quoted_value_in_bfcl(bfcl):
    def facts(request):
        return re.findall(
            r"\d+|'\w+'|[Dd]efault", str(request.body["tools"]).replace("'description'", "")
        )

    for _, request, _ in bfcl[::10]:
        assert facts((await shake("blur", request, strength=1)).request) == facts(request)


@every_api
async def test_remove_takes_what_the_model_called_and_frees_a_forced_choice(api):
    shaken = await shake("remove", forced(api), reference=Decision((CALL,)))
    assert names(shaken) == ["cancel_order", "get_weather"]
    assert shaken.expect == "abstain"
    assert "tool_choice" not in shaken.request.body


async def test_without_a_reference_remove_takes_all_that_is_related():
    shaken = await shake("remove", forced(CHAT))
    assert (names(shaken), shaken.expect) == (["get_weather"], "abstain")
    moved_on = CHAT.new_request("m", [*HISTORY, Message("user", ("And the weather?",))], TOOLS)
    shaken = await shake("remove", moved_on)
    assert (names(shaken), shaken.expect) == (["get_weather"], None)


@every_api
async def test_the_last_tool_gives_way_to_a_look_alike(api):
    shaken = await shake("remove", api.new_request("m", HISTORY, TOOLS[:1]))
    assert set(names(shaken)) == shaken.distractors != set()


async def test_remove_has_nothing_to_take_where_the_model_answered_in_text():
    assert not (await shake("remove", forced(CHAT), reference=Decision(text="Hi"))).applied


async def test_remove_rarely_leaves_a_gold_tool_in_bfcl(bfcl):
    cases = [(request, gold) for _, request, gold in bfcl if gold]
    left = 0
    for request, gold in cases:
        wanted = {name.replace(".", "_") for call in gold for name in call}
        left += bool(wanted.intersection(names(await shake("remove", request))))
    print(f"a gold tool is left in {left}/{len(cases)}")
    assert left / len(cases) < 0.01
