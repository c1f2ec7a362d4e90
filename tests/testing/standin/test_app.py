import httpx2
import openai
import pytest

from toolshake.proxy.server import serve_in_thread
from toolshake.testing.standin import MODEL, StandIn, create_app
from toolshake.wire import APIS, Message, Tool

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


@pytest.fixture(scope="module")
def url():
    with serve_in_thread(create_app(StandIn(noise=0))) as running:
        yield f"{running.url}/v1"


async def post(url, body):
    async with httpx2.AsyncClient(trust_env=False) as http:
        response = await http.post(url, content=body)
    return response.status_code, response.headers["content-type"].split(";")[0], response.content


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS.values(), ids=APIS)
async def test_answers_on_every_api_under_its_own_name(url, api, stream):
    said = [Message("user", ("Weather in Oslo?",))]
    request = api.new_request("gpt-x", said, [Tool("weather", "", SCHEMA)], stream=stream)
    status, kind, body = await post(url + api.path, request.encode())
    reply = api.read(body)
    assert (status, kind) == (200, "text/event-stream" if stream else "application/json")
    assert reply.model == MODEL
    assert [(call.name, call.parse()) for call in reply.calls] == [("weather", {"city": "Oslo"})]


def test_the_sdk_lists_the_model_and_sees_usage_grow_with_length(url):
    http = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=url, api_key="any", http_client=http) as client:
        assert [model.id for model in client.models.list()] == [MODEL]
        short, long = (
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
            for text in ("Hi", "Hi " * 400)
        )
    assert long.usage.prompt_tokens - short.usage.prompt_tokens == pytest.approx(300, abs=2)


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/chat/completions", b"{", 400, b"not JSON"),
        ("/chat/completions", b"{}", 400, b"no list of messages"),
        ("/embeddings", b"{}", 404, b"/v1/embeddings"),
    ],
)
async def test_a_bad_request_gets_an_error_that_names_the_cause(url, path, body, status, cause):
    got, _, answer = await post(url + path, body)
    assert got == status
    assert cause in answer
