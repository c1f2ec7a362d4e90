"""A support agent on the official `openai` SDK. It knows nothing of toolshake."""

import json

from openai import OpenAI
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import (
    ChatCompletionMessage,
    ChatCompletionMessageFunctionToolCallParam,
    ChatCompletionMessageParam,
)

from .shop import TOOLS, Shop, ShopError

PROMPT = (
    "You are the support agent of an online shop. Use the tools to help the customer. "
    "Ask for any value that you lack, and never make one up. Keep your replies short."
)
MAX_STEPS = 4


class SupportAgent:
    """One conversation with one customer."""

    def __init__(self, client: OpenAI, model: str, shop: Shop) -> None:
        self.client = client
        self.model = model
        self.shop = shop
        self.messages: list[ChatCompletionMessageParam] = [{"role": "system", "content": PROMPT}]

    def reply(self, text: str, *, stream: bool = False) -> str:
        """Answer the customer, calling tools until the model has something to say."""
        self.messages.append({"role": "user", "content": text})
        answer = "Sorry, I couldn't do that. A colleague will be in touch."
        for _ in range(MAX_STEPS):
            message = self._ask(stream)
            calls = [call for call in message.tool_calls or () if call.type == "function"]
            if not calls:
                answer = message.content or answer
                break
            made: list[ChatCompletionMessageFunctionToolCallParam] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.function.name, "arguments": call.function.arguments},
                }
                for call in calls
            ]
            self.messages.append(
                {"role": "assistant", "content": message.content, "tool_calls": made}
            )
            for call in calls:
                result = json.dumps(self._run(call.function.name, call.function.arguments))
                self.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        self.messages.append({"role": "assistant", "content": answer})
        return answer

    def _ask(self, stream: bool) -> ChatCompletionMessage:
        create = self.client.chat.completions.create
        if not stream:
            return create(model=self.model, messages=self.messages, tools=TOOLS).choices[0].message
        state = ChatCompletionStreamState()
        with create(
            model=self.model,
            messages=self.messages,
            tools=TOOLS,
            stream=True,
            stream_options={"include_usage": True},
        ) as chunks:
            for chunk in chunks:
                state.handle_chunk(chunk)
        return state.current_completion_snapshot.choices[0].message

    def _run(self, name: str, arguments: str) -> object:
        """A bad call is answered with an error, so that the model can mend it."""
        if name not in self.shop.tools:
            return {"error": f"there is no tool named {name}"}
        try:
            return self.shop.tools[name](**json.loads(arguments))
        except ShopError as error:
            return {"error": str(error)}
        except (TypeError, ValueError) as error:
            return {"error": f"bad arguments: {error}"}
