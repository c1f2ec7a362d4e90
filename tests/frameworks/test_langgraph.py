"""LangGraph, on the Messages API."""

import pytest
from langchain_anthropic import ChatAnthropic
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@pytest.mark.parametrize("stream", [False, True])
def test_an_agent_loop(shop, stream):
    model = ChatAnthropic(model="m", base_url=shop.url, api_key="test-key", streaming=stream)
    bound = model.bind_tools(shop.tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(shop.tools))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    with model._client:
        messages = graph.compile().invoke({"messages": [("user", shop.question)]})["messages"]
    shop.check(messages[-1].text, api="messages", stream=stream)
    assert messages[1].usage_metadata["total_tokens"] == 220
