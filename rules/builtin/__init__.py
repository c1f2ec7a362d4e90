"""The rules that need no policy, by id, in the order that they run."""

from ..rule import Rule
from . import (
    call_as_text,
    schema_violation,
    tool_choice_ignored,
    unknown_tool,
    unparseable_arguments,
)

BUILTIN: dict[str, Rule] = {
    module.ID: module.check
    for module in (
        unknown_tool,
        unparseable_arguments,
        tool_choice_ignored,
        schema_violation,
        call_as_text,
    )
}
# Those that have something to say of a call, and of the reply as a whole.
FOR_CALLS = frozenset(BUILTIN) - {call_as_text.ID}
FOR_REPLIES = frozenset({tool_choice_ignored.ID, call_as_text.ID})
