"""A support agent on the official SDK, and one task with its check. Exit status 0 is a pass."""

import json
import os
import sys

from openai import OpenAI

ORDERS = {"A1042": {"order_id": "A1042", "status": "shipped", "carrier": "DHL"}}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "get_order_status",
            "description": "Look up the status of an order.",
            "parameters": {
                "type": "object",
                "properties": {"order_id": {"type": "string"}},
                "required": ["order_id"],
            },
        },
    }
]

# The base URL comes from OPENAI_BASE_URL, and the SDK retries a 429 or a 500 by itself.
client = OpenAI(api_key=os.environ.get("OPENAI_API_KEY", "none"))


def ask(messages):
    """One turn of the model, streamed."""
    model = os.environ.get("MODEL", "stand-in")
    with client.chat.completions.stream(model=model, messages=messages, tools=TOOLS) as stream:
        return stream.get_final_completion().choices[0].message


def answer(question, ask):
    messages = [{"role": "user", "content": question}]
    for _ in range(4):
        message = ask(messages)
        if not message.tool_calls:
            return message.content or ""
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.function.name, "arguments": call.function.arguments},
            }
            for call in message.tool_calls
        ]
        messages.append({"role": "assistant", "content": message.content, "tool_calls": calls})
        for call in message.tool_calls:
            order_id = json.loads(call.function.arguments).get("order_id")
            result = json.dumps(ORDERS.get(order_id, {"error": "no such order"}))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return "Sorry, I couldn't find out."


def check(ask):
    reply = answer("What is the status of my order A1042?", ask)
    print(reply)
    sys.exit(0 if "shipped" in reply.lower() else 1)


if __name__ == "__main__":
    check(ask)
