"""Tools that any domain may offer."""

from typing import Annotated

from .arithmetic import work_out


def calculate(expression: Annotated[str, "Numbers, + - * / and parentheses."]) -> str:
    """Work out an arithmetic expression."""
    return str(round(work_out(expression), 2))


def think(thought: Annotated[str, "The thought."]) -> str:
    """Write down a thought. Reads and changes nothing."""
    return ""


def transfer_to_human_agents(summary: Annotated[str, "What the customer needs."]) -> str:
    """Hand the customer over to a person. Ends the conversation."""
    return "Transfer successful"
