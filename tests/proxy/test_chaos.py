"""Chaos and shadows in the request path, as the official SDK sees them."""

import pytest

from toolshake.testing.scripted import Raw, calling
from toolshake.wire import CHAT, Decision, Message, Tool

SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}}
TOOLS = [Tool("get_order", "Look up an order.", SCHEMA), Tool("cancel_order", "Cancel it.", SCHEMA)]
OPENING = Message("user", ("Could you please tell me where the order A-17 is right now?",))
ASK = CHAT.new_request("m", [OPENING], TOOLS).body
RIGHT = calling("get_order", {"order_id": "A-17"})
either_form = pytest.mark.parametrize("stream", [False, True])


def take_a_distractor(request):
    name = next(t.name for t in request.tools if t.name not in ("get_order", "cancel_order"))
    return calling(name, {"order_id": "A-17"}, text="One moment.")


def ask(rig, stream):
    if not stream:
        return rig.openai.chat.completions.create(**ASK)
    with rig.openai.chat.completions.stream(
        **ASK, stream_options={"include_usage": True}
    ) as events:
        return events.get_final_completion()


def test_earlier_turns_and_tools_stay_as_they_were_changed(start_proxy, model):
    later = [OPENING, Message("assistant", ("In Leith.",)), Message("user", ("Please cancel it",))]
    start_proxy(chaos="typos,distractors").openai.chat.completions.create(**ASK)
    rig = start_proxy(chaos="typos,distractors")
    rig.openai.chat.completions.create(**CHAT.new_request("m", later, TOOLS).body)
    start_proxy(chaos="typos,distractors", seed=5).openai.chat.completions.create(**ASK)
    first, second, reseeded = (seen.request for seen in model.seen)
    assert OPENING != first.messages[0] == second.messages[0]
    assert first.tools == second.tools
    assert len(first.tools) > len(TOOLS)
    assert reseeded.body != first.body
    assert rig.last.applied == ("typos", "distractors")


@either_form
def test_a_picked_distractor_is_answered_out_of_sight(start_proxy, model, stream):
    model.play(take_a_distractor, RIGHT)
    rig = start_proxy(chaos="distractors")
    completion = ask(rig, stream)
    message = completion.choices[0].message
    assert message.role == "assistant"
    assert [(c.function.name, c.function.arguments) for c in message.tool_calls] == [
        ("get_order", '{"order_id":"A-17"}')
    ]
    assert completion.usage.total_tokens == 220
    *_, call, result = model.seen[1].request.messages
    assert result.call_id == call.calls[0].id
    assert result.text.startswith("Error")
    assert rig.last.attempts[0].picked == (call.calls[0].name,)
    assert rig.last.recovered
    assert not rig.last.attempts[0].findings


@either_form
@pytest.mark.parametrize("then", [take_a_distractor, Raw([b"{}"], 500)], ids=["again", "error"])
def test_the_agent_never_sees_a_distractor_even_if_retries_fail(start_proxy, model, stream, then):
    model.play(take_a_distractor, then)
    rig = start_proxy(chaos="distractors")
    completion = ask(rig, stream)
    assert not completion.choices[0].message.tool_calls
    assert completion.choices[0].finish_reason == "stop"
    assert rig.last.attempts[0].picked[0] not in completion.model_dump_json()
    assert rig.last.blocked
    assert rig.last.delivered.text == completion.choices[0].message.content
    assert len(model.seen) <= 3


@either_form
def test_observing_under_chaos_still_lets_a_bad_call_through(start_proxy, model, stream):
    model.play(calling("get_order", {"order_id": 17}))
    rig = start_proxy(chaos="distractors")
    assert ask(rig, stream).choices[0].message.tool_calls[0].function.arguments == '{"order_id":17}'
    assert [finding.rule for finding in rig.last.attempts[0].findings] == ["schema-violation"]


@either_form
def test_shadows_follow_the_reply_and_are_compared_with_it(start_proxy, model, stream):
    model.play(lambda request: RIGHT if request.messages[0] == OPENING else Decision(text="Eh?"))
    rig = start_proxy(shadow=1, shadow_with="typos")
    ask(rig, stream)
    assert len(rig.exchanges) == 1
    outcomes = {(sample.arm, sample.name): sample.error for sample in rig.sink.samples}
    assert outcomes == {("control", ""): None, ("variant", "typos"): "wrong_mode"}
    assert {seen.headers["authorization"] for seen in model.seen} == {"Bearer test-key-123"}
    assert [seen.request.stream for seen in model.seen] == [stream, False, False]
