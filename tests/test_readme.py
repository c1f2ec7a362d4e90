"""The README's code blocks, run in order in a copy of examples/, as a newcomer would paste them.

Three things differ. Servers take free ports, BFCL is read from the test data, and what makes an
environment is left to .ci/run.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from toolshake.proxy import Settings
from toolshake.testing.standin.__main__ import DEFAULT_PORT

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text(encoding="utf-8")
STAND_IN = f"http://127.0.0.1:{DEFAULT_PORT}"
PROXY = f"http://127.0.0.1:{Settings.model_fields['port'].default}"
STEPS = {}


def step(pattern):
    """Says how to run, and check, the lines that match."""
    return lambda function: STEPS.setdefault(pattern, function)


def plan(markdown):
    """Each command or file of the page, with its step. One without a step is refused."""
    planned = []
    fenced = re.findall(r"^ *(```|~~~)(.*)\n((?:.*\n)*?) *\1", markdown, re.MULTILINE)
    for _, language, block in fenced:
        if language == "yaml":
            planned.append((shipped_file, block))
            continue
        assert language == "sh", f"no way to run a block of {language!r}"
        for line in filter(None, (re.sub(r"(^|\s+)#.*", "", line) for line in block.splitlines())):
            known = [run for pattern, run in STEPS.items() if re.fullmatch(pattern, line)]
            assert len(known) == 1, f"no way to run {line!r}"
            assert set(re.findall(r"\w+://[^/\s]*", line)) <= {STAND_IN, PROXY}, line
            planned.append((known[0], line))
    return planned


class Terminal:
    def __init__(self, folder, stack, fixture):
        self.folder, self.stack, self.fixture = folder, stack, fixture
        self.urls = {}
        self.stop_proxy = lambda: None
        # Nothing listens here, so whatever is meant for another host fails on this one.
        dead_end = stack.enter_context(socket.socket())
        dead_end.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        self.env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "HTTP_PROXY": nowhere,
            "HTTPS_PROXY": nowhere,
            "NO_PROXY": "127.0.0.1",
            "PIP_NO_INDEX": "1",
            "COLUMNS": "200",
        }

    def local(self, line):
        for written in (STAND_IN, PROXY):
            if written in line:
                line = line.replace(written, self.urls[written])
        return line

    def run(self, line, status=0):
        done = subprocess.run(
            ["bash", "-uc", self.local(line)],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    def start(self, line, written):
        """Starts the server that the README has at `written`, and returns how to stop it."""
        log = self.folder / f"{time.monotonic_ns()}.log"
        with log.open("wb") as file:
            command = ["bash", "-uc", f"exec {line} --port 0"]
            server = subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=file, stderr=file
            )

        def stop():
            server.terminate()
            assert server.wait(60) == 0, log.read_text()

        self.stack.callback(stop)
        while not (found := re.search(r"(?:base_url|is at) +(http://\S+)/v1\s", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.02)
        self.urls[written] = found[1]
        return stop

    def serve(self, line):
        self.stop_proxy()
        self.stop_proxy = self.start(line, PROXY)

    @contextmanager
    def proxy(self):
        with httpx2.Client(base_url=self.urls[PROXY], trust_env=False, timeout=60) as client:
            yield client

    def wait_for_report(self, holds):
        """Records are written a moment after the reply."""
        deadline = time.monotonic() + 60
        with self.proxy() as client:
            while not holds(report := client.get("/_toolshake/api/report").json()):
                assert time.monotonic() < deadline, report
                time.sleep(0.1)


def shipped_file(terminal, block):
    name, _, text = block.removeprefix("# ").partition("\n")
    assert (terminal.folder / name).read_text(encoding="utf-8") == text


@step(r"make [\w-]+")
def make(terminal, line):
    assert f"\n{line.split()[1]}:" in (ROOT / "Makefile").read_text()


@step(r"pip install \.")
def install(terminal, line):
    assert "[project.scripts]\ntoolshake =" in (ROOT / "pyproject.toml").read_text()


@step(r"cd examples/[\w-]+")
def change_folder(terminal, line):
    terminal.folder /= line.split()[1]


@step(r"python -m toolshake\.testing\.standin &")
def stand_in(terminal, line):
    terminal.start(line.removesuffix(" &"), STAND_IN)


@step(r"URL=\S+")
def set_url(terminal, line):
    terminal.env["URL"] = terminal.local(line.removeprefix("URL="))


@step(r"toolshake serve --upstream \$URL")
def serve(terminal, line):
    terminal.serve(line)
    with terminal.proxy() as client:
        assert "<html" in client.get("/_toolshake/").text


@step(r"OPENAI_BASE_URL=\S+ python agent\.py")
def agent(terminal, line):
    assert "shipped" in terminal.run(line)
    terminal.wait_for_report(lambda report: (report["exchanges"], report["calls"]) == (2, 1))


@step(r"toolshake report")
def report(terminal, line):
    said = terminal.run(line)
    assert "toolshake-stand-in (2)" in said
    assert "No rule objected" in said


@step(r"toolshake check .*")
def check(terminal, line):
    said = terminal.run(line, status=1)
    assert re.search(r"log.jsonl:2: .*\n +look-before-cancel +cancel_order", said)
    assert re.search(r"log.jsonl:3: .*\n +refund-cap +refund", said)
    assert "2 findings in 2 conversations, 0 unchecked" in said


@step(r"toolshake serve .* --mode enforce")
def enforce(terminal, line):
    terminal.serve(line)
    ask = f"OPENAI_BASE_URL={PROXY}/v1 python agent.py Refund %d for order B20"
    assert "Refunds over 500 need a person." in terminal.run(ask % 900)
    assert "need a person" not in terminal.run(ask % 90)
    terminal.wait_for_report(lambda report: report["findings"] == {"refund-cap": 1})


@step(r"toolshake perturbers")
def perturbers(terminal, line):
    assert re.search(r"typos .*\n.*\n +before .*\n +after ", terminal.run(line))


@step(r"toolshake run .* -- python agent\.py")
def trials(terminal, line):
    said = terminal.run(line.replace("run ", "run --db trials.db ", 1))
    assert re.search(r"clean +4 of 4 +1 +100.0%", said)
    assert re.search(r"wild +[0-4] of 4 +1 ", said)
    assert json.loads(terminal.run("toolshake report --db trials.db --json"))["chaos"]


@step(r"toolshake serve .* --shadow 0\.1")
def shadow(terminal, line):
    terminal.serve(line)
    body = json.loads((terminal.folder / "requests.jsonl").read_text().splitlines()[0])
    with terminal.proxy() as client:
        for number in range(50):
            named = {"x-toolshake-conversation": str(number)}
            client.post("/v1/chat/completions", json=body, headers=named).raise_for_status()
    terminal.wait_for_report(lambda report: 0 < report["consistency"]["control"]["n"] < 15)


@step(r"toolshake probe .*")
def probe(terminal, line):
    said = terminal.run(line)
    for name in ("typos", "distractors"):
        assert re.search(rf"pass  {name}: excess flip rate .* 12 requests", said)


@step(r"toolshake bench bfcl .*")
def bench(terminal, line):
    data = terminal.fixture("shared_data").resolve() / "bfcl"
    said = terminal.run(f"{line} --data {shlex.quote(str(data))}")
    assert "not a language model" in said
    for condition in ("original", "rephrased", "expanded"):
        assert re.search(rf"{condition} +[1-9][\d.]+%.*\n.*n=20", said), said


@pytest.mark.timeout(600)
def test_the_examples_do_what_they_say(tmp_path, stack, request):
    shutil.copytree(
        ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.db*")
    )
    terminal = Terminal(tmp_path, stack, request.getfixturevalue)
    planned = plan(README)
    assert {run for run, _ in planned} == {shipped_file, *STEPS.values()}
    for run, text in planned:
        run(terminal, text)


@pytest.mark.parametrize(
    "block",
    [
        "```python\nprint(1)\n```",
        "```\ntoolshake report\n```",
        "```sh\ntoolshake prune\n```",
        "```sh\nURL=https://models.example.com/v1\n```",
    ],
)
def test_a_block_that_cannot_be_run_here_is_refused(block):
    with pytest.raises(AssertionError):
        plan(block)
