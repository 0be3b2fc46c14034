"""The checks of `muffin-mcp doctor`.

Subprocesses start as a chat client starts them: in the root directory, without the shell's variables.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TextIO, cast

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import get_default_environment, stdio_client

from muffin_client.config.paths import get_config_path, get_home_directory
from muffin_client.config.settings import Settings
from muffin_client.errors import MuffinError, unwrap_exception_group
from muffin_client.setup import launch, probe
from muffin_client.setup.checkout import Checkout
from muffin_client.setup.clients import McpClient, get_clients, is_remote_entry
from muffin_client.setup.documents import ConfigDocument
from muffin_client.setup.repository_checks import CheckResult, check_repository
from muffin_server.board.service import BoardService
from muffin_server.errors import BoardError
from muffin_server.store import is_database_url

logger = logging.getLogger(__name__)

_STARTUP_TIMEOUT_SECONDS = 30
_PROBE_TIMEOUT_SECONDS = 180
_ROOT_DIRECTORY = Path(sys.executable).anchor


def run_checks() -> Iterator[CheckResult]:
    """Yield the result of each check as it completes."""
    try:
        settings = Settings()
    except MuffinError as error:
        yield CheckResult(
            "FAIL", "settings", str(error), "Correct this setting; the other checks require it."
        )
        return
    yield _check_store(settings.db)
    checkout = Checkout.from_directory(Path.cwd())
    if board := checkout.read_board_name():
        yield from check_repository(checkout.root, board)
    # Clients with equal environments use the same model, so one billed request covers them all.
    clients_by_environment: dict[str, list[str]] = {}
    for client in get_clients().values():
        try:
            entry = client.get_server_entry(ConfigDocument(client.user_config_path))
        except MuffinError as error:
            remedy = f"Fix the file, then run `muffin-mcp install {client.name}`."
            yield CheckResult("FAIL", client.name, str(error), remedy)
            continue
        if is_remote_entry(entry):
            yield CheckResult("note", client.name, "uses a remote server, which is not checked")
        elif entry is not None:
            yield _check_server_startup(client, entry)
            environment = _build_client_environment(client.resolve_entry_variables(entry))
            environment_json = json.dumps(environment, sort_keys=True)
            clients_by_environment.setdefault(environment_json, []).append(client.name)
    if not clients_by_environment:
        if not board:
            remedy = "Run `muffin-mcp install CLIENT` or, in a repository, `muffin-mcp init`."
            yield CheckResult("note", "clients", "no client is configured to start Muffin", remedy)
        environment = _build_client_environment({"MUFFIN_HOME": str(get_home_directory())})
        yield from _check_client_environment([], environment, settings)
    for environment_json, client_names in clients_by_environment.items():
        yield from _check_client_environment(client_names, json.loads(environment_json), settings)
    if not launch.is_on_path():
        message = "`muffin-mcp` is not on PATH, which a repository's committed config files require"
        remedy = "Install it with `uv tool install`, then run `uv tool update-shell`."
        yield CheckResult("note", "command", message, remedy)


def _check_store(location: str) -> CheckResult:
    try:
        with BoardService(location) as boards:
            boards.check_writable()
    except BoardError as error:
        remedy = f"Fix this error, or set a different `db` in {get_config_path()}."
        return CheckResult("FAIL", "store", str(error), remedy)
    # A URL may contain a password.
    store_name = "PostgreSQL" if is_database_url(location) else location
    return CheckResult("ok", "store", f"{store_name} is readable and writable")


def _build_client_environment(entry_variables: dict[str, str]) -> dict[str, str]:
    """Return the minimal environment that a client gives a server, plus the entry's own variables."""
    environment = get_default_environment()
    if sys.platform != "win32":
        environment["PATH"] = os.defpath
    return environment | entry_variables


def _check_server_startup(client: McpClient, entry: dict[str, Any]) -> CheckResult:
    logger.debug("Starting the server configured in %s", client.user_config_path)
    with tempfile.TemporaryFile("w+", errors="replace") as stderr_file:
        try:
            tool_count = anyio.run(_count_server_tools, client, entry, stderr_file)
        except Exception as error:
            stderr_file.seek(0)
            reason = (
                _get_last_line(stderr_file.read())
                or str(unwrap_exception_group(error))
                or f"no response within {_STARTUP_TIMEOUT_SECONDS} seconds"
            )
            message = f"the command in {client.user_config_path} failed: {reason}"
            remedy = f"Run `muffin-mcp install {client.name}` to replace it."
            return CheckResult("FAIL", client.name, message, remedy)
    message = f"the server starts, with {tool_count} tools ({client.user_config_path})"
    return CheckResult("ok", client.name, message)


async def _count_server_tools(client: McpClient, entry: dict[str, Any], stderr_file: IO[str]) -> int:
    """Start the server in `entry`, verify that it can list boards, and return its number of tools."""
    parameters = StdioServerParameters(
        command=entry["command"],
        args=entry.get("args", []),
        env=_build_client_environment(client.resolve_entry_variables(entry)),
        cwd=_ROOT_DIRECTORY,
    )
    with anyio.fail_after(_STARTUP_TIMEOUT_SECONDS):
        async with Client(stdio_client(parameters, cast(TextIO, stderr_file)), mode="legacy") as connection:
            if (await connection.call_tool("list_boards", {"k": 1})).is_error:
                raise MuffinError("the server starts, but `list_boards` returns an error")
            return len((await connection.list_tools()).tools)


def _check_client_environment(
    client_names: list[str], environment: dict[str, str], shell_settings: Settings
) -> Iterator[CheckResult]:
    """Check the store and the model that a server started with `environment` would use."""
    report = _run_probe(environment)
    subject_suffix = f" for {', '.join(client_names)}" if client_names else ""
    install_command = f"muffin-mcp install {client_names[0] if client_names else 'CLIENT'}"
    if client_names and "store" in report and report["store"] != probe.get_store_fingerprint():
        message = "differs from the store that this shell uses, so they have different boards"
        yield CheckResult(
            "FAIL", f"store{subject_suffix}", message, f"Run `{install_command}` from this shell."
        )
    subject = f"model{subject_suffix}"
    remedy = f"Run `{install_command} --model PROVIDER:NAME` to save a model and its API key for clients."
    if "error" in report:
        yield CheckResult("FAIL", subject, report["error"], remedy)
    elif report["model"]:
        yield CheckResult("ok", subject, report["model"])
    else:
        shell_hint = f" ({shell_settings.model} is set only in this shell)" if shell_settings.model else ""
        message = f"none{shell_hint}, so the client's own model runs the agents"
        yield CheckResult("note", subject, message, remedy)


def _run_probe(environment: dict[str, str]) -> dict[str, Any]:
    """Run the `probe` module in `environment` and return its report."""
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", probe.__name__],
            env=environment,
            cwd=_ROOT_DIRECTORY,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return {"error": f"the check did not finish within {_PROBE_TIMEOUT_SECONDS} s"}
    logger.debug("The probe exited with status %d", process.returncode)
    return json.loads(process.stdout or "{}") or {"error": _get_last_line(os.fsdecode(process.stderr))}


def _get_last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
