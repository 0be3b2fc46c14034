"""Runs the manual's code blocks, with a scripted model in place of the one that they name."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main

from muffin_client import solve_sync
from muffin_client.cli import build_app
from muffin_client.config.settings import Settings
from tests.support.cli import run_muffin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These would run indefinitely, or need a download, a database or an id. Only their flags are checked.
NOT_RUN = re.compile(r"^(serve|ui|watch|doctor|token revoke|eval (?!questions\.csv))|postgresql://")


def find_code_blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.M | re.S)
    return [block for page in PAGES for block in pattern.findall(page.read_text(encoding="utf-8"))]


def find_commands():
    for block in find_code_blocks("sh"):
        for line in block.replace("\\\n", " ").splitlines():
            if match := re.search(r"muffin-mcp (.*?)(?: \| .*)?$", line):
                yield re.sub(r"\[(.*?)\]", r"\1", match[1])


@pytest.fixture
def example_environment(user, tmp_path, endpoint, monkeypatch):
    """Provide a model, an empty home directory, and the files that the sample commands use."""
    monkeypatch.setenv("MUFFIN_MODEL", "scripted")
    monkeypatch.setenv("MUFFIN_BASE_URL", endpoint.url)
    monkeypatch.setenv("MUFFIN_API_KEY", "a-key")
    directory = tmp_path / "work"
    shutil.copytree(ROOT / "docs", directory / "docs")
    shutil.copytree(ROOT / "examples", directory / "examples")
    (directory / ".git").mkdir()
    for name in ("design.md", "question.txt"):
        (directory / name).write_text("What is 6 * 7?")
    (directory / "questions.csv").write_text(find_code_blocks("csv")[0])
    monkeypatch.chdir(directory)


@pytest.mark.parametrize("line", dict.fromkeys(find_commands()))
def test_documented_command_runs(line, example_environment, endpoint):
    name, *arguments = shlex.split(line, comments=True)
    typer.main.get_command(build_app()).commands[name].make_context(name, list(arguments))
    if NOT_RUN.search(line):
        return
    for board in {"BOARD", "release"}.intersection(arguments):
        solve_sync("What is 6 * 7?", board=board)
    if "--model" in arguments:
        arguments += endpoint.flags
    run_muffin(name, *arguments, stdin=b"Some text.\n", status=0)


@pytest.mark.parametrize("code", find_code_blocks("python"))
def test_documented_python_example_runs(code, example_environment, capsys):
    exec(code, {})
    assert capsys.readouterr().out.startswith("42")


@pytest.mark.parametrize("text", find_code_blocks("toml"))
def test_documented_config_file_loads(text, home):
    home.mkdir()
    (home / "config.toml").write_text(text)
    assert f'model = "{Settings().model}"' in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
