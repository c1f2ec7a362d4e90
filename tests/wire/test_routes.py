import pytest

from toolshake.wire import APIS, CHAT, MESSAGES, RESPONSES, Call, Message, Tool, api_for
from toolshake.wire.routes import read_request, side_route


@pytest.mark.parametrize(
    ("path", "api"),
    [
        ("/openai/deployments/d/chat/completions", CHAT),
        ("/openai/responses/", RESPONSES),
        ("/anthropic/v1/messages", MESSAGES),
        ("/v1/responses/compact", None),
        ("/v1/messages/count_tokens", None),
        ("/v1/threads/t/messages", None),
    ],
)
def test_a_route_is_known_by_its_ending(path, api):
    assert api_for("POST", path) is api
    assert api_for("GET", path) is None


@pytest.mark.parametrize("api", APIS.values(), ids=APIS)
@pytest.mark.parametrize(
    ("message", "tools"),
    [
        (Message("system", ("Be brief.",)), []),
        (Message("user", ("Hi",)), [Tool("f", schema={})]),
        (Message("assistant", calls=(Call("c", "f", "{}"),)), []),
    ],
)
def test_a_saved_body_shows_its_api(api, message, tools):
    assert read_request(api.new_request("m", [message], tools).body).api is api


@pytest.mark.parametrize(
    ("method", "path", "name"),
    [
        ("GET", "/v1/chat/completions/chatcmpl-1", "stored-responses"),
        ("GET", "/v1/Responses//resp_1/", "stored-responses"),
        ("POST", "/v1/responses/resp_1/cancel", "stored-responses"),
        ("POST", "/v1beta/models/m:generateContent", "gemini"),
        ("POST", "/v2/chat", "cohere"),
        ("POST", "/v1/agents/completions", "mistral-agents"),
        ("POST", "/v1/embeddings", ""),
    ],
)
def test_other_routes_that_carry_calls_are_named(method, path, name):
    assert side_route(method, path) == name
