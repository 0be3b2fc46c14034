"""The PostgreSQL adapter. It uses the schema `muffin`, which servers on any number of hosts can share."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, nullcontext
from weakref import WeakKeyDictionary

import psycopg
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from muffin_server.errors import StoreError
from muffin_server.store import migrations
from muffin_server.store.base import (
    STORE_CLOSED_MESSAGE,
    Connection,
    T,
    raise_if_cancelled,
)
from muffin_server.store.greenlets import can_suspend, run_in_greenlet, suspend_until
from muffin_server.store.postgres_connection import Session, parse_url

logger = logging.getLogger(__name__)
# Callers receive connection failures as StoreError. Without a handler, Python would also print the
# pool's warnings about them to stderr.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())

MAX_CONNECTIONS = 8
# The other connections keep a synchronous call from waiting for greenlets that it has blocked.
MAX_GREENLETS = MAX_CONNECTIONS - 2
CONNECT_POLL_INTERVAL_SECONDS = 0.02
# The pool has no call that never blocks, and it rejects a timeout of 0.
MIN_POOL_TIMEOUT_SECONDS = 0.0002
CLOSE_TIMEOUT_SECONDS = 0.1
MIGRATION_LOCK_ID = int.from_bytes(b"muffin")

_DIALECT = migrations.Dialect(
    "postgres", serial_primary_key="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", clustered=""
)
_TABLES_WITH_TEXT = (
    "findings, finding_paths, steps, requests, briefs, subtasks, dependencies, "
    "search_documents, search_frequencies, search_index"
)


class PostgresStore:
    def __init__(self, url: str, lock_timeout_seconds: float) -> None:
        self._options = {**parse_url(url), "lock_timeout_seconds": lock_timeout_seconds}
        self._last_connect_error: Exception | None = None
        # Callers queue here rather than in the pool, where each poll would move them to the back.
        self._thread_semaphore = threading.Semaphore(MAX_CONNECTIONS)
        self._loop_semaphores: WeakKeyDictionary[object, AbstractAsyncContextManager[object]] = (
            WeakKeyDictionary()
        )
        self._pool = ConnectionPool(
            connection_class=Session,
            kwargs={**self._options, "on_error": self._record_connect_error},
            min_size=0,
            max_size=MAX_CONNECTIONS,
            # Reconnect on demand. A backoff would delay recovery after a database restart.
            reconnect_timeout=0,
            name="muffin",
            open=False,
        )
        try:
            self._pool.open()
            if self.read(self._find_pending_migrations):
                self.write(self._apply_migrations)
        except BaseException:
            self.close()
            raise
        logger.debug("Opened PostgreSQL database")

    @staticmethod
    def _find_pending_migrations(connection: Connection) -> list[str]:
        rows = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'muffin'")
        table_names = {name for (name,) in rows}
        return migrations.find_pending_migrations(connection, table_names, "The PostgreSQL schema `muffin`")

    def _apply_migrations(self, connection: Connection) -> None:
        connection.execute("SELECT pg_advisory_xact_lock(?)", (MIGRATION_LOCK_ID,))
        # CREATE SCHEMA IF NOT EXISTS would require the CREATE privilege even if the schema exists.
        if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'muffin'"):
            connection.execute("CREATE SCHEMA muffin")
        migrations.apply_migrations(connection, _DIALECT, self._find_pending_migrations(connection))

    def read(self, operation: Callable[[Connection], T]) -> T:
        return self._run_transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", operation)

    def write(self, operation: Callable[[Connection], T]) -> T:
        return self._run_transaction("BEGIN ISOLATION LEVEL READ COMMITTED", operation)

    def _run_transaction(self, begin_statement: str, operation: Callable[[Connection], T]) -> T:
        """Run `operation`, skipping pooled connections that a database restart has broken.

        The first round trip doubles as the health check; the pool's own `check` would add one to every call.
        """
        retries_left = MAX_CONNECTIONS
        with nullcontext() if can_suspend() else self._thread_semaphore:
            while True:
                session = self._acquire_session()
                try:
                    return session.adapter.run_transaction(begin_statement, operation)
                except psycopg.Error as error:
                    if not (session.adapter.was_broken_while_idle(error) and retries_left):
                        raise _convert_error(error) from error
                    retries_left -= 1
                finally:
                    self._pool.putconn(session)  # The pool replaces a connection that is returned closed.

    def _acquire_session(self) -> Session:
        """Return a pooled connection, or raise as soon as a connection attempt fails.

        The pool connects in a worker thread and would make the caller wait for its whole timeout.
        """
        previous_error = self._last_connect_error
        timeout = MIN_POOL_TIMEOUT_SECONDS if can_suspend() else CONNECT_POLL_INTERVAL_SECONDS
        while True:
            try:
                return self._pool.getconn(timeout=timeout)
            except PoolClosed:
                raise StoreError(STORE_CLOSED_MESSAGE) from None
            except PoolTimeout:
                raise_if_cancelled()
                error = self._last_connect_error
                if error and error is not previous_error:
                    raise _convert_error(error) from error
            if can_suspend():
                suspend_until(asyncio.sleep(CONNECT_POLL_INTERVAL_SECONDS))

    def _record_connect_error(self, error: Exception) -> None:
        self._last_connect_error = error

    async def run_async(self, function: Callable[[], T]) -> T:
        import anyio  # Imported lazily because synchronous callers, such as `hook`, must start quickly.

        # asyncio's semaphore would keep its loop alive.
        if (loop := asyncio.get_running_loop()) not in self._loop_semaphores:
            self._loop_semaphores[loop] = anyio.Semaphore(MAX_GREENLETS, fast_acquire=True)
        async with self._loop_semaphores[loop]:
            return await run_in_greenlet(function)

    def watch_changes(self, stop_event: threading.Event) -> Iterator[int | None]:
        try:
            with Session.connect(**self._options) as listener:
                listener.execute("LISTEN muffin")
                # Any board may have changed before LISTEN took effect.
                yield None
                while not stop_event.is_set():
                    notifications = listener.notifies(timeout=0.2, stop_after=1)
                    for payload in {notification.payload for notification in notifications}:
                        yield int(payload) if payload.isdecimal() else None
        except psycopg.Error as error:
            raise _convert_error(error) from error

    def erase_deleted_data(self) -> None:
        # A plain VACUUM would not overwrite old row versions. Only an administrator controls the WAL.
        try:
            with Session.connect(**self._options) as session:
                session.execute(f"VACUUM (FULL, ANALYZE) {_TABLES_WITH_TEXT}")
        except psycopg.Error as error:
            raise _convert_error(error) from error

    def close(self) -> None:
        # The short timeout avoids waiting for a worker that is connecting to an unreachable host.
        self._pool.close(timeout=CLOSE_TIMEOUT_SECONDS)


def _convert_error(error: Exception) -> StoreError:
    cause = str(error).strip().split("\n")[0].rstrip(".")
    message = f"PostgreSQL failed: {cause}."
    if isinstance(error, psycopg.OperationalError):
        message += " Retry the call; a write with the same `request_id` is stored only once."
    return StoreError(message)
