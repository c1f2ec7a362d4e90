"""The arguments don't fit the tool's JSON Schema."""

from collections.abc import Iterator

from ...wire import Call
from ..rule import Conversation, Unchecked
from ..schema import explain, violations
from ..verdict import Finding

ID = "schema-violation"


def check(call: Call | None, conversation: Conversation) -> Iterator[Finding]:
    tool = conversation.request.tool_for(call) if call else None
    if call is None or tool is None or call.freeform:
        return
    if tool.kind == "opaque":
        raise Unchecked("only the provider knows the tool's schema")
    if tool.kind != "function" or tool.schema is None or not conversation.parses(call):
        return
    if errors := violations(tool.schema, conversation.arguments(call), conversation.deadline):
        yield Finding(ID, explain(errors))
