"""Opens the store of a run that `solve` or `resume` starts, within that run's timeout."""

import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

import anyio
from mcp import Client

from muffin_client.config.settings import Settings
from muffin_client.coordinator.board_client import connect_to_server
from muffin_client.coordinator.runner import BoardLocation
from muffin_client.errors import MuffinError, UsageError
from muffin_client.runs.ownership import get_recorded_store_location, is_server_url
from muffin_server import limits
from muffin_server.board.service import BoardService
from muffin_server.errors import BoardError
from muffin_server.protocol.server import build_server
from muffin_server.search.repository import WorkingTree
from muffin_server.store.base import run_in_thread


class BoardUnavailableError(MuffinError):
    """The store or the board server failed before the run had a record."""


class StoreSession:
    """Uses the remote server if `server_url` is set; otherwise serves `settings.db` in this process."""

    def __init__(self, server_url: str | None, settings: Settings, start_time: float, timeout: float) -> None:
        if server_url and not is_server_url(server_url):
            # The value is omitted because a misplaced database URL may contain a password.
            raise UsageError("`server` must be an http:// or https:// URL, such as http://HOST:PORT/mcp.")
        self._server_url, self._settings = server_url, settings
        self._timeout = timeout
        self._deadline = start_time + self._timeout
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[tuple[Client, BoardLocation]]:
        """Yield a client for the calls that precede the run. The location stays valid after the block."""
        try:
            with anyio.fail_after(self._deadline - time.monotonic()):
                location = await self._open_location()
                async with connect_to_server(location.server, self._settings.get_token()) as client:
                    yield client, location
        except TimeoutError:
            subject = "board server" if self._server_url else "store"
            raise BoardUnavailableError(
                f"The timeout of {self._timeout:g} s was reached before the run started, while waiting for "
                f"the {subject}."
            ) from None
        except UsageError:
            raise
        except (MuffinError, BoardError) as error:
            raise BoardUnavailableError(str(error)) from None

    async def _open_location(self) -> BoardLocation:
        if self._server_url:
            return BoardLocation(self._server_url, store=self._server_url)
        database = self._settings.db
        lock_timeout = min(self._timeout, limits.LOCK_TIMEOUT_SECONDS)
        boards = await run_in_thread(
            lambda: BoardService(
                database, lock_timeout_seconds=lock_timeout, working_tree=WorkingTree.discover(Path())
            )
        )
        self._exit_stack.enter_context(boards)
        return BoardLocation(build_server(boards), store=get_recorded_store_location(database))
