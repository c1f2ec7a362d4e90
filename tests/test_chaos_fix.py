import json
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parent.parent / "examples" / "chaos-fix"


def test_the_agent_passes_clean_fails_under_chaos_and_passes_once_fixed(toolshake, stack):
    command = [sys.executable, "-m", "toolshake.testing.standin", "--port", "0"]
    stand_in = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(stand_in.terminate)
    url = stand_in.stdout.readline().split()[-1]

    def passes(agent):
        flags = "-k", 1, "--seed", 1, "--chaos", "outage", "--parallel", 2, "--fail-under", 1
        done = toolshake(
            "run", "--upstream", url, *flags, "--json", sys.executable, EXAMPLE / agent
        )
        arms = json.loads(done.stdout)["arms"]
        assert "cut-stream" in arms["outage"]["perturbers"]
        return arms["clean"]["passed"], arms["outage"]["passed"], done.returncode

    assert passes("agent.py") == (1, 0, 1)
    assert passes("fixed_agent.py") == (1, 1, 0)
