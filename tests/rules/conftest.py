import json

import pytest

from toolshake.rules import Guard
from toolshake.wire import CHAT, Call, Decision

ORDER = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}


@pytest.fixture(scope="session")
def judge():
    """The verdict on calls given as (name, arguments), where `get_order` and `refund` exist."""

    def run(*calls, text="", schema=ORDER, guard=None, budget_s=30, **body):
        tools = [
            {"type": "function", "function": {"name": name, "parameters": schema}}
            for name in ("get_order", "refund")
        ]
        request = CHAT.request({"messages": [], "tools": tools, **body})
        made = tuple(call if isinstance(call, Call) else _call(*call) for call in calls)
        return (guard or Guard()).check(request, Decision(made, text), budget_s=budget_s)

    return run


def _call(name, arguments):
    return Call("c", name, arguments if isinstance(arguments, str) else json.dumps(arguments))
