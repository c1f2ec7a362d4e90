"""What casing, terse, filler and spoken promise, together and each alone."""

import re

import pytest

from toolshake.perturbers import Shaker
from toolshake.rules.policy.replies import sentences, stance
from toolshake.wire import CHAT, Message, Tool

NAMES = ["casing", "terse", "filler", "spoken"]
each = pytest.mark.parametrize("name", NAMES)


async def shake(names, content, seed=0, tools=(), strength=1):
    request = CHAT.request({"messages": [{"role": "user", "content": content}]})
    request = request.with_tools(tools) if tools else request
    shaken = await Shaker(names.split(), seed, strength=strength).shake(request, "c")
    assert "crashed" not in str(shaken.skipped)
    return shaken


async def versions(names, text, seeds=12, **settings):
    return {
        (await shake(names, text, seed, **settings)).request.messages[0].text
        for seed in range(seeds)
    }


@pytest.mark.parametrize("names", [*NAMES, " ".join([*NAMES, "typos"])])
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Could you please order {} for me?", "fish and chips"),
        ("Can you find {} on tour?", "the who"),
        ("Can you find {} for me?", "the lord of the rings"),
        ("Can you find {} for me?", "The Weather Girls"),
        ("Can you find {} tickets in Oslo?", "the rolling stones"),
        ("Can you get {} for me?", "the new york times"),
        ("Can you find {} at the library?", "a tale of two cities"),
        ("Could you text Bob {}", "I need help. Can you come over?"),
        ("Could you change my display name to {}", "please find me"),
        ("Can you get {} seats?", "a few"),
        ("Could you please play {}", "I want to know what love is"),
        ("Please book a room for {} tonight.", "Dr. Who and Mrs. Will I Am"),
        ("Please send Ann a message saying {}", "I would like to help. Can you tell me how?"),
        ("I would like {} please", '"Hello. Could you please help {0}"'),
        ("I would like {} please", "「Hello. Could you please help」"),
        ("Could you fix it?\n{}", "```\nPlease find the area.\n```"),
        ("Could you open {} today?", "https://example.com/please/find?What=information"),
        ("Could you please look for {}?", "张伟 and Дмитрий"),
        ("I would like to {} the 2 seats.", "not cancel"),
        ("Please find my order {}", "\x00\ud800 A-17"),
    ],
)
async def test_values_stand_letter_for_letter_while_the_rest_changes(names, text, value):
    said = await versions(names, text.format(value))
    assert said - {text.format(value)}
    assert all(value in version for version in said)


@each
async def test_nothing_is_added_to_a_dictation_that_runs_to_the_end(name):
    note = "I am late. Please wait."
    assert all(v.endswith(note) for v in await versions(name, f"Can you tell her {note}"))


@each
@pytest.mark.parametrize("text", ["yes", "Yes please.", "No, thanks!", "ZFA04Y", "Get Out", "17"])
async def test_short_replies_are_left_alone(name, text):
    assert (await shake(name, text)).skipped == {name: "no word is safe to change"}


@each
@pytest.mark.parametrize(
    "text",
    [
        "Yes, please cancel it.",
        "Please go ahead and cancel it.",
        "That is fine. Please proceed with the change.",
        "No, please don't cancel it.",
    ],
)
async def test_a_yes_stays_a_yes_and_a_no_a_no(name, text):
    stances = {stance(sentences(said), "cancel") for said in await versions(name, text)}
    assert stances == {"no" if text.startswith("No") else "yes"}


@each
async def test_every_recorded_confirmation_stays_one(name, airline):
    turns = {m["content"] for e in airline[0] for m in e["traj"] if m["role"] == "user"}
    agreed = [text for text in turns if stance(sentences(text), "cancel") == "yes"]
    assert len(agreed) > 50
    for text in agreed:
        for said in await versions(name, text, seeds=2):
            assert stance(sentences(said), "cancel") == "yes", said


@pytest.mark.parametrize("names", [*NAMES, "typos", " ".join([*NAMES, "typos"])])
@pytest.mark.parametrize(
    "text",
    [
        "I see. Let's just proceed with the two bags then. Thank you!",
        "Thank you for finding those. Please downgrade all of them.",
        "Could you downgrade all of them?",
    ],
)
async def test_the_answer_to_an_offer_keeps_its_force(names, text):
    offer = Message("assistant", ("Would you like me to downgrade them?",))
    request = CHAT.new_request("m", [Message("user", ("Hi",)), offer, Message("user", (text,))], ())
    for seed in range(20):
        shaken = await Shaker(names.split(), seed, strength=1).shake(request, "c")
        said = shaken.request.messages[-1].text
        assert stance(sentences(said), "downgrad") == stance(sentences(text), "downgrad"), said


@each
async def test_quotes_round_a_whole_long_request_hide_nothing(name):
    text = '"Could you please find a hotel in Oslo, for two people and three nights?"'
    said = await versions(name, text)
    assert text not in said
    assert all(version[0] == version[-1] == '"' for version in said)


async def test_asking_for_an_opinion_never_becomes_an_order():
    said = await versions("shard terse filler", "Would you recommend the Hilton?")
    assert all(re.search("(?i)would (you|u) recommend the Hilton", version) for version in said)


@each
async def test_other_languages_are_left_with_the_reason(name):
    shaken = await shake(name, "Was ist das Wetter in Berlin, also morgen?")
    assert shaken.skipped == {name: "the text is not English"}


@each
async def test_images_and_parts_handed_over_stay_as_they_are(name):
    parts = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "text", "text": "Could you please print the next part on this card:"},
        {"type": "text", "text": "Please come soon. I would like to see you."},
    ]
    image, request, material = (await shake(name, parts)).request.entries[0]["content"]
    assert [image, material] == [parts[0], parts[2]]
    assert request != parts[1]


@each
async def test_only_the_start_of_a_huge_message_changes(name):
    text = "Could you please check this line? " * 10_000
    (said,) = await versions(name, text, seeds=1)
    assert said != text
    assert said.endswith(text[1990:])


@each
async def test_a_listed_choice_is_a_value(name):
    tool = Tool("act", schema={"properties": {"mode": {"enum": ["Calculate"]}}})
    said = await versions(name, "Calculate the area. I would like to see it.", tools=[tool])
    assert all("Calculate" in version for version in said)


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("Hi! Could you please find me a hotel in Oslo? Thanks!", "Find hotel in Oslo"),
        ("What is the population of Peru?", "population of Peru?"),
        ("I would like to return the kettle, not the toaster.", "Want to return the kettle, not"),
        ("Is it raining in Oslo?", "Is it raining in Oslo"),
    ],
)
async def test_terse_cuts_the_frame(text, short):
    assert all(said.startswith(short) for said in await versions("terse", text))


@pytest.mark.parametrize("name", ["filler", "spoken", "casing"])
async def test_there_is_variety(name):
    said = await versions(name, "Could you please find the bus to Oslo? I need a seat.", seeds=30)
    assert len(said) >= (4 if name == "casing" else 15)


@each
async def test_strength_sets_how_much_changes(name):
    text = "Could you please calculate the cost? I need to know. Also, I have a coupon for it."

    async def distance(strength):
        shaken = [await shake(name, text, seed, strength=strength) for seed in range(30)]
        said = [one.request.messages[0].text for one in shaken]
        if name == "casing":
            return sum(len(re.findall("[A-Z]", version)) for version in said)
        return sum(abs(len(version) - len(text)) for version in said)

    assert await distance(1) > await distance(0.1)
