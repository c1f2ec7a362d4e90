import pytest

NAMED = {"type": "function", "function": {"name": "refund"}}


@pytest.mark.parametrize(
    ("body", "names", "flagged"),
    [
        ({"tool_choice": "none"}, ["refund"], [0]),
        ({"tool_choice": "none"}, [], []),
        ({"tool_choice": "required"}, [], [None]),
        ({"tool_choice": "required"}, ["refund"], []),
        ({"tool_choice": NAMED}, ["refund", "get_order"], [1]),
        ({"parallel_tool_calls": False}, ["refund", "refund"], [1]),
        ({}, ["refund", "refund"], []),
    ],
)
def test_the_reply_is_held_to_the_choice(judge, body, names, flagged):
    verdict = judge(*[(name, {"id": 1}) for name in names], **body)
    assert [(f.rule, f.call) for f in verdict.findings] == [
        ("tool-choice-ignored", call) for call in flagged
    ]
