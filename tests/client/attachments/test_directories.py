"""Which files `--attach` sends, and what it reports."""

import json
import os
import random
import shutil
import subprocess

import pytest

from muffin_client import UsageError, solve_sync
from muffin_client.attachments.files import AttachmentCollector
from tests.support.cli import run_muffin
from tests.support.dependencies import require_dependency

GIT_DIRECTORY = {".git/HEAD": ""}


def list_attached_names(*paths):
    collector = AttachmentCollector()
    collector.add_paths(paths)
    return [attachment.name for attachment in collector.attachments]


def run_solve(endpoint, *flags, status=0):
    method_flags = ["--route", "direct", "--format", "open"]
    return run_muffin("solve", "Review.", *method_flags, *endpoint.flags, *flags, status=status)


@pytest.mark.parametrize(
    "rule_files",
    [
        pytest.param({".gitignore": "*.pem", **GIT_DIRECTORY}, id="parent"),
        pytest.param({".gitignore": "/app/clé.pem"}, id="no-repository"),
        pytest.param({"app/.gitignore": "\ufeffclé.pem\r\n"}, id="nested-with-bom-and-crlf"),
        pytest.param({".gitignore": b"# caf\xe9\nbuild\\\n*.pem"}, id="after-malformed-lines"),
        pytest.param({".git/info/exclude": "*.pem"}, id="info-exclude"),
        pytest.param(
            {
                ".git": "gitdir: ../main/worktrees/a\n",
                "../main/worktrees/a/commondir": "../..\n",
                "../main/info/exclude": "*.pem",
            },
            id="linked-working-tree",
        ),
        pytest.param({"../a user/.config/git/ignore": "*.pem"}, id="default-global-file"),
        pytest.param(
            {
                "../a user/.gitconfig": '[includeIf "gitdir:~/"]\n\tpath = extra\n',
                "../a user/extra": '[core]\n\texcludesFile = "~/my ignores" # Mine.\n',
                "../a user/my ignores": "*.pem",
            },
            id="configured-global-file",
        ),
        pytest.param({".gitignore": "*.PEM", ".git/config": "[core]\nignorecase = true"}, id="ignore-case"),
    ],
)
def test_ignored_file_is_skipped_without_git(write_files, monkeypatch, rule_files):
    monkeypatch.setenv("PATH", "")
    write_files({"app/a.md": "DESIGN", "app/clé.pem": "SECRET", **rule_files})
    assert list_attached_names("app") == ["app/a.md"]


@pytest.mark.parametrize("seed", range(8))
def test_attached_files_match_git(project, write_files, seed):
    require_dependency(shutil.which("git"), "git")
    subprocess.run(["git", "init", "-q"], check=True)
    rng = random.Random(seed)
    patterns = ["a", "a/", "/b", "*.x", "a/*", "a/**", "**/b", "*/", "*", "b/**/c.x", "a/b/", "c.?", "[ab]"]
    files = {"keep": "", ".gitignore": ""}
    for index in range(25):
        for directory in ("", "a/", "b/", "a/b/", "b/a/", "b/a/b/"):
            lines = [rng.choice(["", "!"]) + rng.choice(patterns) for _ in range(rng.choice([0, 0, 1, 4]))]
            contents = {".gitignore": "\n".join(lines), "c.x": "", "d.y": ""}
            files |= {f"{index}/{directory}{name}": content for name, content in contents.items()}
    write_files(files)
    git_output = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], text=True)
    assert set(list_attached_names(".")) == {name for name in git_output.split() if ".gitignore" not in name}


@pytest.mark.skipif(os.name != "posix", reason="creates file names that Windows forbids")
def test_bracket_expressions_match_git(write_files):
    require_dependency(shutil.which("git"), "git")
    subprocess.run(["git", "init", "-q"], check=True)
    class_names = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit unknown"
    expressions = [f"[[:{name}:]]" for name in class_names.split()]
    expressions += ["[![:digit:]]", "[^[:alpha:]-]", "[[:digit:]a-c]", "[:digit:]", "[[:digit:]", "[z-a]"]
    expressions += [r"[\]]", r"[a\-z]", r"\[", "[]]", "[!]]", "[]-a]", "[a-]", "[[]", "[]", "[!]", "[!a]k"]
    names = [f"k{character}" for character in "7abdz-][\\: "] + ["kG", "kk", "k/k", "k_k"]
    files = {}
    for index, expression in enumerate(expressions):
        files |= {f"{index}/{name}": "" for name in names} | {f"{index}/.gitignore": f"k{expression}"}
    write_files(files)
    command = ["git", "ls-files", "-z", "--others", "--exclude-standard", "--exclude=.gitignore"]
    assert set(list_attached_names(".")) == set(subprocess.check_output(command, text=True).split("\0")[:-1])


