"""Injected transport faults, as the official SDKs meet them."""

import anthropic
import httpx2
import openai
import pytest

from toolshake.wire import APIS, Decision, Message

ASKING = [Message("user", ("Hello there",))]
BODIES = {name: api.new_request("m", ASKING).body for name, api in APIS.items()}
every_api = pytest.mark.parametrize("api", APIS)


def create(rig, api, max_retries, **fields):
    if api == "messages":
        client = anthropic.Anthropic(
            base_url=rig.url, api_key="k", max_retries=max_retries, http_client=rig.http
        )
        return client.messages.create(**BODIES[api], **fields)
    client = rig.openai.with_options(max_retries=max_retries)
    resource = client.responses if api == "responses" else client.chat.completions
    return resource.create(**BODIES[api], **fields)


@every_api
def test_a_rate_limit_is_the_providers_own_and_clears_on_the_next_try(start_proxy, model, api):
    rig = start_proxy(chaos="rate-limit")
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)) as caught:
        create(rig, api, 0)
    answer = caught.value.response
    assert answer.json()["error"]["type"] == (
        "rate_limit_error" if api == "messages" else "requests"
    )
    assert (answer.headers["retry-after"], model.seen) == ("1", [])
    assert create(rig, api, 0).id
    assert [(e.status, e.applied) for e in rig.exchanges] == [(429, ("rate-limit",)), (200, ())]


@every_api
def test_the_sdks_own_retries_outlast_the_worst_outage(start_proxy, api):
    always = {"probability": 1, "strength": 1}
    rig = start_proxy(chaos="worst", profiles={"worst": {"server-error": always}})
    assert create(rig, api, 2).id
    *failed, last = [exchange.status for exchange in rig.exchanges]
    assert (len(failed), last) == (2, 200)
    assert set(failed) <= {500, 529 if api == "messages" else 503}


@every_api
@pytest.mark.parametrize("mode", ["observe", "enforce"])
def test_a_cut_stream_breaks_in_its_middle_and_can_be_asked_again(start_proxy, model, api, mode):
    model.play(Decision(text="word " * 100))
    rig = start_proxy(chaos="cut-stream", mode=mode)
    route, body, got = "/v1" + APIS[api].path, {**BODIES[api], "stream": True}, []
    with (
        rig.http.stream("POST", route, json=body) as answer,
        pytest.raises(httpx2.RemoteProtocolError),
    ):
        got.extend(answer.iter_raw())
    assert 0 < len(b"".join(got)) < len(model.sent[0]) * 0.7
    assert (rig.last.delivered, rig.last.error) == (None, "chaos cut the stream")
    assert APIS[api].read(rig.http.post(route, json=body).content).decision.text == "word " * 100


def test_latency_trips_the_agents_timeout_before_the_model_is_asked(start_proxy, model):
    rig = start_proxy(chaos="latency", perturbers={"latency": {"delay_ms": 60_000}})
    with pytest.raises(openai.APITimeoutError):
        create(rig, "chat", 0, timeout=0.1)
    assert (rig.last.error, model.seen) == ("the agent hung up", [])


def test_faults_leave_the_requests_bytes_alone_and_repeat_with_the_seed(start_proxy, model):
    def statuses(seed):
        rig = start_proxy(chaos="rate-limit=0.5", seed=seed)
        sent = [b'{"messages": [{"role": "user",   "content": "%d"}]}' % n for n in range(40)]
        found = [rig.http.post("/v1/chat/completions", content=body).status_code for body in sent]
        assert model.seen[-1].body in sent
        return found

    first = statuses(1)
    assert 10 <= first.count(429) <= 30
    assert first == statuses(1) != statuses(2)
