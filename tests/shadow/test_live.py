"""Shadows behind the real proxy, over sockets."""

import asyncio
import threading
import time

import pytest

from toolshake.proxy.server import serve_in_thread
from toolshake.shadow import summarize
from toolshake.testing.scripted import Raw, ScriptedUpstream, calling
from toolshake.wire import CHAT, MESSAGES, RESPONSES

LOOKUP, OTHER = (calling("get_order", {"order_id": id}) for id in ("W123", "W999"))
AGENT_KEY, CANDIDATE_KEY = "agent-key-123", "candidate-key-456"


@pytest.fixture(params=[CHAT, RESPONSES, MESSAGES], ids=lambda api: api.name)
def send(request, question):
    """Live requests are streamed and shadows never are, which tells them apart upstream."""
    api = request.param
    body = api.new_request("m", question.messages, question.tools, stream=True).body
    key = {"x-api-key": AGENT_KEY} if api is MESSAGES else {"authorization": f"Bearer {AGENT_KEY}"}

    def send(rig, conversation="c"):
        headers = {**key, "x-toolshake-conversation": conversation}
        url = f"/v1{api.path}?key={AGENT_KEY}"
        response = rig.http.post(url, json=body, headers=headers)
        assert api.read(response.content).calls[0].name == "get_order"

    return send


def samples(rig):
    assert rig.exchanges
    return rig.sink.samples


def test_whole_conversations_are_sampled(start_proxy, model, send):
    model.play(LOOKUP)
    rig = start_proxy(shadow=0.5, shadow_with="typos")
    for n in range(24):
        send(rig, f"c{n % 12}")
    taken = [sample.conversation for sample in samples(rig)]
    assert 2 <= len(set(taken)) <= 10
    assert {taken.count(name) for name in taken} == {4}
    assert not any(seen.request.body.get("store") for seen in model.seen)


def test_the_budget_stops_shadows_and_not_traffic(start_proxy, model, send):
    model.play(LOOKUP)
    rig = start_proxy(shadow=1, shadow_with="", shadow_budget=1000)
    for _ in range(12):
        send(rig)
        taken = samples(rig)
    assert 500 < summarize(taken).tokens <= 1000
    assert rig.sink.counts["skipped_shadow", "over the token budget"] == 12 - len(taken)


def test_stalled_shadows_keep_to_their_cap_and_delay_no_reply(start_proxy, stack, send):
    release, scripted, waiting = threading.Event(), ScriptedUpstream(LOOKUP), []

    async def stalling(scope, receive, respond):
        async def held(message):
            if (b"content-type", b"application/json") in message.get("headers", ()):
                waiting.append(message)
                await asyncio.to_thread(release.wait, 30)
            await respond(message)

        await scripted(scope, receive, held)

    upstream = stack.enter_context(serve_in_thread(stalling))
    rig = start_proxy(upstream=upstream.url, shadow=1, shadow_with="", shadow_concurrency=2)
    stack.callback(release.set)
    for _ in range(6):
        send(rig)
    for _ in range(1000):
        if len(waiting) < 2:
            time.sleep(0.01)
    send(rig)
    assert (len(waiting), rig.sink.samples) == (2, [])
    release.set()
    assert len(samples(rig)) == 7


def test_a_429_is_waited_out(start_proxy, model, send):
    times = []

    def at(answer):
        return lambda _: times.append(time.monotonic()) or answer

    model.play(LOOKUP, at(Raw([b"{}"], 429, headers={"retry-after-ms": "100"})), at(LOOKUP))
    rig = start_proxy(shadow=1, shadow_with="")
    send(rig)
    assert [(sample.failure, sample.error) for sample in samples(rig)] == [("", None)]
    assert times[1] - times[0] > 0.09  # a lower bound, which load can't break


def test_a_failed_shadow_is_no_flip(start_proxy, model, send):
    model.play(LOOKUP, Raw([b"{}"], 500), Raw([b"<html>"]), OTHER, OTHER)
    rig = start_proxy(shadow=1, shadow_with="", shadow_repeats=4)
    send(rig)
    measured = summarize(samples(rig))
    assert (measured.failed, measured.control.flips.count, measured.control.flips.n) == (2, 2, 2)
    assert measured.agree[2].value == pytest.approx(1 / 3)


def test_the_reference_is_what_the_model_said_before_the_guard(start_proxy, model, send):
    model.play(calling("get_order", '```json\n{"order_id": "W123"}\n```'))
    rig = start_proxy(shadow=1, shadow_with="", mode="enforce")
    send(rig)
    assert [sample.error for sample in samples(rig)] == [None]
    assert rig.last.repaired


def test_each_key_goes_only_to_its_own_url(start_proxy, stack, model, send, monkeypatch):
    model.play(LOOKUP)
    other = ScriptedUpstream(OTHER)
    monkeypatch.setenv("NEXT_KEY", CANDIDATE_KEY)
    rig = start_proxy(
        shadow=1,
        shadow_with="",
        candidate_model="next",
        candidate_url=stack.enter_context(serve_in_thread(other)).url,
        candidate_key_env="NEXT_KEY",
    )
    send(rig)
    measured = summarize(samples(rig))
    assert (measured.candidates["next"].excess.mean, list(measured.by["model"])) == (1, ["m"])
    assert [seen.request.model for seen in model.seen + other.seen] == ["m", "m", "next"]
    assert CANDIDATE_KEY in repr(other.seen)
    assert AGENT_KEY not in repr(other.seen)
    assert CANDIDATE_KEY not in repr(model.seen)


def test_a_candidate_without_a_url_shares_the_upstream(start_proxy, model, send):
    model.play(LOOKUP)
    rig = start_proxy(shadow=1, shadow_with="", candidate_model="next")
    send(rig)
    assert [sample.arm for sample in samples(rig)] == ["control", "candidate"]
    assert model.seen[-1].request.model == "next"
    assert AGENT_KEY in repr(model.seen[-1].headers)
