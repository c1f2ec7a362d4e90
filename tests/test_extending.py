"""The files and commands of docs/extending.md, taken from the page."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from toolshake.testing.scripted import calling
from toolshake.wire import Decision

ROOT = Path(__file__).parent.parent
BLOCKS = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / "docs/extending.md").read_text("utf-8"))
COMMANDS = [line for kind, block in BLOCKS if kind == "sh" for line in block.splitlines()]
TRIED = ("toolshake check", "toolshake perturb", "toolshake rules", "toolshake bench", "URL=")


@pytest.fixture
def run(tmp_path, model):
    """Runs the page's command that starts so, among the page's files, with its plugin installed."""
    shutil.copytree(ROOT / "examples" / "start", tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples" / "tau-domain", tmp_path / "library")
    for kind, block in BLOCKS:
        if kind != "sh":
            (tmp_path / re.match(r"# (\S+)\n", block)[1]).write_text(block, "utf-8")
    _install(tmp_path, tmp_path / "site")
    env = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "PYTHONPATH": str(tmp_path / "site"),
        "URL": model.url,
    }

    def run(start, status=0):
        (command,) = (line for line in COMMANDS if line.startswith(start))
        done = subprocess.run(
            ["bash", "-uc", command], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


def _install(source, site):
    """Leaves what pip would, without the index that pip would ask for a build backend."""
    declared = tomllib.loads((source / "pyproject.toml").read_text())
    name, version = declared["project"]["name"], declared["project"]["version"]
    info = site / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, entries in declared["project"]["entry-points"].items():
            print(f"[{group}]", *map(" = ".join, entries.items()), sep="\n", file=file)
    for module in declared["tool"]["setuptools"]["py-modules"]:
        shutil.move(source / f"{module}.py", site)


def test_every_command_is_tried():
    assert [line for line in COMMANDS if not line.startswith(TRIED)] == []


def test_the_rule_flags_the_refund(run):
    (finding,) = json.loads(run("toolshake check", status=1))["findings"]
    assert (finding["rule"], finding["tool"]) == ("within-total", "refund")
    assert finding["reason"] == "The refund is more than the customer paid."


def test_the_perturber_shouts_and_keeps_the_id(run):
    first = json.loads(run("toolshake perturb").splitlines()[0])
    said = first["request"]["messages"][0]["content"]
    assert first["applied"] == ["shout"]
    assert said.startswith("COULD YOU PLEASE")
    assert said.endswith("order A17?")


def test_the_pack_passes_its_examples(run):
    assert "2 examples" in run("toolshake rules")


def test_the_domain_scores_a_renewal(run, model):
    def play(request):
        if not request.tools:
            opening = not any(message.role == "assistant" for message in request.messages)
            return Decision(text="Renew L1, please." if opening else "###STOP###")
        if request.messages[-1].role == "tool":
            return Decision(text="Done.")
        return calling("renew_loan", {"loan_id": "L1", "days": 14})

    model.play(play)
    assert json.loads(run("toolshake bench"))["rewards"] == [1, 0, 0]


def test_the_sink_gets_the_blocked_exchange(run, model):
    model.play(calling("refund", {"order_id": "B20", "amount": 900}))
    said, recorded = run("URL=").rstrip().rsplit("\n", 1)
    assert "Refunds over 500 need a person." in said
    assert recorded == "blocked: refund-cap, refund-cap, refund-cap"
