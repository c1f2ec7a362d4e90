import pytest

from toolshake.rules import InputError, Rulebook

POLICY = """\
rules:
  - id: look-before-cancel
    tools: [cancel_order]
    after: {tool: get_order, same: [order_id]}
    message: Look the order up before you cancel it.
  - id: refund-cap
    tools: [refund]
    require: args.amount <= 500
    message: Refunds over 500 need a person.
"""
PLUGIN = """\
from toolshake.rules import Finding

def cap(call, conversation):
    if conversation.arguments(call)["id"] > 5:
        yield Finding("cap", "Too high.")

cap.tools = ["refund"]
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    return tmp_path / "policy.yaml"


def test_an_edit_swaps_the_guard(path, judge):
    book = Rulebook([str(path)])
    call = ("refund", {"id": 1, "amount": 600})
    assert (book.reload(), len(judge(call, guard=book.guard).findings)) == (False, 1)
    path.write_text(POLICY.replace("500", "9000"))
    assert (book.reload(), judge(call, guard=book.guard).findings) == (True, ())


@pytest.mark.parametrize("text", [None, "", "rules:\n", POLICY[:90], POLICY + "  - ["])
def test_a_bad_edit_is_reported_once_and_keeps_the_old_rules(path, text):
    book = Rulebook([str(path)])
    guard = book.guard
    path.unlink() if text is None else path.write_text(text)
    with pytest.raises(InputError, match=r"policy\.yaml"):
        book.reload()
    assert (book.reload(), book.guard) == (False, guard)
    path.write_text(POLICY)
    assert book.reload()


def test_tools_that_nobody_declares_are_named(path):
    book = Rulebook([str(path), str(path)])
    assert book.unmatched(["cancel_order", "refund"]) == [("look-before-cancel", "get_order")]
    assert book.describe()[1] == {
        "id": "refund-cap",
        "action": "block",
        "tools": ["refund"],
        "message": "Refunds over 500 need a person.",
        "source": str(path),
        "policy": "",
    }


def test_bad_sources(path):
    with pytest.raises(InputError, match='Did you mean "airline"'):
        Rulebook(["airlines"])
    path.write_text(POLICY.replace("refund-cap", "unknown-tool"))
    with pytest.raises(InputError, match=r"line 6: .*built-in"):
        Rulebook([str(path)])


def test_a_plugin_loads_by_name_and_its_crash_blocks(tmp_path, monkeypatch, judge):
    (tmp_path / "shop_rules.py").write_text(PLUGIN)
    info = tmp_path / "shop_rules-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: shop-rules\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[toolshake.rules]\ncap = shop_rules:cap\nbad = gone:x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    calls = ("refund", {"id": 1}), ("refund", {"id": 9}), ("refund", {}), ("get_order", {})
    verdict = judge(*calls, guard=Rulebook(["cap"]).guard, schema={})
    assert [(f.call, f.undecided) for f in verdict.blocking] == [(1, False), (2, True)]
    with pytest.raises(InputError, match="gone"):
        Rulebook(["bad"])
