import os
import subprocess

import pytest

from toolshake.suites.trials import child
from toolshake.suites.trials.child import run_child


def sh(script, timeout_s=30, **env):
    return run_child(["sh", "-c", script], os.environ | env, timeout_s, lambda: False)


def runs(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize(
    ("script", "cause"),
    [("true", ""), ("exit 3", "exit status 3"), ("kill -KILL $$", "killed by SIGKILL")],
)
def test_the_cause_says_how_it_ended(script, cause):
    assert sh(script).cause == cause


@pytest.mark.parametrize(("ending", "timeout_s", "status"), [("wait", 0.5, None), ("true", 30, 0)])
def test_a_grandchild_that_ignores_sigterm_is_ended(ending, timeout_s, status, monkeypatch):
    monkeypatch.setattr(child, "_GRACE_S", 0.1)
    ended = sh(f"trap '' TERM; sleep 60 & echo $!; {ending}", timeout_s)
    assert ended.status == status
    assert not runs(str(int(ended.output)))


def test_only_the_tail_is_kept_and_it_holds_no_credential():
    ended = sh(r"seq 200000; printf '\033[31m%s\377' $MY_API_KEY >&2", MY_API_KEY="sk-12345678")
    assert ended.output.splitlines() == [*map(str, range(199982, 200001)), "[MY_API_KEY]\ufffd"]