@pytest.mark.parametrize("directory", ["build", "build/deep"])
def test_ignored_directory_is_rejected(write_files, directory):
    write_files({".gitignore": "build/", "build/deep/key.txt": "SECRET", **GIT_DIRECTORY})
    with pytest.raises(UsageError, match="is git-ignored"):
        list_attached_names(directory)


def test_named_file_is_attached_although_ignored(write_files):
    write_files({".gitignore": "build/", "build/out.txt": "BUILT"})
    assert list_attached_names("build/out.txt") == ["build/out.txt"]


@pytest.mark.parametrize(
    "rule_files",
    [{".gitignore": "*.pem".encode("utf-16")}, {".gitignore/x": ""}],
    ids=["utf-16", "not-a-file"],
)
def test_directory_with_unreadable_rules_is_rejected(write_files, rule_files):
    write_files({"app/a.md": "DESIGN", **rule_files})
    with pytest.raises(UsageError, match=r"Cannot read the ignore rules in .*\.gitignore"):
        list_attached_names("app")


def test_file_named_twice_is_attached_once(write_files):
    write_files({"app/a.md": "DESIGN"})
    assert list_attached_names("app/a.md", "app") == ["app/a.md"]


@pytest.mark.skipif(os.name != "posix", reason="creates a symbolic link and a named pipe")
def test_links_and_special_files_are_skipped(project, write_files):
    write_files({"app/a.md": "DESIGN", "key.txt": "SECRET", "app/two\nlines": ""})
    (project / "app/link.txt").symlink_to(project / "key.txt")
    os.mkfifo(project / "app/pipe")
    assert list_attached_names("app") == ["app/a.md"]


def test_solve_prints_attached_and_skipped_files(endpoint, write_files):
    write_files({".gitignore": "*.pem", "app/a.md": "DESIGN", "app/k.pem": "SECRET", "app/.env": "SECRET"})
    stderr = run_solve(endpoint, "--attach", "app").stderr
    assert "Attached: app/a.md" in stderr
    assert "app/.env (hidden), app/k.pem (git-ignored)" in stderr
    assert "DESIGN" in endpoint.calls[0].prompt
    assert "SECRET" not in endpoint.calls[0].prompt


@pytest.mark.parametrize(
    "content", ["café".encode("latin-1"), b"a\0b", b"\xff" * 2_000_000], ids=["latin-1", "nul-byte", "large"]
)
def test_non_utf8_file_in_a_directory_is_skipped_with_a_warning(endpoint, write_files, content):
    write_files({"app/a.md": "DESIGN", "app/b.dat": content})
    [warning] = json.loads(run_solve(endpoint, "--attach", "app", "--json").stdout)["warnings"]
    assert "app/b.dat is not UTF-8 text" in warning


def test_empty_path_is_rejected(endpoint, write_files):
    write_files({"a.md": "DESIGN"})
    assert "got an empty string" in run_solve(endpoint, "--attach", "", status=2).stderr


def test_named_binary_file_is_rejected(endpoint, write_files):
    write_files({"b.png": b"\x89PNG\0"})
    assert "b.png is not UTF-8 text" in run_solve(endpoint, "--attach", "b.png", status=2).stderr


def test_directory_without_text_is_rejected_with_the_skipped_entries(write_files):
    write_files({"app/.env": "SECRET"})
    with pytest.raises(UsageError, match=r"no file to attach.\nSkipped: app/.env \(hidden\)"):
        list_attached_names("app")


def test_directory_above_the_task_limit_is_rejected(write_files):
    write_files({f"app/{name}.txt": "x" * 150_000 for name in "abc"})
    with pytest.raises(UsageError, match=r"app/c.txt .* 400,000"):
        list_attached_names("app")


def test_attached_text_reaches_the_model_verbatim(endpoint, write_files):
    write_files({"a.md": "\ufeffcafé\r\n```\r\n{{ 1 + 1 }}\n\n"})
    solve_sync("Review.", attach="a.md", route="direct", format="open", **endpoint.options)
    assert "````\ncafé\r\n```\r\n{{ 1 + 1 }}\n\n````" in endpoint.calls[0].prompt


@pytest.mark.parametrize(
    "template", ["{project}/src", "{project}/src/a.py", "../project/src", "~/project/src"]
)
def test_file_in_the_working_directory_has_its_relative_name(project, write_files, monkeypatch, template):
    write_files({"src/a.py": ""})
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(project.parent))
    assert list_attached_names(template.format(project=project)) == ["src/a.py"]
