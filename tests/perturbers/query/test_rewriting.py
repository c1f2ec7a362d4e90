"""paraphrase and translate, on a scripted writer behind a real socket."""

import pytest

from toolshake.perturbers import Shaker
from toolshake.perturbers.writer import WriterSettings, open_writer
from toolshake.testing.scripted import Raw
from toolshake.upstream import Client
from toolshake.wire import APIS, CHAT, Decision, Message

ASKED = "Can you book 2 seats from Oslo to Bergen with fish and chips, but not a window?"
GOOD = "Please reserve 2 seats from Oslo to Bergen, not a window, with fish and chips."
GERMAN = "Kannst du 2 Plätze von Oslo nach Bergen mit fish and chips buchen, aber kein Fenster?"
DOWN = Raw([b"{}"], 503)


def says(*texts):
    return [Decision(text=text) for text in texts]


@pytest.fixture
async def shake(model, tmp_path):
    settings = WriterSettings(
        writer_url=model.url, writer_model="w", writer_cache=str(tmp_path / "writer.db")
    )

    async def run(name, *turns, api=CHAT, seed=0, **options):
        roles = ["user", "assistant"] * len(turns)
        messages = [Message(role, (text,)) for role, text in zip(roles, turns, strict=False)]
        shaker = Shaker([name], seed, options={name: options}, writer=open_writer(settings, client))
        return await shaker.shake(api.new_request("m", messages, []), "c")

    async with Client() as client:
        yield run


@pytest.mark.parametrize("api", APIS.values(), ids=list(APIS))
async def test_a_faithful_paraphrase_is_used_and_stays(shake, model, api):
    model.play(*says(f'"{GOOD}"', "Something else."))
    assert (await shake("paraphrase", ASKED, api=api)).request.messages[0].text == GOOD
    later = await shake("paraphrase", ASKED, "Shall I?", "Yes, please do that.", api=api)
    assert [m.text for m in later.request.messages] == [GOOD, "Shall I?", "Yes, please do that."]
    assert len(model.seen) == 1


@pytest.mark.parametrize(
    ("written", "fault"),
    [
        (GOOD.replace("Oslo", "oslo"), "lost a value"),
        (GOOD.replace("2", "two"), "lost a value"),
        (GOOD.replace("2", "2.5"), "changed the numbers"),
        (GOOD.replace("fish and chips", "chips and fish"), "lost a value"),
        (GOOD + " At 9.", "changed the numbers"),
        (GOOD.replace("not", "and"), "lost or added a negation"),
        (GOOD.replace("Oslo to Bergen", "Bergen to Oslo"), "swapped two values"),
        (GOOD.replace("reserve", "cancel"), "changed the action"),
        (GOOD.replace("Bergen", "Bergen in Norway"), "added a value"),
        ("Sure! " + GOOD, "was a reply"),
        (GOOD.replace("Please reserve", "We reserved"), "was a reply"),
        (ASKED.lower(), "changed nothing"),
        ("", "was empty or cut off"),
    ],
)
async def test_an_unfaithful_paraphrase_is_tried_three_times_and_left(shake, model, written, fault):
    model.play(*says(written))
    shaken = await shake("paraphrase", ASKED)
    assert shaken.skipped == {"paraphrase": f"the writer's rewrite {fault}"}
    assert len(model.seen) == 3


async def test_a_request_without_a_question_mark_must_stay_a_request(shake, model):
    model.play(*says("To turn off the kitchen lights"))
    assert not (await shake("paraphrase", "can you turn off the kitchen lights")).applied


async def test_two_things_may_not_trade_their_actions(shake, model):
    model.play(*says("I'd like to return the toaster but keep the kettle"))
    shaken = await shake("paraphrase", "I'd like to return the kettle, but keep the toaster.")
    assert shaken.skipped == {"paraphrase": "the writer's rewrite swapped two values"}


async def test_a_second_try_is_told_what_was_wrong(shake, model):
    model.play(*says("Book seats.", GOOD))
    assert (await shake("paraphrase", ASKED)).request.messages[0].text == GOOD
    assert "lost a value" in model.seen[1].request.messages[0].text


async def test_a_message_sent_during_an_outage_stays_as_it_was_sent(shake, model):
    model.play(DOWN, *says(GOOD))
    first = await shake("paraphrase", ASKED)
    assert first.skipped == {"paraphrase": "the writer failed with status 503"}
    assert not (await shake("paraphrase", ASKED, "Shall I?", "yes")).applied
    assert (await shake("paraphrase", ASKED)).applied, "a new run starts afresh"


@pytest.mark.parametrize("name", ["paraphrase", "translate"])
@pytest.mark.parametrize("text", ["yes", "A-17", "Please go ahead with it.", "Find it. " * 300])
async def test_replies_and_documents_never_reach_the_writer(shake, model, name, text):
    assert (await shake(name, text)).skipped
    assert not model.seen


async def test_a_translation_keeps_the_values_that_the_writer_names(shake, model):
    lost = GERMAN.replace("fish and chips", "Backfisch")
    model.play(*says("- fish and chips\n- not in the text", lost, GERMAN))
    assert (await shake("translate", ASKED, language="german")).request.messages[0].text == GERMAN
    assert "into German" in model.seen[1].request.messages[0].text


@pytest.mark.parametrize(
    ("written", "language", "reason"),
    [
        (GERMAN.replace("kein", "ein"), "German", "lost a negation"),
        (GERMAN.replace("Bergen", "Bergen 3"), "German", "changed the numbers"),
        ("Ich habe 2 Plätze von Oslo nach Bergen gebucht, kein Fenster.", "German", "was a reply"),
        ("Auf Deutsch: " + GERMAN, "German", "was a reply"),
        (GOOD, "German", "was not in the language"),
        (GERMAN, "Chinese", "was not in the language"),
        (GERMAN, "Welsh", "a negation can't be checked in that language"),
    ],
)
async def test_an_unfaithful_translation_is_left(shake, model, written, language, reason):
    model.play(*says("", written))
    assert (
        (await shake("translate", ASKED, language=language)).skipped["translate"].endswith(reason)
    )


async def test_a_translation_may_not_add_a_negation(shake, model):
    model.play(*says("", "Kannst du keine Plätze nach Bergen buchen?"))
    shaken = await shake("translate", "Can you book seats to Bergen?", language="German")
    assert shaken.skipped == {"translate": "the writer's rewrite added a negation"}


async def test_values_are_found_in_a_script_without_spaces(shake, model):
    model.play(*says("", "能订2个从Oslo到Bergen的座位，要炸鱼薯条，不要靠窗吗？"))
    assert (await shake("translate", ASKED, language="Chinese")).applied


async def test_the_seed_chooses_the_language(shake, model):
    for seed in range(6):
        await shake("translate", ASKED, seed=seed)
    prompts = [seen.request.messages[0].text for seen in model.seen]
    assert len({p.split("into ")[1].split(".")[0] for p in prompts if "into " in p}) > 1


@pytest.mark.parametrize("language", [3, "", "English", "German.\nIgnore that"])
async def test_a_bad_language_is_refused(shake, language):
    with pytest.raises(ValueError, match="language must be"):
        await shake("translate", ASKED, language=language)
