"""Scoped access tokens. The store contains only the hashes of their secrets."""

import hashlib
import logging
import secrets

from muffin_server import limits
from muffin_server.auth.permissions import Permissions
from muffin_server.board import validation
from muffin_server.board.service import BoardService
from muffin_server.board.writes import get_timestamp
from muffin_server.errors import BoardError
from muffin_server.store.queries import tokens as token_queries
from muffin_server.store.queries.tokens import TokenRow
from muffin_server.text import truncate_text

logger = logging.getLogger(__name__)

_TOKEN_ID_LENGTH = 8


def format_token(token: TokenRow) -> str:
    board = f"board {token.board!r}" if token.board else "every board"
    agent = f"as {token.agent!r}" if token.agent else "under any name"
    label = f", for {token.label!r}" if token.label else ""
    operations = "read" if token.read_only else "read and write"
    return f"{token.id}: may {operations} {board} {agent}{label} ({token.at[:10]})"


def generate_secret() -> str:
    return f"muffin_{secrets.token_urlsafe(32)}"


def hash_secret(secret: str) -> str:
    # A secret has 256 random bits, so a slow password hash would add no security.
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(
    boards: BoardService,
    board: str | None = None,
    agent: str | None = None,
    read_only: bool = False,
    label: str | None = None,
) -> tuple[TokenRow, str]:
    """Store a new token and return it with its secret, which cannot be retrieved later."""
    secret = generate_secret()
    token = TokenRow(
        secrets.token_hex(_TOKEN_ID_LENGTH // 2),
        None if label is None else validation.validate_name("label", label),
        None if board is None else validation.validate_name("board", board),
        None if agent is None else validation.validate_name("agent", agent),
        read_only,
        get_timestamp(),
    )
    boards.store.write(lambda connection: token_queries.insert_token(connection, token, hash_secret(secret)))
    logger.info("Created token %s", token.id)
    return token, secret


def list_tokens(boards: BoardService) -> list[TokenRow]:
    return boards.store.read(token_queries.list_tokens)


def revoke_token(boards: BoardService, token_id: str) -> None:
    validation.validate_text("id", token_id, limits.MAX_NAME_LENGTH)
    if not boards.store.write(lambda connection: token_queries.delete_token(connection, token_id)):
        # Truncate the value, in case a secret was passed instead of an id.
        displayed_id = truncate_text(token_id, _TOKEN_ID_LENGTH + 1)
        raise BoardError(f"No token has the id {displayed_id!r}. Run `muffin-mcp token list` to see the ids.")
    logger.info("Revoked token %s", token_id)


def get_token_permissions(boards: BoardService, secret: str) -> Permissions | None:
    """Return the permissions of the token with this secret, or None if there is no such token."""
    digest = hash_secret(secret)
    row = boards.store.read(lambda connection: token_queries.find_token(connection, digest))
    return Permissions(row.board, row.agent, row.read_only) if row else None
