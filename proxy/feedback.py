"""What we tell the model, and the agent, about a call that was not let through."""

from ..store.record import Attempt


def for_the_model(attempt: Attempt) -> list[str]:
    """A result for each call of the attempt."""
    return [
        f"Error: {call.name} can't serve this request. Use another tool."
        if call.name in attempt.picked
        else "Error: this call was not run, because another call of the same reply was refused."
        for call in attempt.decision.calls
    ]


def for_the_agent(attempt: Attempt) -> str:
    """Never names a distractor: the agent doesn't know that one exists."""
    return "I could not do that: I chose a tool that is not available."
