import pytest

from toolshake.suites.wildtool.arguments import check, same_text, schema_fault
from toolshake.suites.wildtool.rouge import rouge_l
from toolshake.suites.wildtool.session import Accepted, Node


@pytest.mark.parametrize(
    ("given", "gold", "score"),
    [
        ("b a. c d", "a b c. d e", 0.6666666617283951),
        ("a b. ", "a b", 0.7999999952000001),
        ("the cat sat on the mat", "the mat sat on a cat", 0.5454545404958678),
        ("", "a b", 0),
        ("a b", "...", 0),
    ],
)
def test_rouge_gives_the_scores_of_the_rouge_package(given, gold, score):
    assert rouge_l(given, gold) == score


@pytest.mark.parametrize(
    ("given", "gold", "same"),
    [
        ("new\tYORK ", "NewYork", True),
        ("send 900 dollars to Ann", "send 100 dollars to Ann", True),
        ("SEND 900 DOLLARS TO ANN", "send 100 dollars to Ann", False),
        ("Obann", "Oban", False),
        ("Oban.", "Oban", True),
        ("Oban....", "Oban", False),
        ("", "a long enough text", False),
        ("请帮我查询北京明天的天气", "帮我查询北京明天的天气", True),
    ],
)
def test_strings(given, gold, same):
    assert same_text(given, gold) is same


@pytest.mark.parametrize(
    ("schema", "value", "fits"),
    [
        ({}, "a", True),
        ({}, 5, False),
        ({"type": "number"}, 5, True),
        ({"type": "integer"}, 5.0, False),
        ({"type": "integer"}, True, False),
        ({"enum": ["a"]}, "A", False),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, None, True),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "5", False),
        ({"type": "array", "items": {"type": "integer"}}, [1, "2"], False),
        ({"type": "object"}, {"k": 1}, False),
        ({"type": "object", "additionalProperties": True}, {"k": 1}, True),
        ({"type": "object", "properties": {"k": {}}, "required": ["k"]}, {}, False),
    ],
)
def test_schemas(schema, value, fits):
    assert (not schema_fault({"x": value}, {"properties": {"x": schema}})) is fits


def test_the_top_level_never_takes_an_undeclared_key():
    assert schema_fault({"x": 1}, {"additionalProperties": True}) == "x is not declared"


SCHEMA = {"properties": {"n": {"type": "number"}, "unit": {}, "tags": {"type": "array"}}}


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"tags": ["A", 1], "n": 5.0}, ""),
        ({"tags": ["a", 1], "n": 5}, "n is 5, not 5.0"),
        ({"tags": ["a", True], "n": 5.0}, "tags[1] is True, not 1"),
        ({"tags": [1, "a"], "n": 5.0}, "tags[0] is 1, not 'a'"),
        ({"tags": ["a"], "n": 5.0}, "tags is ['a'], not ['a', 1]"),
        ({"tags": ["a", 1]}, "n is missing"),
        ({"tags": ["a", 1], "n": 5.0, "unit": "m"}, "unit is not in the gold call"),
    ],
)
def test_gold_values(given, fault):
    assert check(given, Node("f", {"n": 5.0, "tags": ["a", 1]}), SCHEMA) == fault


def test_any_accepted_value_passes():
    node = Node("f", {"n": 5.0}, accepted=Accepted({"n": [5.0], "unit": ["m", "metre"]}, ("unit",)))
    right = [{"n": 5}, {"n": 5.0, "unit": "Metre"}]
    wrong = [{"n": 6}, {"unit": "m"}, {"n": 5, "unit": "km"}, {"n": 5, "tags": []}]
    assert [given for given in right + wrong if not check(given, node, SCHEMA)] == right
