import pytest

from toolshake.store.record import Exchange
from toolshake.suites.trials.traffic import Traffic


def exchange(status, error="", *applied):
    return Exchange("id", 0, "chat", "/", status=status, error=error, applied=applied)


@pytest.mark.parametrize(
    ("exchanges", "blamed"),
    [
        ([exchange(502, "down")], "down"),
        ([exchange(401, "bad key")], "bad key"),
        ([exchange(200, "overloaded")], "overloaded"),
        ([exchange(502, "down", "cut-stream")], "down"),
        ([exchange(502, "down"), exchange(429, "chaos", "rate-limit")], "down"),
        ([exchange(502, "down"), exchange(200)], ""),
        ([exchange(400, "bad request")], ""),
        ([exchange(500, "chaos", "server-error")], ""),
        ([exchange(200, "chaos", "cut-stream")], ""),
        ([exchange(200, "the agent hung up")], ""),
        ([], ""),
    ],
)
def test_the_upstream_is_blamed_only_for_its_own_last_failure(exchanges, blamed):
    assert Traffic.of(exchanges).upstream_error == blamed
