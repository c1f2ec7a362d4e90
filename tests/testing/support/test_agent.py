from dataclasses import replace

import openai
import pytest

from toolshake.proxy.server import serve_in_thread
from toolshake.testing.standin import StandIn, create_app
from toolshake.testing.support import SupportAgent, customers


def serve(noise, customer, stream):
    http = openai.DefaultHttpxClient(trust_env=False)
    with (
        serve_in_thread(create_app(StandIn(noise=noise))) as running,
        openai.OpenAI(base_url=f"{running.url}/v1", api_key="any", http_client=http) as client,
    ):
        agent = SupportAgent(client, "m", customer.shop())
        for line in customer.lines:
            agent.reply(line, stream=stream)
    return agent


@pytest.mark.parametrize("stream", [False, True])
def test_a_confirmed_cancellation_reaches_the_shop(stream):
    customer = customers(2)[1]
    orders = serve(0, customer, stream).shop.orders.values()
    assert [order.status for order in orders] == ["cancelled", "pending"]
    assert customer.orders[0].status == "pending"


def test_every_bad_call_gets_an_error_and_the_customer_an_answer():
    customer = customers(5)[4]
    agent = serve(1, replace(customer, lines=customer.lines * 4), stream=True)
    made = [call["id"] for message in agent.messages for call in message.get("tool_calls", ())]
    results = [message for message in agent.messages if message["role"] == "tool"]
    assert made
    assert [result["tool_call_id"] for result in results] == made
    assert all('"error"' in result["content"] for result in results)
    assert agent.messages[-1]["role"] == "assistant"
