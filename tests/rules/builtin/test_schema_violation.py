import socket

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
SLOW = "^(a|aa)+$"
BAIT = "a" * 80 + "!"


@pytest.fixture(scope="session")
def field(judge):
    def run(schema, value, **options):
        return judge(("refund", {"x": value}), schema={"properties": {"x": schema}}, **options)

    return run


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"allOf": [{"type": "string"}], "nullable": True}, None, 1),
        ({"pattern": r"^\p{L}+$"}, "Ærø", "1"),
        ({"pattern": r"^\d+$"}, "12", "12\n"),
        ({"pattern": r"^[$]\$(?<n>a)$"}, "$$a", "a"),
        ({"$schema": DRAFT_7, "pattern": r"^\p{L}$"}, "é", "1"),
        ({"patternProperties": {r"\p{Lu}": {}}, "additionalProperties": False}, {"É": 1}, {"e": 1}),
        (
            {"allOf": [{"patternProperties": {r"\p{Lu}": {}}}], "unevaluatedProperties": False},
            {"É": 1},
            {"e": 1},
        ),
        ({"multipleOf": 0.01}, 19.99, 19.995),
        ({"multipleOf": 0.5, "maximum": 10**400}, 10**400, 10**400 + 1),
        ({"type": "integer"}, 5.0, True),
        ({"items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"uniqueItems": True}, [1, True, {"a": 1}, {"a": 2}], [{"a": [1]}, {"a": [1.0]}]),
        ({"enum": [1, [0]]}, 1.0, [False]),
        ({"maxLength": 1}, "\ud800", "\ud800\0"),
    ],
)
def test_a_schema_means_what_its_author_meant(field, schema, good, bad):
    verdict = field(schema, good)
    assert (verdict.findings, verdict.unchecked) == ((), ())
    assert [f.rule for f in field(schema, bad).findings] == ["schema-violation"]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "dict"},
        {"required": "id"},
        {"multipleOf": 0},
        {"pattern": "("},
        {"pattern": "((a{999}){999}){999}"},
        {"$ref": "#/nowhere"},
        {"$ref": "#/properties/x"},
        {"$ref": "#/properties/x/default", "default": {"type": "dict"}},
    ],
)
def test_an_unusable_schema_is_unchecked(field, schema):
    verdict = field(schema, "a")
    assert (verdict.findings, verdict.out_of_time) == ((), False)
    assert "schema" in verdict.unchecked[0]
    assert "crashed" not in verdict.unchecked[0]


def test_a_ref_is_never_fetched(field, tmp_path):
    (tmp_path / "s.json").write_text('{"type": "string"}')
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for url in (f"http://127.0.0.1:{server.getsockname()[1]}/", (tmp_path / "s.json").as_uri()):
            verdict = field({"$ref": url}, 1)
            assert (verdict.findings, verdict.unchecked_calls) == ((), (0,))
        with pytest.raises(BlockingIOError):
            server.accept()


DOUBLING = {str(n): {"allOf": [{"$ref": f"#/properties/x/$defs/{n + 1}"}] * 2} for n in range(40)}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": SLOW}, BAIT),
        ({"$schema": DRAFT_7, "not": {"pattern": SLOW}}, BAIT),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {BAIT: 1}),
        ({"unevaluatedProperties": False, "patternProperties": {SLOW: {}}}, {BAIT: 1}),
        ({"$defs": {**DOUBLING, "40": {}}, "$ref": "#/properties/x/$defs/0"}, 1),
    ],
)
def test_endless_work_stops_at_the_budget(field, schema, value):
    verdict = field(schema, value, budget_s=0.15)
    assert (verdict.findings, verdict.out_of_time) == ((), True)


@pytest.mark.parametrize(
    ("schema", "value", "reason"),
    [
        ({"items": {"required": ["a", "b"]}}, [{}], "`x[0].a`, `x[0].b` are required."),
        ({"enum": ["low", "high"]}, "Low", '`x` must be one of "low", "high", but is "Low".'),
        (
            {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            "5",
            '`x` must be of type integer or null, but is "5".',
        ),
        ({"anyOf": [{"type": "null"}, {"maximum": 3}]}, 5, "`x` must be at most 3, but is 5."),
        (
            {"properties": {"seats": {}}, "additionalProperties": False},
            {"seat": 1},
            '`x.seat` is not allowed. Did you mean "seats"?',
        ),
    ],
)
def test_the_reason_says_what_to_change(field, schema, value, reason):
    assert field(schema, value).findings[0].reason == reason


KEYS = st.sampled_from("ab")
VALUES = st.recursive(
    st.sampled_from([None, 0, 2, 2.0, 3, "a", "b"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=4,
)
SCHEMAS = st.recursive(
    st.sampled_from(
        [
            True,
            False,
            {"type": "integer"},
            {"enum": [2, "a"]},
            {"uniqueItems": True},
            {"required": ["a"]},
            {"multipleOf": 2},
        ]
    ),
    lambda inner: (
        st.dictionaries(
            st.sampled_from(
                [
                    "additionalProperties",
                    "unevaluatedProperties",
                    "unevaluatedItems",
                    "items",
                    "not",
                    "contains",
                ]
            ),
            inner,
            max_size=2,
        )
        | st.dictionaries(
            st.sampled_from(["anyOf", "oneOf", "allOf", "prefixItems"]),
            st.lists(inner, min_size=1, max_size=2),
            max_size=2,
        )
        | st.dictionaries(
            st.sampled_from(["properties", "patternProperties"]), st.dictionaries(KEYS, inner)
        )
    ),
    max_leaves=5,
)


@given(SCHEMAS, SCHEMAS, VALUES)
def test_our_keywords_agree_with_the_stock_validator(field, first, second, value):
    both = isinstance(first, dict) and isinstance(second, dict)
    schema = {**first, **second} if both else first
    verdict = field(schema, value)
    assert verdict.unchecked == ()
    assert (not verdict.findings) == jsonschema.Draft202012Validator(schema).is_valid(value)
