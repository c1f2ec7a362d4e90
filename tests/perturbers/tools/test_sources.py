"""Distractors from a user's pool and from a model."""

import json

import pytest

from toolshake.perturbers import Shaker
from toolshake.perturbers.writer import WriterSettings, open_writer
from toolshake.testing.scripted import Raw
from toolshake.upstream import Client
from toolshake.wire import APIS, CHAT, Decision, Message, Tool

SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}}
REAL = [Tool("get_order", "Read an order.", SCHEMA)]
ASK = [Message("user", ("Where is order A-17?",))]
LATER = [*ASK, Message("assistant", ("On its way.",)), Message("user", ("Thanks.",))]
POOL = [
    {"name": "get_tides", "description": "Tide times at a port.", "inputSchema": SCHEMA},
    {"type": "function", "function": {"name": "getOrder", "parameters": SCHEMA}},
    {"type": "function", "name": "fetch_order_info", "description": "Look an order up."},
    {"name": "cancel_order", "description": "Cancel an unshipped order.", "input_schema": SCHEMA},
]


def with_pool(path, **options):
    return Shaker(["distractors"], options={"distractors": {"pool": str(path), **options}})


@pytest.mark.parametrize("api", APIS.values(), ids=list(APIS))
async def test_a_pool_is_read_once_and_gives_the_most_related_that_is_no_duplicate(api, tmp_path):
    path = tmp_path / "pool.json"
    path.write_text(json.dumps({"tools": POOL}), "utf-16")
    one, all_ = with_pool(path, strength=0.1), with_pool(path)
    path.unlink()
    request = api.new_request("m", ASK, REAL)
    assert (await one.shake(request, "c")).distractors == {"cancel_order"}
    shaken = await all_.shake(request, "c")
    assert shaken.distractors == {"cancel_order", "get_tides"}
    assert [tool.schema for tool in shaken.request.tools] == [SCHEMA] * 3


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[]", "holds no tools"),
        ('{"name": "a"}\n5', "line 2: expected a tool"),
        ('{"name": "a.b"}', 'line 1: the name "a.b"'),
        ('{"name": "a", "parameters": {"required": 1}}', "the schema of a is not valid"),
    ],
)
def test_a_bad_pool_is_refused_at_the_start(tmp_path, text, problem):
    (tmp_path / "pool.json").write_text(text)
    with pytest.raises(ValueError, match=problem):
        with_pool(tmp_path / "pool.json")


WRITTEN = {
    "Wrap it as a gift": ("add_gift_wrap", "Add gift wrapping to a parcel.", SCHEMA),
    "Show me my order": ("fetch_order_info", "Look an order up.", SCHEMA),
    "Print a label": ("print_label", "Print a label.", {"properties": {"a": {"type": "dict"}}}),
    "Join the loyalty club": ("join_club", "Join the loyalty club.", SCHEMA),
}


def author(request):
    asked = request.messages[-1].text.rpartition("Request: ")[2]
    if asked not in WRITTEN:
        return Decision(text="Here they are:\n" + "\n".join(f"- {line}" for line in WRITTEN))
    tool = dict(zip(("name", "description", "parameters"), WRITTEN[asked], strict=True))
    return Decision(text=f"```json\n{json.dumps(tool)}\n```")


@pytest.fixture
async def shaker(model):
    settings = WriterSettings(writer_url=model.url, writer_model="w", writer_cache="memory")
    async with Client() as client:
        yield Shaker(["distractors"], writer=open_writer(settings, client))


async def test_a_model_writes_requests_then_tools_and_the_tables_make_up_for_bad_ones(
    model, shaker
):
    model.play(author)
    first = await shaker.shake(CHAT.new_request("m", ASK, REAL), "c")
    assert len(first.distractors) == 3
    assert first.distractors & {tool[0] for tool in WRITTEN.values()} == {
        "add_gift_wrap",
        "join_club",
    }
    assert "A-17" in model.seen[0].request.messages[-1].text
    later = await shaker.shake(CHAT.new_request("m", LATER, REAL), "c")
    assert later.request.tools == first.request.tools
    assert len(model.seen) == 1 + len(WRITTEN)


@pytest.mark.parametrize("failure", [Raw([b"{}"], 400), Decision(text="I can't do that.")])
async def test_a_failed_writer_leaves_the_offline_tools_even_once_it_is_back(
    model, shaker, failure
):
    offline = await Shaker(["distractors"]).shake(CHAT.new_request("m", ASK, REAL), "c")
    for step, messages in ((failure, ASK), (author, LATER)):
        model.play(step)
        shaken = await shaker.shake(CHAT.new_request("m", messages, REAL), "c")
        assert shaken.request.tools == offline.request.tools
