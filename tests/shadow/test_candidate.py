import pytest

from toolshake.shadow import ShadowSettings
from toolshake.shadow.experiment import Experiment
from toolshake.wire import CHAT, MESSAGES, RESPONSES

GEMINI = {"function": {"name": "f"}, "extra_content": {"google": {"thought_signature": "s"}}}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}


@pytest.mark.parametrize(
    ("api", "entry", "fields", "reason"),
    [
        (CHAT, {"role": "assistant", "tool_calls": [GEMINI]}, {}, "signed"),
        (MESSAGES, {"role": "assistant", "content": [THINKING]}, {}, "signed"),
        (RESPONSES, {"type": "reasoning", "id": "rs_1"}, {}, "signed"),
        (RESPONSES, {"role": "user", "content": "Go"}, {"previous_response_id": "r"}, "holds"),
    ],
)
async def test_a_bound_request_goes_to_no_candidate(question, api, entry, fields, reason):
    free = api.new_request("m", question.messages, question.tools)
    bound = free.with_fields(**{free.history_key: [*free.entries, entry]}, **fields)
    experiment = Experiment([], candidate_model="next")
    assert (await experiment.plan(free, "c")).questions[-1].shaken.request.model == "next"
    plan = await experiment.plan(bound, "c")
    assert [each.arm for each in plan.questions] == ["control"]
    assert reason in plan.skipped[0]


@pytest.mark.parametrize(
    ("fields", "missing"),
    [
        ({"candidate_model": "next", "candidate_key_env": "KEY"}, "--candidate-url"),
        ({"candidate_url": "http://localhost/v1"}, "--candidate-model"),
    ],
)
def test_half_a_candidate_is_refused(fields, missing):
    with pytest.raises(ValueError, match=missing):
        ShadowSettings(**fields)
