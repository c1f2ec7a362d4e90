import pytest

from toolshake.wire import Call


@pytest.mark.parametrize(
    "text",
    ['{"id": 1', "[]", '{"id": NaN}', '{"id": 1e999}', '{"id":1,"id":2}', "[" * 10**5],
    ids=lambda text: text[:20],
)
def test_bad_json_gives_one_finding(judge, text):
    assert [f.rule for f in judge(("refund", text)).findings] == ["unparseable-arguments"]


def test_cut_off_arguments_are_not_read_as_empty(judge):
    (finding,) = judge(Call("c", "refund", "", cut_off=True), schema={}).findings
    assert "cut off" in finding.reason


def test_free_text_suits_only_a_freeform_tool(judge):
    call = Call("c", "refund", "all of it", freeform=True)
    assert not judge(call, tools=[{"type": "custom", "custom": {"name": "refund"}}]).findings
    assert [f.rule for f in judge(call).findings] == ["unparseable-arguments"]
