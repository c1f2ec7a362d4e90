import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolshake.testing.standin import StandIn
from toolshake.wire import CHAT, Call, Message, Tool


def tool(name, description, required=None, /, **properties):
    required = list(properties) if required is None else required
    return Tool(
        name, description, {"type": "object", "properties": properties, "required": required}
    )


TEXT = {"type": "string"}
WEATHER = tool(
    "get_weather",
    "The forecast for a city.",
    ["city"],
    city=TEXT,
    unit={"enum": ["celsius", "fahrenheit"]},
)
TABLE = tool(
    "bookTable",
    "Reserve a table at a restaurant.",
    guests={"type": "integer"},
    date=TEXT,
    seating={"enum": ["inside", "terrace"]},
)
TICKET = tool("close_ticket", "Close a ticket. Confirm with the user first.", ticket_id=TEXT)
INVOICE = tool("get_invoice", "Read an invoice.", invoice_id=TEXT)
TOOLS = [WEATHER, TABLE, TICKET, INVOICE]
BOOKING = "Book a table on the terrace for 4 guests on May 3, 2031."
BOOKED = {"guests": 4, "date": "2031-05-03", "seating": "terrace"}


def user(text):
    return Message("user", (text,))


def answered(name, arguments, result):
    call = Message("assistant", calls=(Call("c1", name, arguments),))
    return [call, Message("tool", (result,), call_id="c1")]


def request(*messages, tools=TOOLS, **fields):
    turns = [user(m) if isinstance(m, str) else m for m in messages]
    return CHAT.new_request("m", turns, tools, **fields)


def decide(*messages, **fields):
    return StandIn(noise=0).decide(request(*messages, **fields))


def calls(*messages, **fields):
    return [(call.name, call.parse()) for call in decide(*messages, **fields).calls]


@pytest.mark.parametrize(
    ("said", "name", "arguments"),
    [
        ("What's the weather in New York?", "get_weather", {"city": "New York"}),
        ("Forecast for Oslo, in Celsius", "get_weather", {"city": "Oslo", "unit": "celsius"}),
        (BOOKING, "bookTable", BOOKED),
        ("Show invoice INV-2291", "get_invoice", {"invoice_id": "INV-2291"}),
        ("Show invoce INV-2291", "get_invoice", {"invoice_id": "INV-2291"}),
    ],
)
def test_picks_the_tool_and_reads_its_values(said, name, arguments):
    assert calls(said) == [(name, arguments)]


@pytest.mark.parametrize(
    ("properties", "said", "arguments"),
    [
        ({"email": TEXT}, "to a.b+c@example.org.", {"email": "a.b+c@example.org"}),
        ({"title": TEXT}, 'called "Q3, again"', {"title": "Q3, again"}),
        ({"address": TEXT}, "set the address to 12 Elm St.", {"address": "12 Elm St"}),
        ({"price": {"type": "number"}}, "at $1,299.50", {"price": 1299.5}),
        ({"n": {"type": ["integer", "null"]}}, "make it three", {"n": 3}),
        ({"urgent": {"type": "boolean"}}, "it is urgent", {"urgent": True}),
        ({"urgent": {"type": "boolean"}}, "it isn't urgent", {"urgent": False}),
        ({"ids": {"type": "array", "items": TEXT}}, "for X1 and X2", {"ids": ["X1", "X2"]}),
        ({"key": {"pattern": "^K\\d+$"}}, "with J7 or K9", {"key": "K9"}),
        (
            {"width": {"type": "integer"}, "height": {"type": "integer"}},
            "with height 20 and width 30",
            {"width": 30, "height": 20},
        ),
        (
            {"destination": TEXT, "origin": TEXT},
            "going from Rome to Bern",
            {"origin": "Rome", "destination": "Bern"},
        ),
        (
            {"box": {"properties": {"size": {"anyOf": [{"type": "null"}, {"type": "integer"}]}}}},
            "of size 7",
            {"box": {"size": 7}},
        ),
    ],
)
def test_reads_values_by_schema(properties, said, arguments):
    tools = [tool("submit", "", **properties)]
    assert calls(f"submit {said}", tools=tools) == [("submit", arguments)]


def test_small_talk_gets_text():
    decision = decide("Good morning!")
    assert decision.text
    assert not decision.calls


def test_asks_for_a_missing_value_then_uses_the_answer():
    question = decide("Book a table inside for 2 guests")
    assert "date?" in question.text
    assert calls("Book a table inside for 2 guests", question.as_message(), "2031-01-02") == [
        ("bookTable", {"guests": 2, "seating": "inside", "date": "2031-01-02"})
    ]


