"""Playing the customers' conversations against a base URL, several at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

import openai

from ...wire.jsonio import as_obj, as_text, digest
from .agent import SupportAgent
from .customers import Customer

_AT_ONCE = 4


class NoAnswerError(Exception):
    """The model answered nothing at all. The message is the server's, and may quote the key."""


def play(
    base_url: str,
    model: str,
    api_key: str,
    customers: Sequence[Customer],
    on_done: Callable[[], object] = lambda: None,
) -> list[str]:
    """Hold every conversation, and return the error of each one that broke off.

    The very first turn goes alone, so that a wrong URL, key or model costs one request.
    """
    # The base URL is our own proxy: HTTP_PROXY must not divert the traffic, or the key with it.
    http = openai.DefaultHttpxClient(trust_env=False)
    pool = ThreadPoolExecutor(_AT_ONCE, thread_name_prefix="toolshake-customer")
    with openai.OpenAI(base_url=base_url, api_key=api_key, http_client=http) as client:
        agents = [SupportAgent(_named(client, each), model, each.shop()) for each in customers]
        if error := _converse(agents[0], customers[0].lines[:1], 0):
            raise NoAnswerError(error)
        try:
            jobs = [pool.submit(_converse, agents[0], customers[0].lines[1:], 1)]
            jobs += [
                pool.submit(_converse, agents[at], customers[at].lines, at)
                for at in range(1, len(customers))
            ]
            for _ in as_completed(jobs):
                on_done()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return [error for job in jobs if (error := job.result())]


def _named(client: openai.OpenAI, customer: Customer) -> openai.OpenAI:
    """Perturbers are seeded by the conversation's name, so a steady name makes runs repeatable."""
    name = f"demo-{digest(customer.lines)[:12]}"
    return client.with_options(default_headers={"x-toolshake-conversation": name})


def _converse(agent: SupportAgent, lines: Sequence[str], first_turn: int) -> str:
    try:
        for turn, line in enumerate(lines, first_turn):
            agent.reply(line, stream=turn % 2 == 1)
    except openai.APIStatusError as error:
        said = as_text(as_obj(error.body).get("message")) or error.message
        return f"{said.removeprefix('toolshake: ')} (HTTP {error.status_code})"
    except openai.OpenAIError as error:
        return str(error)
    except (AttributeError, AssertionError, LookupError, TypeError, ValueError):
        # The SDK doesn't validate, so a web page or an empty stream fails only when it is read.
        return "the reply is not a chat completion; is this the base URL of a model?"
    return ""
