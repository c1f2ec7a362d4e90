from hypothesis import given
from hypothesis import strategies as st

from toolshake.dashboards.site.diffs import decision_diff, request_diff
from toolshake.wire import CHAT, Call, Decision, Message


def asking(*texts):
    return CHAT.new_request("m", [Message("user", (text,)) for text in texts], [])


def changes(diff):
    marked = (piece for pair in diff.pairs for piece in (*pair.before, *pair.after))
    return [tuple(piece) for piece in marked if piece.kind != "same"]


def test_a_change_deep_in_a_megabyte_is_found():
    filler = "word " * 200_000
    diff = request_diff(asking("Hi", filler + "cancel it"), asking("Hi", filler + "canel it"))
    assert changes(diff) == [("del", "cancel"), ("ins", "canel")]


def test_arguments_are_compared_by_path_whatever_the_order_of_calls():
    other = Call("1", "f", '{"id": 9}')
    old = Decision((other, Call("2", "f", '{"to": {"zip": "5", "tags": [1]}}')))
    new = Decision((Call("3", "f", '{"to": {"tags": [1], "zip": 5}}'), other))
    diff = decision_diff(old, new)
    assert [pair.label for pair in diff.pairs if pair.changed] == ["· to.zip"]
    assert changes(diff) == [("del", '"5"'), ("ins", "5")]


@given(st.text(min_size=1, max_size=60), st.text(min_size=1, max_size=60))
def test_each_side_reads_as_its_own_text(old, new):
    (pair,) = request_diff(asking(old), asking(new)).pairs
    assert ["".join(p.text for p in side) for side in (pair.before, pair.after)] == [old, new]
