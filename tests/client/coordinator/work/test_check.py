"""`check`, as a shell command and as a function."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import anyio
import pytest

from muffin_client import resume
from tests.client.coordinator.work.scripted_team import Step, script_team
from tests.support.dependencies import require_dependency
from tests.support.mock_model import RawResponse

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands need a POSIX shell")


def script_attempts(*replies):
    """Reply with each of `replies` in turn, then repeat the last. A string is code in a bare code block."""
    remaining = list(replies)

    def reply_to_call(call):
        reply = remaining.pop(0) if len(remaining) > 1 else remaining[0]
        return f"```\n{reply}\n```" if isinstance(reply, str) else reply

    return reply_to_call


@pytest.fixture
def run_check(solve_task, endpoint):
    """Return the `Checked` event of one candidate."""

    def run_check(check, **options):
        events = []
        endpoint.script = script_attempts("x = 1")
        solve_task("Write it.", format="code", route="direct", check=check, on_event=events.append, **options)
        (event,) = [event for event in events if event.event == "checked"]
        return event

    return run_check


@pytest.fixture
def run_git():
    command = [
        require_dependency(shutil.which("git"), "git"),
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
    ]
    return lambda *arguments: subprocess.run([*command, *arguments], check=True, capture_output=True).stdout


def test_first_passing_candidate_ends_the_run_after_one_short_call(solve_task, endpoint):
    endpoint.script = script_attempts("x = 1")
    result = solve_task("Write it.", format="code", check="grep -q 'x = 1'")
    assert (result.answer, result.basis, result.usage.calls) == ("x = 1\n", "verified", 1)
    assert len(endpoint.calls[0].prompt) < 100


def test_later_attempts_read_the_failures(solve_task, endpoint, board_service):
    endpoint.script = script_attempts("x = 1", "x = 2", "x = 3")
    result = solve_task(
        "Write it.", format="code", check="""read line; echo "BAD $line"; [ "$line" = 'x = 3' ]"""
    )
    assert (result.answer, result.basis) == ("x = 3\n", "verified")
    assert [call.prompt.count("BAD x = ") for call in endpoint.calls] == [0, 1, 2]
    assert "BAD x = 1" in board_service.findings.filter_findings(result.board)["findings"][0]["finding"]


def test_result_says_that_no_candidate_passed(solve_task, endpoint):
    candidates = []
    endpoint.script = script_attempts("x = 1")
    result = solve_task("Write it.", format="code", check=candidates.append)
    assert (result.answer, result.basis, result.check_passed) == ("x = 1\n", "unreviewed", False)
    assert result.warnings == ["No candidate passed the check (1 tried)."]
    assert candidates == ["x = 1\n"]


def test_check_decides_among_patches_without_changing_the_files(solve_task, endpoint, style):
    require_dependency(shutil.which("git"), "git")
    Path("value.txt").write_text("1\n")
    patches = (f"--- a/value.txt\n+++ b/value.txt\n@@ -1 +1 @@\n-1\n+{value}\n" for value in range(2, 9))
    endpoint.script = script_team(lambda *_: Step(answer=next(patches)), style=style)
    result = solve_task("Fix it.", attach="value.txt", check="git apply && grep -q 3 value.txt")
    assert (result.basis, result.answer[-3:], Path("value.txt").read_text()) == ("verified", "+3\n", "1\n")


@pytest.mark.parametrize(
    ("answer_format", "replies"),
    [("number", ["ANSWER_CHOICE: 41", "ANSWER_CHOICE: 42"]), ("open", ["It is 41.", "It is 42."])],
)
def test_check_applies_to_any_format(solve_task, endpoint, answer_format, replies):
    endpoint.script = lambda call: replies[len(endpoint.calls) - 1]
    result = solve_task(format=answer_format, check=lambda candidate: "42" in candidate)
    assert (result.basis, result.usage.calls) == ("verified", 2)


def test_resume_does_not_repeat_a_check(solve_task, endpoint):
    candidates = []

    def check(candidate):
        candidates.append(candidate)
        return "2" in candidate

    endpoint.script = script_attempts("x = 1", RawResponse(401, "No."), "x = 1", "x = 2")
    board = solve_task("Write it.", format="code", check=check).board
    assert anyio.run(partial(resume, board, check=check)).basis == "verified"
    assert candidates == ["x = 1\n", "x = 2\n"]


async def reject_asynchronously(candidate):
    return False, "Too short."


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (reject_asynchronously, ("returned False", "Too short.")),
        (lambda candidate: 1 / 0, ("raised ZeroDivisionError", "division by zero")),
        (lambda candidate: sys.exit(0), ("raised RuntimeError", "SystemExit(0)")),
        (lambda candidate: [False, "Wrong."], ("returned False", "Wrong.")),
        (lambda candidate: subprocess.CompletedProcess("", 2, b"Wrong."), ("exited with status 2", "Wrong.")),
        (
            lambda candidate: [True, False],
            ("returned list, but must return a bool or (passed, output)", "[True, False]"),
        ),
        (lambda candidate: 1, ("returned int, but must return a bool or (passed, output)", "1")),
        (lambda candidate: "Wrong.", ("returned str, but must return a bool or (passed, output)", "Wrong.")),
    ],
)
def test_function_reports_its_failure(run_check, check, expected):
    event = run_check(check)
    assert (event.passed, event.status, event.output) == (False, *expected)


def test_timeout_kills_the_whole_process_group(run_check, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    event = run_check(f"sleep 100 > {fifo} & sleep 100", check_timeout=0.3)
    assert (event.passed, "timeout" in event.status) == (False, True)
    os.set_blocking(reader, True)
    with os.fdopen(reader) as file:
        assert file.read() == ""  # The end of the file means that no writer is alive.


def test_output_is_bounded_and_keeps_both_ends(run_check):
    output = run_check("echo FIRST; yes | head -c 5000000; echo LAST").output
    assert (output[:5], output[-4:], "bytes omitted" in output, len(output) < 6_100) == (
        "FIRST",
        "LAST",
        True,
        True,
    )


def test_environment_has_no_secrets(run_check, monkeypatch):
    for name in ("OPENAI_API_KEY", "MUFFIN_API_KEY", "MUFFIN_TOKEN", "ANTHROPIC_AUTH_TOKEN", "COPY_OF_IT"):
        monkeypatch.setenv(name, "hunter2-hunter2")
    monkeypatch.setenv("PROJECT_MODE", "visible")
    assert run_check("env | grep -e hunter2 -e visible").output == "PROJECT_MODE=visible"


def test_links_are_readable_but_do_not_lead_to_the_users_files(run_check, project, tmp_path):
    (tmp_path / "outside").mkdir()
    files = [project / "inner", tmp_path / "outside" / "file", tmp_path / "single"]
    for file in files:
        file.write_text("original ")
    links = {"a": files[0], "b": "../outside", "c": files[2], "dangling": tmp_path / "new", "cycle": "."}
    for name, target in links.items():
        Path(name).symlink_to(target)
    event = run_check("cat a b/file c; for name in a b/file c dangling cycle/inner; do echo x > $name; done")
    assert (event.passed, event.output) == (True, "original original original")
    assert [file.read_text() for file in files] == ["original "] * 3
    assert not (tmp_path / "new").exists()


def test_git_commands_in_a_worktree_do_not_change_the_repository(run_check, run_git, project, monkeypatch):
    run_git("init")
    run_git("commit", "--allow-empty", "-m", "First")
    run_git("worktree", "add", "../tree")
    monkeypatch.chdir(project.parent / "tree")
    event = run_check("git tag checked && touch new && git add new && git log --format=%s")
    assert (event.output, run_git("tag"), run_git("status", "--short")) == ("First", b"", b"")


def test_editable_install_imports_the_copy(run_check, project):
    site_packages = Path(".venv/lib/python3/site-packages")
    for directory in (site_packages, Path("src")):
        directory.mkdir(parents=True)
    Path(".venv/pyvenv.cfg").touch()
    (site_packages / "project.pth").write_text(f"{project / 'src'}\n")
    assert run_check(f"cat > src/module.py && {sys.executable} -S -c 'import module'").passed


def test_oversized_directory_is_refused_before_any_call(solve_task, endpoint):
    with Path("sparse").open("wb") as file:
        file.truncate(5 * 2**30)
    result = solve_task("Write it.", format="code", check="true")
    assert ("4 GiB" in result.error, endpoint.calls) == (True, [])


def test_virtual_environment_in_the_directory_is_redirected_to_the_copy(run_check, project, monkeypatch):
    environment = project / ".venv"
    (environment / "bin").mkdir(parents=True)
    (environment / "pyvenv.cfg").touch()
    (environment / "bin" / "install-package").write_text(f"#!/bin/sh\ntouch {environment}/a $VIRTUAL_ENV/b")
    (environment / "bin" / "install-package").chmod(0o755)
    monkeypatch.setenv("VIRTUAL_ENV", str(environment))
    monkeypatch.setenv("PATH", str(environment / "bin"), prepend=os.pathsep)
    assert run_check("install-package && ls .venv/a .venv/b").passed
    assert sorted(path.name for path in environment.iterdir()) == ["bin", "pyvenv.cfg"]


def test_planner_decides_only_the_format_from_the_file_names(solve_task, endpoint):
    Path("notes.txt").write_text("The content.")
    endpoint.script = script_team(lambda *_: Step(answer="42"), plan='{"format": "number"}')
    result = solve_task(attach="notes.txt", check=bool)
    assert (result.answer_format, result.basis, result.warnings) == ("number", "verified", [])
    assert "The content." not in endpoint.calls[0].prompt


def test_reason_ends_with_the_last_line_of_a_failed_check(solve_task, endpoint):
    endpoint.script = script_attempts("x = 1")
    result = solve_task("Write it.", format="code", route="direct", check="echo first; missing-test-runner")
    assert "missing-test-runner" in result.reason


def test_variable_that_contains_a_key_is_removed(run_check, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-" + "k" * 30)
    monkeypatch.setenv("AUTHORIZATION", "Bearer sk-" + "k" * 30)
    assert run_check('echo "[$AUTHORIZATION]"').output == "[]"


def test_run_timeout_during_a_check_returns_the_unchecked_candidate(solve_task, endpoint):
    endpoint.script = script_attempts("x = 1")
    result = solve_task("Write it.", format="code", check="tail -f /dev/null", timeout=3)
    assert (result.answer, result.basis, result.check_passed) == ("x = 1\n", "unreviewed", False)
    assert "ended before the check" in result.reason


def test_killed_run_leaves_no_check_process_and_resumes_without_a_call(endpoint, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    endpoint.script = script_attempts("x = 1")
    command = [sys.executable, "-m", "muffin_client", "solve", "Write it.", "--format", "code"]
    check = f"exec > {fifo}; echo started; exec tail -f /dev/null"
    command += ["--board", "killed", "--check", check, *endpoint.flags]
    with subprocess.Popen(command) as process, fifo.open() as output:
        output.readline()
        process.kill()
        assert output.read() == ""  # The end of the file shows that the check has ended.
    result = anyio.run(partial(resume, "killed", check="grep -q x"))
    assert (result.basis, len(endpoint.calls)) == ("verified", 1)


def test_warning_has_the_command_that_applies_a_patch_in_a_subdirectory(
    solve_task, endpoint, run_git, monkeypatch
):
    run_git("init")
    Path("package").mkdir()
    monkeypatch.chdir("package")
    Path("a").write_text("1\n")
    endpoint.script = script_attempts("diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2")
    result = solve_task("Fix it.", format="code", check="git apply && grep -q 2 a")
    Path("fix.patch").write_text(result.answer)
    run_git("apply", "fix.patch")
    assert Path("a").read_text() == "1\n"
    run_git(*result.warnings[0].split("`")[-2].split()[1:], "fix.patch")
    assert Path("a").read_text() == "2\n"
