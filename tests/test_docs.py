import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer.main

from toolshake.cli.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render"](), "run `make docs`"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_to_a_file_or_a_heading():
    links = [
        (page, page.parent / path if path else page, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text())
    ]
    assert links
    assert [
        (page.name, target.name, anchor)
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_every_source_file_that_a_page_names_exists():
    named = {
        (page.name, path)
        for page in PAGES
        for path in re.findall(r"(?<![\w/.-])((\w+)/[\w/-]+\.(?:py|txt))\b", page.read_text())
        if (ROOT / path[1]).is_dir()
    }
    assert named
    assert [(page, path) for page, (path, _) in named if not (ROOT / path).exists()] == []


def unknown_words(line):
    """The subcommand or the flags of a `toolshake` command line that the program doesn't have."""
    command, words = typer.main.get_command(app), shlex.split(line, comments=True)[1:]
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        if (command := command.commands.get(name := words.pop(0))) is None:
            return [name]
    known = {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
    ours = words[: words.index("--")] if "--" in words else words
    return [word for word in ours if re.match("--?[a-z]", word) and word not in {*known, "--help"}]


def test_every_command_has_the_flags_that_it_is_shown_with():
    lines = []
    for page in PAGES:
        text = page.read_text().replace("\\\n", " ")
        shell = "".join(block for kind, block in FENCED.findall(text) if kind == "sh")
        lines += re.findall(r"^toolshake .*", shell, re.MULTILINE)
        lines += re.findall(r"`(toolshake [^`]+)`", FENCED.sub("", text))
    assert len(lines) > 50
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}


@pytest.mark.parametrize("line", ["toolshake serve --gone", "toolshake bench gone --json"])
def test_a_stale_command_is_noticed(line):
    assert [word.lstrip("-") for word in unknown_words(line)] == ["gone"]
