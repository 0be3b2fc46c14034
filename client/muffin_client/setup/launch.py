"""The command that clients start Muffin with, which must stay valid after a `uvx` environment is deleted."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

from muffin_client.errors import MuffinError

_MODULE_BY_EXTRA = {"local": "mistralrs", "postgres": "psycopg", "eval": "math_verify"}
_COMMAND_TIMEOUT_SECONDS = 600


def is_temporary_environment(prefix: str = sys.prefix) -> bool:
    """Return whether `prefix` is in a directory tagged as a cache, as for `uvx` and `pipx run`."""
    return any((directory / "CACHEDIR.TAG").exists() for directory in Path(prefix).parents)


def is_on_path() -> bool:
    """Return whether `muffin-mcp` is on PATH outside the active virtualenv and temporary environments."""
    active_prefix = os.environ.get("VIRTUAL_ENV")
    persistent_directories = [
        directory
        for directory in os.get_exec_path()
        if (prefix := str(Path(directory).parent)) != active_prefix and not is_temporary_environment(prefix)
    ]
    return shutil.which("muffin-mcp", path=os.pathsep.join(persistent_directories)) is not None


def get_persistent_command() -> list[str]:
    """Return the command that starts Muffin; in a temporary environment, that of the persistent copy."""
    python_path = Path(sys.executable)
    if is_temporary_environment():
        tools_directory = run_command([_find_uv(), "tool", "dir"])
        python_path = Path(tools_directory, "muffin-mcp", python_path.relative_to(sys.prefix).parent)
        python_path /= "python.exe" if sys.platform == "win32" else "python"
    # Without -P, a module named `mcp` or `json` in the working directory would shadow the real one.
    return [str(python_path), "-P", "-m", "muffin_client"]


def install_persistent_copy() -> None:
    """Install this package as a uv tool, from the same source and with the same extras."""
    run_command([_find_uv(), "tool", "install", "--python", sys.executable, "--reinstall", get_requirement()])


def get_requirement() -> str:
    """Return a requirement with this copy's source URL.

    The bare package name is never used: on an index, it may belong to an unrelated project.
    """
    origin = json.loads(distribution("muffin-mcp").read_text("direct_url.json") or "{}")
    if "url" not in origin:
        raise MuffinError(
            "Cannot determine where muffin-mcp was installed from. Run `uv tool install SOURCE`."
        )
    url = origin["url"]
    if vcs_info := origin.get("vcs_info"):
        url = f"{vcs_info['vcs']}+{url}@{vcs_info['commit_id']}"
    if "subdirectory" in origin:
        url += f"#subdirectory={origin['subdirectory']}"
    extras = ",".join(extra for extra, module in _MODULE_BY_EXTRA.items() if find_spec(module))
    return f"muffin-mcp[{extras}] @ {url}" if extras else f"muffin-mcp @ {url}"


def run_command(command: list[str]) -> str:
    """Return the standard output of `command`. Raises `MuffinError` with its standard error if it fails."""
    # Later arguments may contain credentials, such as the `env` of a server entry.
    command_prefix = shlex.join(command[:3])
    try:
        process = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        # The exception's message contains the whole command.
        raise MuffinError(f"`{command_prefix}` did not finish within {_COMMAND_TIMEOUT_SECONDS} s.") from None
    except OSError as error:
        raise MuffinError(f"Cannot run {command[0]}: {error}") from error
    if process.returncode:
        stderr = os.fsdecode(process.stderr).strip()
        raise MuffinError(f"`{command_prefix}` failed with exit status {process.returncode}: {stderr}")
    return os.fsdecode(process.stdout).strip()


def _find_uv() -> str:
    if executable := os.environ.get("UV") or shutil.which("uv"):
        return executable
    raise MuffinError(
        f"This environment is temporary and `uv` is not on PATH. Run `pipx install '{get_requirement()}'`, "
        "then retry."
    )
