"""The `token` command, and the owner token that `serve --http` and `ui` require."""

import os
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from muffin_client.cli.options import Database
from muffin_client.errors import UsageError

if TYPE_CHECKING:
    from muffin_client.config.settings import Settings


def get_owner_token(settings: "Settings") -> str:
    """Return `MUFFIN_TOKEN` if set, or else the token in `MUFFIN_HOME`, which is generated on first use."""
    from filelock import FileLock

    from muffin_client.config.paths import get_home_directory
    from muffin_server.auth.tokens import generate_secret

    if configured_token := settings.get_token():
        return configured_token
    home_directory = get_home_directory()
    # The lock makes servers that start concurrently use the same token.
    with (
        FileLock(home_directory / "token.lock"),
        open(home_directory / "token", "a+", opener=lambda path, flags: os.open(path, flags, 0o600)) as file,
    ):
        file.seek(0)
        if not (secret := file.read().strip()):
            secret = generate_secret()
            print(secret, file=file)
    return secret


def manage_tokens(
    action: Annotated[
        Literal["owner", "make", "list", "revoke"], typer.Argument(help="`owner` prints the owner token.")
    ] = "owner",
    token_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The token to revoke.")] = None,
    board: Annotated[str | None, typer.Option(help="Restrict the new token to this board.")] = None,
    agent: Annotated[str | None, typer.Option(help="Restrict the new token to this agent name.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Make the new token read-only.")] = False,
    label: Annotated[str | None, typer.Option(help="A label for the new token, such as its user.")] = None,
    db: Database = None,
) -> None:
    """Print the owner token for `serve --http`, or create, list and revoke restricted tokens."""
    if action != "make" and (read_only or {board, agent, label} != {None}):
        raise UsageError(
            f"--board, --agent, --read-only and --label require `token make`; got `token {action}`."
        )
    if action == "revoke" and token_id is None:
        raise UsageError("`token revoke` requires an ID from `token list`.")
    if action != "revoke" and token_id is not None:
        raise UsageError(f"Only `token revoke` accepts an ID; got one for `token {action}`.")

    from muffin_client.config.settings import Settings
    from muffin_server.auth import tokens
    from muffin_server.board.service import BoardService

    settings = Settings(db=db)
    if action == "owner":
        print(get_owner_token(settings))
        return
    with BoardService(settings.db) as boards:
        if action == "make":
            token, secret = tokens.create_token(boards, board, agent, read_only, label)
            print(secret)
            print(f"Created {tokens.format_token(token)}. It cannot be shown again.", file=sys.stderr)
        elif token_id is not None:
            tokens.revoke_token(boards, token_id)
            print(f"Revoked {token_id}.", file=sys.stderr)
        else:
            for token in tokens.list_tokens(boards):
                print(tokens.format_token(token))
