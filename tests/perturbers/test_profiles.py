import pytest

from toolshake.perturbers.profiles import SHIPPED, ChaosSettings
from toolshake.wire import CHAT, Message


@pytest.mark.parametrize("name", SHIPPED)
def test_no_shipped_profile_changes_the_task(name):
    perturbers = ChaosSettings().shaker([name], 0).perturbers
    assert {perturber.expects for perturber in perturbers} == {"same"}


def test_a_named_perturber_beats_a_profile_which_beats_the_common_options():
    settings = ChaosSettings(
        profiles={"mine": {"typos": 0.2, "latency": {"strength": 1}}, "listed": ["shuffle"]},
        perturbers={"latency": {"strength": 0.1, "delay_ms": 5}},
    )
    assert settings.resolve(["typos", "mine", "listed", "casing=0.3"]) == {
        "typos": {"probability": 1},
        "latency": {"strength": 1, "delay_ms": 5},
        "shuffle": {},
        "casing": {"probability": 0.3},
    }


@pytest.mark.parametrize(
    ("settings", "names", "cause"),
    [
        ({}, ["typos=often"], "typos=0.3"),
        ({}, ["typos=2"], "probability must be from 0 to 1"),
        ({}, ["outtage"], "did you mean 'outage'"),
        ({"profiles": {"p": {"typo": 1}}}, [], "did you mean 'typos'"),
        ({"profiles": {"typos": ["typos"]}}, [], "a perturber's name"),
        ({"perturbers": {"latency": {"delay_ms": "1s"}}}, ["latency"], "delay_ms"),
    ],
)
def test_a_mistake_is_named(settings, names, cause):
    with pytest.raises(ValueError, match=cause):
        ChaosSettings(**settings).shaker(names, 0)


async def test_a_probability_picks_whole_conversations():
    shaker = ChaosSettings().shaker(["typos=0.3"], 0)
    asking = Message("user", ("Could you please help?",))
    turns = [
        CHAT.new_request("m", [asking, *[Message("assistant", ("Hm",)), asking] * n])
        for n in (0, 2)
    ]
    hits = [
        [bool((await shaker.shake(turn, str(n))).applied) for n in range(400)] for turn in turns
    ]
    assert hits[0] == hits[1]
    assert 90 <= sum(hits[0]) <= 150
