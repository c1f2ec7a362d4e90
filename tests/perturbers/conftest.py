import pytest

from toolshake.suites.bfcl.cases import categories_in, load
from toolshake.wire import CHAT


@pytest.fixture(scope="session")
def bfcl(shared_data):
    """Each BFCL case as (id, request, gold calls), with its schemas as published."""
    folder = shared_data / "bfcl"
    return [
        (
            case.id,
            CHAT.new_request("m", case.messages, case.declared),
            [{gold.name: gold.accepted} for gold in case.gold],
        )
        for case in load(folder, sorted(categories_in(folder)))
    ]
