import jsonschema
from hypothesis import given, settings
from hypothesis import strategies as st

from toolshake.rules.schema.quick import surely_valid

KEYS = st.sampled_from("abc")
SCALARS = st.sampled_from([None, True, False, 0, 1, 1.0, 1.5, "a", "1"])
VALUES = st.recursive(SCALARS, lambda v: st.lists(v, max_size=2) | st.dictionaries(KEYS, v))
TYPES = st.sampled_from(["array", "boolean", "integer", "null", "number", "object", "string"])


def around(inner):
    keywords = {
        "type": TYPES | st.lists(TYPES, min_size=1, unique=True),
        "properties": st.dictionaries(KEYS, inner),
        "items": inner,
        "additionalProperties": inner,
        "required": st.lists(KEYS, unique=True),
        "enum": st.lists(SCALARS),
        "minimum": st.just(1),
        "description": st.just("about"),
    }
    picks = st.lists(st.sampled_from(list(keywords)), max_size=3)
    return picks.flatmap(lambda names: st.fixed_dictionaries({n: keywords[n] for n in names}))


@settings(max_examples=600, derandomize=True, deadline=None)
@given(around(st.recursive(st.booleans() | st.just({}), around, max_leaves=4)), VALUES)
def test_a_quick_yes_is_never_wrong(schema, value):
    assert not surely_valid(schema, value) or jsonschema.Draft202012Validator(schema).is_valid(
        value
    )


def test_an_everyday_call_gets_one_and_its_faults_do_not():
    leg = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}
    schema = {
        "properties": {"cabin": {"enum": ["economy"]}, "legs": {"type": "array", "items": leg}},
        "additionalProperties": False,
    }
    assert surely_valid(schema, {"cabin": "economy", "legs": [{"seats": 2}]})
    for wrong in ({"cabin": "first"}, {"legs": [{"seats": True}]}, {"legs": [{}]}, {"more": 1}):
        assert not surely_valid(schema, wrong)
