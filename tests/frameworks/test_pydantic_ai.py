"""Pydantic AI, on Chat Completions."""

import pytest
from openai import AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


async def read_events(context, events):
    async for _ in events:
        pass


@pytest.mark.parametrize("stream", [False, True])
async def test_an_agent_loop(shop, stream):
    async with AsyncOpenAI(base_url=shop.url + "/v1", api_key="test-key") as client:
        model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))
        agent = Agent(model, tools=shop.tools)
        result = await agent.run(
            shop.question, event_stream_handler=read_events if stream else None
        )
    shop.check(result.output, api="chat", stream=stream)
    assert result.usage.input_tokens == 400
