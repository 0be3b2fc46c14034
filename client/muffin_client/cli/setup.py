"""The commands that configure clients and repositories: `install`, `init`, `hook` and `doctor`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from muffin_client.errors import MuffinError, UsageError

if TYPE_CHECKING:
    from muffin_client.setup.clients import McpClient


class ClientName(StrEnum):
    CLAUDE_DESKTOP = "claude-desktop"
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    CURSOR = "cursor"
    VSCODE = "vscode"
    GEMINI = "gemini"


def install_in_client(
    client: Annotated[ClientName, typer.Argument(help="The MCP client.")],
    model: Annotated[
        str | None, typer.Option(help="The team's model. Prompts for its API key and saves both.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(help="The URL of the OpenAI-compatible API that serves --model.")
    ] = None,
    db: Annotated[
        str | None,
        typer.Option(envvar="MUFFIN_DB", help="The database: an SQLite path or a postgresql:// URL."),
    ] = None,
    print_only: Annotated[
        bool, typer.Option("--print", help="Print the config entry instead of writing it.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Remove Muffin from the client's config.")] = False,
) -> None:
    """Add Muffin to an MCP client, for all your projects."""
    from muffin_client.setup.clients import get_clients

    if undo and print_only:
        raise UsageError("--print cannot be combined with --undo.")
    if (undo or print_only) and (model or base_url):
        raise UsageError(f"{'--undo' if undo else '--print'} cannot be combined with --model or --base-url.")
    if base_url and not model:
        raise UsageError("--base-url requires --model.")
    mcp_client = get_clients()[client]
    if print_only:
        _print_server_entry(mcp_client)
    elif undo:
        _uninstall_server(mcp_client)
    else:
        _install_server(mcp_client, model, base_url, db)


def _print_server_entry(client: "McpClient") -> None:
    from muffin_client.setup import install, launch
    from muffin_client.setup.documents import ConfigDocument

    config = ConfigDocument(client.user_config_path, text="")
    install.add_server_entry(client, config)
    print(config.text.strip())
    _print_status(f"Merge this into {config.path}.")
    if launch.is_temporary_environment():
        _print_status(
            f"This environment is temporary, so first run: uv tool install '{launch.get_requirement()}'"
        )


def _uninstall_server(client: "McpClient") -> None:
    from muffin_client.setup import install
    from muffin_client.setup.documents import ConfigDocument

    config = ConfigDocument(client.user_config_path)
    client.unregister_server(config)
    if install.save_client_config(client, config):
        _print_status(f"Removed Muffin from {config.path}.")
    elif client.get_server_entry(config):
        _print_status(f"{config.path} is unchanged: its entry is a remote server that `install` did not add.")
    else:
        _print_status(f"Muffin is not in {config.path}.")


def _install_server(client: "McpClient", model: str | None, base_url: str | None, db: str | None) -> None:
    from muffin_client.setup import install, saved_settings
    from muffin_client.setup.documents import ConfigDocument

    # A dry run, so that an invalid client config is rejected before the prompt for a key.
    install.add_server_entry(client, ConfigDocument(client.user_config_path))
    settings = saved_settings.prepare_settings(model, base_url, db, _prompt_for_api_key)
    _ensure_persistent_installation()
    if settings.save(private=True):
        _print_status(f"Saved your settings in {settings.path}, which only you can read.")
    # Read the config again, because the client may have written to it in the meantime.
    config = ConfigDocument(client.user_config_path)
    install.add_server_entry(client, config)
    is_changed = install.save_client_config(client, config)
    _print_status(f"{'Added Muffin to' if is_changed else 'Muffin is already in'} {config.path}.")
    if not settings.get_value(["model"]):
        _print_status("No model is saved, so the client's own model runs the agents. Set one with --model.")
    elif model and (key_variable := saved_settings.get_missing_key_variable(settings)):
        _print_status(f"No {key_variable} is saved, so `solve` will fail. Run this again and enter the key.")
    _print_status(f"Quit and restart {client.name}. If Muffin does not appear, run `muffin-mcp doctor`.")


def initialize_repository(
    board: Annotated[
        str | None, typer.Option(help="The board name. Defaults to one derived from the repository's name.")
    ] = None,
    client_names: Annotated[
        list[ClientName] | None,
        typer.Option(
            "--client",
            help="A client to configure. May be repeated. Defaults to Claude Code and every detected client.",
        ),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Remove Muffin from this repository.")] = False,
) -> None:
    """Create a board for this repository and connect its agents."""
    from muffin_client.config.paths import get_database_location
    from muffin_client.setup import launch
    from muffin_client.setup.checkout import Checkout
    from muffin_client.setup.clients import get_clients
    from muffin_client.setup.repository import RepositoryFiles
    from muffin_server.board.service import BoardService

    checkout = Checkout.from_directory(Path.cwd())
    if checkout.root == Path.home().resolve():
        # In the home directory, the clients' project config paths are their user-wide config paths.
        raise UsageError(
            f"`init` must run in a repository, not in the home directory {checkout.root}. "
            "Use `install` to configure all projects."
        )
    if undo:
        _remove_from_repository(checkout.root)
        return
    board = board or checkout.read_board_name() or checkout.derive_board_name()
    files = RepositoryFiles(checkout.root)
    if client_names:
        clients = [get_clients()[name] for name in dict.fromkeys(client_names)]
    else:
        clients = files.detect_clients()
    _ensure_persistent_installation()
    is_portable = launch.is_on_path()
    command = ["muffin-mcp"] if is_portable else launch.get_persistent_command()
    documents = files.prepare_setup(board, command, clients)
    BoardService(get_database_location(), main=board).close()
    for document in documents:
        if document.save():
            _print_status(f"Wrote {document.path.relative_to(checkout.root)}.")
    print(board, flush=True)
    _print_status(f"This repository's board is {board!r}. `muffin-mcp ui` shows it.")
    for client in clients:
        if client.trust_hint:
            _print_status(client.trust_hint)
    if is_portable:
        _print_status("Commit these files to share them with worktrees and clones. Then restart your agents.")
    else:
        _print_status(
            "`muffin-mcp` is not on a new shell's PATH, so these files contain a local path and should not "
            "be committed. Add it to PATH with `uv tool install`, then run `init` again."
        )


def _remove_from_repository(root: Path) -> None:
    from muffin_client.setup.repository import RepositoryFiles

    for document in RepositoryFiles(root).prepare_removal():
        if document.save():
            if document.is_empty() and not document.path.is_symlink():
                document.path.unlink()
            _print_status(f"Removed Muffin from {document.path.relative_to(root)}.")


def run_hook(
    board: Annotated[str | None, typer.Option(help="The board name. Defaults to the repository's.")] = None,
    client: Annotated[ClientName | None, typer.Option(help="The client whose config runs the hook.")] = None,
) -> None:
    """Add findings to a coding agent's context. `init` registers this as each client's hook."""
    from muffin_client.setup import hook

    hook.main(["--board", board or "", "--client", client or ""])


def diagnose_setup() -> None:
    """Check the store, this repository, the clients and the model, and suggest fixes."""
    from muffin_client.setup.doctor import run_checks
    from muffin_server.text import escape_control_characters

    failure_count = 0
    for result in run_checks():
        message = escape_control_characters(result.message).replace("\n", "\n      ")
        print(f"{result.status:<5} {result.subject}: {message}", flush=True)
        if result.remedy:
            print(f"      {result.remedy}")
        failure_count += result.status == "FAIL"
    if failure_count:
        raise MuffinError(f"{failure_count} of the checks failed.")


def _prompt_for_api_key(key_variable: str) -> str:
    if sys.stdin.isatty():
        api_key: str = typer.prompt(
            f"{key_variable} (Enter to skip)", "", hide_input=True, show_default=False, err=True
        )
        return api_key
    _print_status(f"Reading {key_variable} from standard input.")
    return sys.stdin.readline()


def _ensure_persistent_installation() -> None:
    from muffin_client.setup import launch

    if launch.is_temporary_environment():
        _print_status("This environment is temporary: installing a persistent copy with `uv tool install`.")
        launch.install_persistent_copy()


def _print_status(message: str) -> None:
    print(message, file=sys.stderr)
