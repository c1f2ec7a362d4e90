"""The calibration of the duplicate filter."""

from itertools import combinations

from toolshake.perturbers.tools.toolkit.similarity import DUPLICATE, is_duplicate, similarity
from toolshake.wire import Tool


def test_another_action_on_the_same_subject_is_no_duplicate():
    real = [Tool("get_order", "Read an order.")]
    assert is_duplicate(Tool("fetch_order_details", "Look an order up."), real)
    assert not is_duplicate(Tool("cancel_order", "Cancel an order."), real)


def test_most_rewritten_bfcl_tools_are_caught_and_most_neighbours_are_not(bfcl):
    versions, neighbours = {}, {}
    for case, request, _ in bfcl:
        for tool in request.tools:
            versions.setdefault(tool.name, {}).setdefault(tool.description, tool)
        if case.startswith(("multiple", "parallel_multiple")):
            neighbours |= {(a.name, b.name): (a, b) for a, b in combinations(request.tools, 2)}
    # One name with two descriptions is one job. The second loses the telltale name.
    twins = [list(found.values())[:2] for found in versions.values() if len(found) > 1]
    caught = sum(similarity(a, Tool("", b.description)) >= DUPLICATE for a, b in twins)
    lost = sum(similarity(a, b) >= DUPLICATE for a, b in neighbours.values())
    print(f"caught {caught}/{len(twins)}, lost {lost}/{len(neighbours)}")
    assert caught / len(twins) >= 0.9
    assert lost / len(neighbours) <= 0.3