def test_a_new_topic_beats_an_open_question():
    question = decide("Book a table").as_message()
    assert calls("Book a table", question, "Get the weather forecast in Oslo") == [
        ("get_weather", {"city": "Oslo"})
    ]


def test_acts_on_yes_and_not_on_no():
    question = decide("Close ticket T-9").as_message()
    assert not question.calls
    assert calls("Close ticket T-9", question, "Yes") == [("close_ticket", {"ticket_id": "T-9"})]
    assert calls("Close ticket T-9", question, "No, don't close it.") == []


def test_reports_a_result_and_remembers_it():
    history = ["Hello", *answered("whoami", "{}", '{"last": {"invoice_id": "Z-5"}}')]
    told = decide(*history)
    assert "Z-5" in told.text
    assert calls(*history, told.as_message(), "Show the invoice") == [
        ("get_invoice", {"invoice_id": "Z-5"})
    ]


def test_listed_ids_become_parallel_calls_where_allowed():
    said = "Show invoices B-1, B-2 and B-3"
    assert [found["invoice_id"] for _, found in calls(said)] == ["B-1", "B-2", "B-3"]
    assert len(calls(said, parallel_tool_calls=False)) == 1


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("bookTable", json.dumps({**BOOKED, "guests": "4"})), ("bookTable", "```"), ("book", "{}")],
)
def test_mends_a_bad_call(name, arguments):
    failure = answered(name, arguments, "Error: the tool call is wrong")
    assert calls(BOOKING, *failure) == [("bookTable", BOOKED)]


def test_turns_to_another_tool_when_one_is_unavailable():
    tools = [INVOICE, tool("invoice_archive", "Old invoices.", invoice_id=TEXT)]
    failure = answered("get_invoice", '{"invoice_id": "B-1"}', "Error: tool unavailable")
    assert calls("Show invoice B-1", *failure, tools=tools) == [
        ("invoice_archive", {"invoice_id": "B-1"})
    ]


def test_does_not_repeat_a_sound_call_that_was_refused():
    decision = decide(BOOKING, *answered("bookTable", json.dumps(BOOKED), '{"error": "full"}'))
    assert not decision.calls
    assert "full" in decision.text


def test_obeys_tool_choice():
    named = {"type": "function", "function": {"name": "get_invoice"}}
    assert calls(BOOKING, tool_choice="none") == []
    assert len(calls("Good morning!", tool_choice="required")) == 1
    assert [name for name, _ in calls(BOOKING, tool_choice=named)] == ["get_invoice"]


def test_noise_is_repeatable_whatever_comes_between():
    asked, other = request(BOOKING), request("Show invoice B-1")
    quiet, busy, reseeded = StandIn(1, 0.3), StandIn(1, 0.3), StandIn(2, 0.3)
    answers = [quiet.decide(asked) for _ in range(30)]
    interleaved = [(busy.decide(other), busy.decide(asked))[1] for _ in range(30)]
    assert answers == interleaved
    assert answers != [reseeded.decide(asked) for _ in range(30)]
    assert len({call.arguments for answer in answers for call in answer.calls}) > 1


def test_makes_every_kind_of_slip_at_about_the_rate_asked_for():
    model = StandIn(noise=0.2)
    made = [call for _ in range(500) for call in model.decide(request(BOOKING)).calls]
    seen = Counter(
        kind
        for call in made
        for kind, found in {
            "invented": call.name != "bookTable",
            "fence": call.arguments.startswith("```"),
            "quoted": '"4"' in call.arguments,
            "case": "TERRACE" in call.arguments,
            "missing": not all(name in call.arguments for name in BOOKED),
        }.items()
        if found
    )
    assert len(seen) == 5
    assert 0.14 < seen.total() / len(made) < 0.26


def test_refuses_noise_out_of_range():
    with pytest.raises(ValueError, match="not 2"):
        StandIn(noise=2)


KEYWORDS = ["type", "properties", "required", "items", "enum", "$ref", "anyOf", "pattern", "id"]
SCHEMAS = st.recursive(
    st.sampled_from([None, True, 3, "#", "(", "array", "integer", "object", "id", "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner),
    max_leaves=10,
)


@given(SCHEMAS, st.text(st.characters()), st.text(st.characters()))
def test_any_schema_and_text_get_a_forced_call(schema, said, result):
    tools = [tool("act", "", value=schema), Tool("other", said, schema)]
    history = [said, *answered("act", said, result), f"act on 12 A-1 {said}"]
    assert decide(*history, tools=tools, tool_choice="required").calls


def test_a_schema_that_refers_to_itself_ends():
    looped = tool("act", "", **{f"p{n}": {"$ref": "#"} for n in range(50)})
    assert not decide("act", tools=[looped]).calls
