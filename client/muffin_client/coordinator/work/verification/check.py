"""Runs `Options.check` once for each distinct candidate, and records the result."""

import inspect
import re
import shlex
from collections.abc import Callable, Sized
from subprocess import CompletedProcess

import anyio
from anyio import to_thread

from muffin_client.config.options import Options
from muffin_client.coordinator.work.verification.command import (
    CheckResult,
    OutputBuffer,
    describe_timeout,
    run_check_command,
)
from muffin_client.coordinator.work.verification.directory_copy import list_entries
from muffin_client.events import Checked, Noted
from muffin_client.runs.record import Run


class CandidateChecker:
    def __init__(self, run: Run) -> None:
        self._run = run
        # Checks run one at a time, because a test suite may use a fixed port or database.
        self._lock = anyio.Lock()

    async def validate_directory(self) -> None:
        """Raise `MuffinError` if the working directory is too large to copy, before any call is billed."""
        options = self._run.options
        if isinstance(options.check, str) and options.check_directory:
            await to_thread.run_sync(list_entries, options.check_directory)

    async def check_candidate(self, agent: str, candidate: str) -> Checked:
        """Return the recorded result for `candidate`, running the check only if there is none."""
        async with self._lock:
            if candidate not in self._run.state.checks:
                passed, status, output = await self._run_check(candidate)
                self._run.emit(
                    Checked(agent=agent, candidate=candidate, passed=passed, status=status, output=output)
                )
                if passed and (warning := _describe_patch_directory(candidate, self._run.options)):
                    self._run.emit(Noted(text=warning, warning=True))
        return self._run.state.checks[candidate]

    async def _run_check(self, candidate: str) -> CheckResult:
        options = self._run.options
        check, directory = options.check, options.check_directory
        assert check and directory
        if isinstance(check, str):
            return await run_check_command(check, candidate, directory, options.check_timeout)
        with anyio.move_on_after(options.check_timeout):
            return await _call_check_function(check, candidate)
        return CheckResult(False, describe_timeout(options.check_timeout), "")


def _describe_patch_directory(candidate: str, options: Options) -> str | None:
    """Return a warning if the user's `git apply` would skip the patch that passed in the copy.

    Git reads the paths after `diff --git` from the repository's root, and silently ignores those outside the
    working directory. The copy of a subdirectory is in no repository.
    """
    if not (isinstance(options.check, str) and options.check_directory):
        return None
    directory = options.check_directory.resolve()
    root = next((path for path in (directory, *directory.parents) if (path / ".git").exists()), directory)
    if root == directory or not re.search(r"^diff --git ", candidate, re.MULTILINE):
        return None
    prefix = directory.relative_to(root).as_posix()
    return (
        f"The patch's paths are relative to the subdirectory {prefix}, where a plain `git apply` skips them "
        f"without an error. Use `git apply --directory={shlex.quote(prefix)}`."
    )


async def _call_check_function(check: Callable[[str], object], candidate: str) -> CheckResult:
    """An exception in `check` fails the candidate."""

    def call_check() -> object:
        try:
            return check(candidate)
        except SystemExit as error:  # `check` may execute a candidate that exits.
            raise RuntimeError(f"SystemExit({error.code!r})") from None

    try:
        value = await to_thread.run_sync(call_check, abandon_on_cancel=True)
        if inspect.isawaitable(value):
            value = await value
    except Exception as error:
        return CheckResult(False, f"raised {type(error).__name__}", _bound_output(str(error)))
    return _convert_return_value(value)


def _convert_return_value(value: object) -> CheckResult:
    """Accept a truth value, `(passed, output)` or a `CompletedProcess`."""
    if isinstance(value, CompletedProcess):
        streams = filter(None, (value.stdout, value.stderr))
        text = "".join(item.decode(errors="replace") if isinstance(item, bytes) else item for item in streams)
        return CheckResult(
            not value.returncode, f"exited with status {value.returncode}", _bound_output(text)
        )
    output: object = ""
    # A pair of bools is the results of two tests.
    if isinstance(value, tuple | list) and len(value) == 2 and not isinstance(value[1], bool):
        value, output = value
    # An exit status, an error message and a list of errors are all true exactly when the candidate failed.
    if isinstance(value, int | Sized) and not isinstance(value, bool):
        status = f"returned {type(value).__name__}, but must return a bool or (passed, output)"
        return CheckResult(False, status, _bound_output(str(output or value)))
    return CheckResult(bool(value), f"returned {bool(value)}", _bound_output(str(output or "")))


def _bound_output(text: str) -> str:
    output = OutputBuffer()
    output.append_bytes(text.encode(errors="replace"))
    return output.get_text()
