import re

import pytest
from jsonschema import Draft202012Validator

from toolshake.perturbers import Shaker
from toolshake.perturbers.tools.toolkit.lookalikes import lookalikes
from toolshake.wire import APIS, CHAT, Message, Tool

STRICT = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
ASK = [Message("user", ("Hi",))]


async def shake(request, seed=0):
    return await Shaker(["distractors"], seed).shake(request, "c")


def names(*tools):
    return {lookalike.tool.name for lookalike in lookalikes(tools)}


@pytest.mark.parametrize(
    ("real", "expected"),
    [
        ("get_weather", {"get_pollen_count", "subscribe_weather_updates"}),
        ("fetchWeather", {"fetchPollenCount", "subscribeWeatherUpdates"}),
        ("Air_2_FindFlights", {"Air_2_FindAirportLounges", "Air_2_SaveFlightSearch"}),
        ("mcp__crm__create-lead", {"mcp__crm__discard-lead-draft"}),
        ("Music_3_PlayMedia", {"Music_3_GetPlayMediaUsage", "Music_3_SearchPodcasts"}),
        ("GET_WEATHER", {"GET_POLLEN_COUNT"}),
        ("hotel_search", {"meeting_rooms_search", "hotel_export_results"}),
        ("request_ride", {"report_lost_item"}),
        ("bash", {"bash_usage"}),
    ],
)
def test_look_alikes_follow_the_toolkits_domain_and_style(real, expected):
    assert expected <= names(Tool(real))


def test_a_job_that_a_real_tool_does_under_another_name_is_left_out():
    found = names(
        Tool("get_weather", "The forecast, with pollen levels."),
        Tool("watch", "Notify the user of changes in the weather."),
    )
    assert "get_tide_times" in found
    assert not found & {"get_pollen_count", "subscribe_weather_updates"}


@pytest.mark.parametrize("api", APIS.values(), ids=list(APIS))
async def test_real_tools_keep_their_order_among_seeded_positions(api):
    request = api.new_request("m", ASK, [Tool("get_order", "", STRICT), Tool("send_mail")])
    first_is_real = set()
    for seed in range(12):
        shaken = await shake(request, seed)
        real = [tool for tool in shaken.request.tools if tool.name not in shaken.distractors]
        assert [tool.raw for tool in real] == [tool.raw for tool in request.tools]
        assert len(shaken.distractors) == 3
        first_is_real.add(shaken.request.tools[0] in real)
    assert first_is_real == {True, False}


async def test_a_strict_toolkit_gets_strict_distractors_and_no_other_field():
    function = {"name": "get_weather", "parameters": STRICT, "strict": True}
    tool = {"type": "function", "function": function, "cache_control": {"type": "ephemeral"}}
    offered = (await shake(CHAT.request({"messages": [], "tools": [tool]}))).request.body["tools"]
    assert len(offered) == 4
    assert sum("cache_control" in tool for tool in offered) == 1
    for function in (tool["function"] for tool in offered):
        assert function["strict"] is True
        assert function["parameters"]["additionalProperties"] is False
        assert function["parameters"]["required"] == list(function["parameters"]["properties"])


async def test_a_forced_choice_is_kept_and_does_not_alter_the_tools():
    free = CHAT.new_request("m", ASK, [Tool("get_order")])
    forced = free.with_fields(tool_choice={"type": "function", "function": {"name": "get_order"}})
    shaken = await shake(forced)
    assert shaken.request.tool_choice == forced.tool_choice
    assert shaken.request.tools == (await shake(free)).request.tools


@pytest.mark.parametrize(("real", "offered"), [(0, 0), (126, 128), (128, 128), (130, 130)])
async def test_the_limit_on_tools_holds(real, offered):
    tools = [Tool(f"get_report_{number}") for number in range(real)]
    assert len((await shake(CHAT.new_request("m", ASK, tools))).request.tools) == offered


@pytest.mark.parametrize("name", ["", "_", "天气", "get_" + "x" * 60, "a.b/c d", "get", "{0}"])
@pytest.mark.parametrize("schema", [None, True, {"properties": {"a": 1}}, {"properties": []}])
async def test_odd_tools_give_valid_names_or_a_reason(name, schema):
    shaken = await shake(CHAT.new_request("m", ASK, [Tool(name, "{x}\ud800", schema)]))
    assert shaken.applied or shaken.skipped == {"distractors": "no look-alike fits these tools"}
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in shaken.distractors)


def test_every_look_alike_for_bfcl_has_a_valid_schema_and_a_name_of_its_own(bfcl):
    schemas = {}
    for _, request, _ in bfcl[::5]:
        found = [lookalike.tool for lookalike in lookalikes(request.tools)]
        assert not {tool.name for tool in found} & {tool.name for tool in request.tools}
        schemas |= {repr(tool.schema): tool.schema for tool in found}
    assert len(schemas) > 50
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
