"""The same agent, which now asks again when a stream breaks."""

import time

import agent
from openai import APIConnectionError

TRIES = 3


def ask(messages):
    """Tools run only once a turn is whole, so a broken turn is safe to ask for again."""
    for attempt in range(TRIES - 1):
        try:
            return agent.ask(messages)
        except APIConnectionError:
            time.sleep(0.2 * 2**attempt)
    return agent.ask(messages)


if __name__ == "__main__":
    agent.check(ask)
