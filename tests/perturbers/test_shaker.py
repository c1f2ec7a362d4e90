import asyncio
import sys

import pytest

from toolshake.perturbers import Change, Perturber, Shaker, known_names
from toolshake.wire import CHAT, Message, Tool

REQUEST = CHAT.new_request(
    "m", [Message("user", ("Could you please find my order?",))], [Tool("get_order")]
)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install functions as plugins, through real entry points."""

    def install(**functions):
        module = type(sys)("shaky")
        for name, apply in functions.items():
            setattr(module, name, apply and Perturber(name, "tools", "A test.", apply, ("model",)))
        monkeypatch.setitem(sys.modules, "shaky", module)
        info = tmp_path / "shaky-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: shaky\nVersion: 1\n")
        points = "".join(f"{name} = shaky:{name}\n" for name in functions)
        (info / "entry_points.txt").write_text(f"[toolshake.perturbers]\n{points}")
        monkeypatch.syspath_prepend(tmp_path)

    return install


@pytest.mark.parametrize(
    ("names", "settings", "said"),
    [
        (["typo"], {}, "unknown perturber 'typo': did you mean 'typos'"),
        (["zzz"], {}, "choose from .*typos"),
        (["typos"], {"strength": 0}, "strength must be above 0"),
        (["typos"], {"options": {"typos": {"strength": "high"}}}, "not 'high'"),
        (["typos"], {"options": {"typos": {"rate": 1}}}, "typos has no option 'rate'"),
        (["typos"], {"options": {"distractors": {}}}, "not in use"),
    ],
)
def test_bad_settings_are_refused_at_once(names, settings, said):
    with pytest.raises(ValueError, match=said):
        Shaker(names, **settings)


async def test_names_run_once_each_in_the_catalogues_order():
    shaker = Shaker(["distractors", "typos", "typos"])
    assert shaker.names == (await shaker.shake(REQUEST, "c")).applied == ("typos", "distractors")


async def test_a_plugin_may_await_and_gets_its_settings(install):
    async def swap(request, draw):
        await asyncio.sleep(0)
        return Change(request.with_fields(model=draw.options["model"], top_p=draw.strength), "ask")

    install(swap=swap)
    assert "swap" in known_names()
    shaker = Shaker(["swap", "typos"], options={"swap": {"model": "other", "strength": 1}})
    shaken = await shaker.shake(REQUEST, "c")
    assert (shaken.request.model, shaken.request.body["top_p"]) == ("other", 1)
    assert shaken.expect == "ask"


async def test_failures_are_skipped_with_a_reason_and_the_rest_still_run(install):
    install(
        crash=lambda request, draw: 1 / 0,
        junk=lambda request, draw: "text",
        idle=lambda request, draw: Change(request),
        unfit=lambda request, draw: None,
    )
    shaken = await Shaker(["crash", "junk", "idle", "unfit", "typos"]).shake(REQUEST, "c")
    assert shaken.applied == ("typos",)
    assert shaken.skipped == {
        "crash": "crashed with ZeroDivisionError",
        "junk": "returned something that is no Change, Skip or None",
        "idle": "changed nothing",
        "unfit": "does not fit this request",
    }


def test_a_plugin_that_is_no_perturber_is_refused(install):
    install(broken=None)
    with pytest.raises(ValueError, match="is not a Perturber named 'broken'"):
        Shaker(["broken"])


async def test_names_are_traced_through_later_renames(install):
    def rename(request, draw):
        names = {tool.name: f"x_{tool.name}" for tool in request.tools}
        return Change(request.with_renamed(names), renamed={v: k for k, v in names.items()})

    install(first=rename, second=rename)
    shaken = await Shaker(["distractors", "first", "second"]).shake(REQUEST, "c")
    assert shaken.renamed == {"x_x_get_order": "get_order"}
    assert shaken.distractors == {tool.name for tool in shaken.request.tools} - {"x_x_get_order"}
