"""The part of a conversation that the tools on offer may depend on: what every turn repeats."""

from itertools import takewhile

from ....wire import Message, Request


def preamble(request: Request) -> list[Message]:
    """The system prompt and the first user message."""
    messages = request.messages
    system = list(takewhile(lambda message: message.role == "system", messages))
    users = [] if request.partial_history else [m for m in messages if m.role == "user"]
    return system + users[:1]


def first_request(request: Request) -> str:
    """The first user message, or nothing where a later turn may chain and leave it out."""
    if request.stores_reply:
        return ""
    return "".join(m.text[:2000] for m in preamble(request) if m.role == "user")
