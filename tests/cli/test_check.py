import json

import pytest
from typer.testing import CliRunner

from toolshake.cli.main import app

TOOLS = [{"type": "function", "function": {"name": "ping"}}]


def talk(*names, **fields):
    calls = [{"id": "c", "function": {"name": name, "arguments": "{}"}} for name in names]
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": calls}]
    return json.dumps({"messages": messages, **fields}) + "\n"


def check(*args, log=""):
    return CliRunner().invoke(app, ["check", *map(str, args)], input=log, catch_exceptions=False)


def test_the_airline_episodes(shared_data):
    folder = shared_data / "tau" / "airline"
    result = check(folder / "episodes.json", "--tools", folder / "tools.json", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["findings"], report["unchecked"]) == (0, [], 0)
    assert (report["conversations"], report["calls"], report["tasks"]) == (100, 577, 25)
    assert report["pass_k"] == pytest.approx(
        {"1": 0.49, "2": 0.387, "3": 0.34, "4": 0.32}, abs=5e-4
    )


def test_positions_run_on_across_files(tmp_path):
    (tmp_path / "first").write_text(talk("ping", tools=TOOLS))
    result = check(tmp_path / "first", "-", "--json", log=talk("ping", "a", "b", tools=TOOLS))
    report = json.loads(result.stdout)
    assert (result.exit_code, report["calls"], report["flagged_conversations"]) == (1, 4, 1)
    places = [(f["conversation"], f["message"], f["tool"], f["line"]) for f in report["findings"]]
    assert places == [(1, 1, "a", 1), (1, 1, "b", 1)]
    assert "pass_k" not in report


def test_calls_with_no_tools_known_are_unchecked():
    result = check("-", log=talk("a", "b"))
    assert result.exit_code == 0
    assert "0 findings, 2 unchecked" in result.stdout
    assert "--tools" in result.stdout


def test_what_cannot_be_read_is_counted():
    log = json.dumps({"messages": [{"from": "gpt", "value": "Hi"}]})
    assert json.loads(check("-", "--json", log=log).stdout)["unchecked"] == 1


def test_unlabelled_conversations_are_counted_apart():
    log = talk(task_id=0, reward=1) + talk(task_id="0", reward=False) + talk(task_id=0)
    report = json.loads(check("-", "--json", log=log).stdout)
    assert (report["pass_k"], report["unlabelled"]) == ({"1": 0.5, "2": 0}, 1)


def test_the_terminal_shows_users_text_as_text():
    result = check("-", "--show", 1, log=talk("[red]\x1b[2J\ud800", "b", tools=TOOLS))
    assert "[red]\\x1b[2J\\ud800" in result.stdout
    assert "\x1b" not in result.stdout
    assert "and 1 more" in result.stdout


def test_the_configuration_applies(tmp_path):
    config = tmp_path / "toolshake.yaml"
    config.write_text("port: 1\nbuiltin: {unknown-tool: off}")
    assert check("-", "--config", config, log=talk("a", tools=TOOLS)).exit_code == 0
    config.write_text("builtin: {unknown-tool: loud}")
    assert "builtin.unknown-tool" in check("-", "--config", config).stderr


@pytest.mark.parametrize(
    ("log", "cause"), [(talk("a", tools=TOOLS) + "oops", "line 2"), ("\n", "no conversations")]
)
def test_bad_input_is_one_line_and_no_report(log, cause):
    result = check("-", "--json", log=log)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
