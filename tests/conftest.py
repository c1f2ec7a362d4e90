import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public benchmark data, which the repository doesn't hold."""
    folder = Path(os.environ.get("TOOLSHAKE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no benchmark data: set TOOLSHAKE_TEST_DATA (see docs/contributing.md)")
    return folder
