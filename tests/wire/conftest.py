import json
from dataclasses import dataclass

import anthropic
import httpx2
import openai
import pytest

ASK = [{"role": "user", "content": "Tide?"}]


@dataclass
class Got:
    """What an agent has once the SDK has read a reply."""

    id: str
    text: str
    calls: list
    usage: tuple | None
    final: object = None

    def __eq__(self, other):
        return (self.id, self.text, self.calls, self.usage) == other


class Sdk:
    """The official SDKs, reading bytes that we hand them."""

    def __init__(self):
        self._data, self._type = b"", ""
        http = httpx2.Client(transport=httpx2.MockTransport(self._answer))
        settings = {"api_key": "k", "base_url": "http://model.test", "http_client": http}
        self.openai, self.anthropic = openai.OpenAI(**settings), anthropic.Anthropic(**settings)

    def _answer(self, request):
        return httpx2.Response(200, content=self._data, headers={"content-type": self._type})

    def _endpoint(self, api, data, content_type):
        self._data, self._type = data, content_type
        if api.name == "chat":
            return self.openai.chat.completions, {"model": "m", "messages": ASK}
        if api.name == "responses":
            return self.openai.responses, {"model": "m", "input": ASK}
        return self.anthropic.messages, {"model": "m", "messages": ASK, "max_tokens": 9}

    def whole(self, api, data):
        endpoint, ask = self._endpoint(api, data, "application/json")
        return getattr(self, f"_{api.name}")(endpoint.create(**ask))

    def events(self, api, data):
        """Through `create(stream=True)`."""
        endpoint, ask = self._endpoint(api, data, "text/event-stream")
        return list(endpoint.create(**ask, stream=True))

    def stream(self, api, data):
        """Through the `.stream()` helper. The plain events must tell the same story."""
        endpoint, ask = self._endpoint(api, data, "text/event-stream")
        noun = {"chat": "completion", "responses": "response", "messages": "message"}[api.name]
        with endpoint.stream(**ask) as stream:
            list(stream)
            got = getattr(self, f"_{api.name}")(getattr(stream, f"get_final_{noun}")())
        events = self.events(api, data)
        if api.name == "responses":
            _check_responses(events, got)
        if api.name == "messages":
            blocks = list(range(len(got.final.content)))
            for kind in ("content_block_start", "content_block_stop"):
                assert [event.index for event in events if event.type == kind] == blocks
            assert [event.type for event in events].count("message_start") == 1
        return got

    def _chat(self, final):
        said = final.choices[0].message
        assert said.role == "assistant"
        calls = [(c.function.name, _parse(c.function.arguments)) for c in said.tool_calls or ()]
        usage = final.usage and (final.usage.prompt_tokens, final.usage.completion_tokens)
        return Got(final.id, said.content or "", calls, usage, final)

    def _responses(self, final):
        calls = [(i.name, _parse(i.arguments)) for i in final.output if i.type == "function_call"]
        return Got(final.id, final.output_text, calls, _usage(final), final)

    def _messages(self, final):
        text = "".join(block.text for block in final.content if block.type == "text")
        calls = [(block.name, block.input) for block in final.content if block.type == "tool_use"]
        return Got(final.id, text, calls, _usage(final), final)


def _parse(arguments):
    return json.loads(arguments or "{}")


def _usage(final):
    return final.usage and (final.usage.input_tokens, final.usage.output_tokens)


def _check_responses(events, got):
    def of(kind):
        return [event for event in events if event.type == f"response.{kind}"]

    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert [e.output_index for e in of("output_item.added")] == list(range(len(got.final.output)))
    assert "".join(event.delta for event in of("output_text.delta")) == got.text
    finished = [event.item for event in of("output_item.done")]
    assert [item.id for item in finished] == [item.id for item in got.final.output]
    assert "".join(p.text for i in finished if i.type == "message" for p in i.content) == got.text
    for places in (
        [event.delta for event in of("function_call_arguments.delta")],
        [event.arguments for event in of("function_call_arguments.done")],
        [item.arguments for item in finished if item.type == "function_call"],
    ):
        assert list(map(_parse, places)) == [arguments for _, arguments in got.calls]


@pytest.fixture(scope="session")
def sdk():
    return Sdk()


@pytest.fixture(scope="session")
def attempt():
    """Feeds a gate one attempt. Gives what went out, and the reply to judge."""

    def run(gate, *chunks):
        out = b"".join(map(gate.feed, chunks))
        rest, reply = gate.finish()
        return out + rest, reply

    return run
