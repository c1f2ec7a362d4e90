import pytest

from toolshake.suites.trials.environment import variables
from toolshake.suites.trials.plan import Trial


@pytest.mark.parametrize(
    ("inherited", "direct"),
    [
        ({}, "127.0.0.1,localhost"),
        (
            {"NO_PROXY": "a.test, localhost", "no_proxy": "b.test"},
            "b.test,a.test,localhost,127.0.0.1",
        ),
        ({"NO_PROXY": "*"}, "*"),
    ],
)
def test_loopback_joins_the_hosts_that_skip_an_http_proxy(inherited, direct):
    added = variables("http://127.0.0.1:1/t", Trial(), inherited)
    assert added["NO_PROXY"] == added["no_proxy"] == direct
