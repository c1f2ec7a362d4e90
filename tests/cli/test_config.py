import pytest
import typer

from toolshake.cli.config import database_target, load
from toolshake.proxy import Settings

URL = "upstream: http://127.0.0.1:9/v1\n"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "toolshake.yaml"


def test_a_flag_beats_a_variable_which_beats_the_file(file, monkeypatch):
    file.write_text(URL + "port: 1\nseed: 1\nchaos: [typos]\ndb: records.db\n")
    monkeypatch.setenv("TOOLSHAKE_PORT", "2")
    monkeypatch.setenv("TOOLSHAKE_SEED", "2")
    monkeypatch.setenv("TOOLSHAKE_UPSTREAMS", '{"chat": "http://127.0.0.1:8"}')
    settings = load(Settings, file, {"seed": 0, "port": None})
    assert (settings.seed, settings.port, settings.chaos) == (0, 2, ["typos"])
    assert settings.upstreams["chat"].url == "http://127.0.0.1:8"
    assert settings.db == str(file.parent / "records.db")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(file, encoding):
    text = f"\n{URL}\nMode: OBSERVE\nshadow-with: typos\nchaos:\n".replace("\n", "\r\n")
    file.write_bytes(text.encode(encoding))
    settings = load(Settings, file, {})
    assert (settings.mode, settings.shadow_with, settings.chaos) == ("observe", ("typos",), [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no upstream"),
        ("upstream: api.openai.com", "'api.openai.com' is not an http(s) URL"),
        (URL + "shaddow: 1", 'shaddow: unknown key. Did you mean "shadow"?'),
        (URL + "shadow: 5", "shadow: Input should be less than or equal to 1, not 5"),
        (URL + "port: [", "line 2"),
        ("- one", "expected keys and values"),
        ("upstreams: {chat: {url: 'http://h', api_key_env: UNSET_KEY}}", "UNSET_KEY"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(file, capsys, text, cause):
    file.write_text(text)
    with pytest.raises(typer.Exit):
        load(Settings, file, {})
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_files_are_found_beside_the_config_file(file):
    for name in ("policy.yaml", "pool.json"):
        (file.parent / name).touch()
    file.write_text(
        URL + "rules: [policy.yaml, retail]\nprofiles: {p: {distractors: {pool: pool.json}}}"
    )
    settings = load(Settings, file, {})
    assert settings.rules == [str(file.parent / "policy.yaml"), "retail"]
    assert settings.profiles["p"]["distractors"]["pool"] == str(file.parent / "pool.json")


def test_a_key_for_another_command_is_left_to_that_command(file):
    file.write_text(URL + "hosts: [api.example]\ndb: records.db\n")
    assert (
        load(Settings, file, {}).db
        == database_target(None, file)
        == str(file.parent / "records.db")
    )
