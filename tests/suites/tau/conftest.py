import pytest

from toolshake.suites.tau.domain import load_domain


@pytest.fixture(scope="session")
def domains(shared_data):
    return {name: load_domain(shared_data / "tau" / name) for name in ("airline", "retail")}
