import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolshake.wire import jsonio
from toolshake.wire.jsonio import LimitError, check_depth, check_values, loads, loads_strict

TEXT = st.text('"\\,[]{}aé\n', max_size=6)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner)
)


def children(value):
    return list(value.values()) if type(value) is dict else value if type(value) is list else []


def depth(value):
    return 1 + max(map(depth, children(value)), default=0) if type(value) in (dict, list) else 0


def count(value):
    return sum(1 + count(child) for child in children(value))


@given(VALUES)
def test_depth_is_exact(value):
    check_depth(value, depth(value))
    with pytest.raises(LimitError):
        check_depth([value], depth(value))


@given(VALUES, st.integers(1, 9), st.sampled_from(["utf-8", "utf-16", None]))
def test_values_are_counted_outside_strings_wherever_a_step_ends(value, step, encoding):
    text = json.dumps([value], ensure_ascii=False)
    data = text.encode(encoding) if encoding else text
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonio, "MAX_VALUES", count([value]))
        check_values(data)
        patch.setattr(jsonio, "MAX_VALUES", count([value]) - 1)
        patch.setattr(jsonio, "_STEP_BYTES", step)
        with pytest.raises(LimitError):
            check_values(data)


@pytest.mark.parametrize("step", range(1, 8))
def test_no_escape_makes_text_count_as_values(monkeypatch, step):
    monkeypatch.setattr(jsonio, "MAX_VALUES", 2)
    monkeypatch.setattr(jsonio, "_STEP_BYTES", step)
    texts = ['\\\\",[{,\\', '",,"[[\\",,']
    assert loads(json.dumps(texts).encode()) == texts


@pytest.mark.parametrize(("read", "limit"), [(loads, 100), (loads_strict, 64)])
@pytest.mark.parametrize("over", [1, 2000, 100_000])
def test_nesting_stops_at_the_limit(read, limit, over):
    assert depth(read("[" * limit + "]" * limit)) == limit
    with pytest.raises(LimitError, match=f"limit of {limit} levels"):
        read("[" * (limit + over) + "]" * (limit + over))
