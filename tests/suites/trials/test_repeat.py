import subprocess

from toolshake.suites.trials.plan import Trial
from toolshake.suites.trials.repeat import repeater


def test_a_shell_reads_the_line_back_word_for_word():
    command = ["python", "-c", "print('a\\b')\nprint(\"é\")", "$HOME; `x`", "", "\x1b[0m"]
    flags = {"command": command, "timeout": 5.0, "rules": ("a b.yaml", "retail"), "mode": "enforce"}
    line = repeater(flags)(Trial(("typos", "outage"), 3, -2))
    assert line.isprintable()
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"], text=True)
    assert words.split("\0")[:-1] == [
        *["toolshake", "run", "--mode", "enforce", "--rules", "a b.yaml", "--rules", "retail"],
        *["--timeout", "5.0", "--chaos", "typos,outage", "--seed", "-2", "--trial", "3", "--"],
        *command,
    ]


def test_a_url_with_a_credential_is_left_out():
    urls = {
        "upstream": "http://me:secret@127.0.0.1/v1",
        "writer_url": "http://127.0.0.1?key=secret",
    }
    line = repeater({"command": ["true"], "timeout": 600, **urls})(Trial())
    assert "secret" not in line
    assert '--upstream "$UPSTREAM" --writer-url "$WRITER_URL"' in line
