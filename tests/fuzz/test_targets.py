import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "name", sorted(path.stem.removesuffix("_target") for path in HERE.glob("*_target.py"))
)
def test_a_target_holds_on_seeded_inputs(name):
    command = [sys.executable, "-W", "error", HERE / "run.py", name, "--seeded", "200"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stderr, done.stdout) == ("", f"{name}: 200 passed\n")
