import pytest

from toolshake.store.record import Exchange
from toolshake.suites.trials.traffic import Traffic


def exchange(status, error="", by=""):
    return Exchange("id", 0, "chat", "/", status=status, error=error, ended_by=by)


@pytest.mark.parametrize(
    ("exchanges", "blamed"),
    [
        ([exchange(502, "down")], "down"),
        ([exchange(401, "bad key")], "bad key"),
        ([exchange(200, "overloaded")], "overloaded"),
        ([exchange(200, "the agent model is overloaded")], "the agent model is overloaded"),
        ([exchange(502, "down"), exchange(200, "cut", "chaos")], ""),
        ([exchange(502, "down"), exchange(429, "rate-limit", "chaos")], "down"),
        ([exchange(502, "down"), exchange(200)], ""),
        ([exchange(400, "bad request")], ""),
        ([exchange(500, "server-error", "chaos")], ""),
        ([exchange(200, "cut-stream", "chaos")], ""),
        ([exchange(200, "the agent hung up", "agent")], ""),
        ([], ""),
    ],
)
def test_the_upstream_is_blamed_only_for_its_own_last_failure(exchanges, blamed):
    assert Traffic.of(exchanges).upstream_error == blamed
