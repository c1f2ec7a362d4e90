import random

import pytest

from toolshake.testing.scripted import calling
from toolshake.wire import Call, Message, Reply, Tool

WORDS = ["please", "check", "my", "order", "and", "then", "tell", "me", "about", "the", "parcel"]
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}


def long_request(api, rng):
    """Twenty turns with the system prompt, some of them calls with their results, and 14 tools."""

    def said(role, at):
        return Message(role, (" ".join(rng.choices(WORDS, k=12)) + f" {at}.",))

    messages = [said("system", 0)]
    for at in range(1, 20):
        if at % 4 == 2:
            calls = tuple(Call(f"c{at}{n}", f"tool_{at % 13 + n}", '{"id":"7"}') for n in (0, 1))
            messages.append(Message("assistant", calls=calls))
            messages += [Message("tool", ("It is late.",), call_id=call.id) for call in calls]
        else:
            messages.append(said("user" if at % 2 else "assistant", at))
    tools = [Tool(f"tool_{n}", f"Does job {n} for an order.", SCHEMA) for n in range(14)]
    return api.new_request("m", messages, tools)


class Planted:
    """Flips at the rate `noise` by itself, and at the rate `effect` where `trigger` holds."""

    def __init__(self, trigger, seed=0, noise=0.1, effect=1.0):
        self.trigger, self.noise, self.effect = trigger, noise, effect
        self.rng = random.Random(seed)
        self.seen = []

    async def __call__(self, request):
        self.seen.append(request)
        flips = self.rng.random() < (self.effect if self.trigger(request) else self.noise)
        return Reply((calling("tool_0", {"id": "8" if flips else "7"}),))


@pytest.fixture(name="long_request", scope="session")
def _long_request():
    return long_request


@pytest.fixture(scope="session")
def planted():
    return Planted
