from toolshake.rules import Guard
from toolshake.wire import CHAT, Call, Decision
from toolshake.wire.chat.request import ChatRequest


def test_the_reason_suggests_the_nearest_tool(judge):
    (finding,) = judge(("GetOrder", {})).findings
    assert finding.reason == (
        'There is no tool named "GetOrder". Did you mean "get_order"? '
        'The tools are "get_order", "refund".'
    )


def test_a_call_with_no_tools_offered_is_flagged(judge):
    assert "No tools are offered" in judge(("refund", {}), tools=[]).findings[0].reason


def test_an_open_toolset_leaves_the_call_unchecked():
    class Open(ChatRequest):
        open_toolset = True

    verdict = Guard().check(Open(CHAT, {"messages": []}), Decision((Call("c", "later", "{}"),)))
    assert (verdict.findings, verdict.unchecked_calls) == ((), (0,))
