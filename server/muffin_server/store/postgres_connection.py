"""One PostgreSQL connection: its options, its settings and its dialect."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict

from muffin_server.errors import StoreError
from muffin_server.store.base import Connection, Row, T, format_insert, raise_if_cancelled
from muffin_server.store.greenlets import can_suspend
from muffin_server.store.pipeline import StatementPipeline

MAX_QUEUED_STATEMENTS = 100

# Connection exceptions, and a shutdown, crash or idle timeout of the server.
_DISCONNECTION_SQLSTATES = ("08", "57P")
_UNESCAPED_CREDENTIALS = re.compile(r"\w+://[^@/]*[@/][^?]*@")
# Without these timeouts, detecting an unreachable host takes hours. The URL can override them.
_DEFAULT_OPTIONS = {
    "application_name": "muffin",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
# Every query is written as an ordered scan of one index. Other plans are disabled because statistics
# collected while a board was small lead to plans whose cost grows with the board.
# The connection check ends the lock wait of a cancelled call. Not every version and platform has it.
_SESSION_SETTINGS = """
SET search_path = muffin; SET idle_in_transaction_session_timeout = '60s';
SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
SET enable_sort = off; SET enable_incremental_sort = off; SET jit = off;
SET plan_cache_mode = force_generic_plan;
SELECT set_config(name, '1s', false) FROM pg_settings
WHERE name = 'client_connection_check_interval' AND version() LIKE '%linux%';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""


@lru_cache(maxsize=512)
def _number_placeholders(sql: str) -> bytes:
    """Replace the `?` placeholders with `$1`, `$2` and so on."""
    first_part, *other_parts = sql.split("?")
    return (first_part + "".join(f"${number}{part}" for number, part in enumerate(other_parts, 1))).encode()


class PostgresConnection:
    dialect_name: Literal["sqlite", "postgres"] = "postgres"
    # now() would be the start of the transaction, which precedes any wait for a lock.
    clock_expression = "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)"
    row_lock_clause = "FOR UPDATE"
    notify_clause = "RETURNING pg_notify('muffin', CAST(id AS TEXT))"
    search_condition = "folded LIKE ?"

    def __init__(self, raw: psycopg.Connection[Row]) -> None:
        self._raw = raw
        self._pipeline = StatementPipeline(raw)
        self._round_trip_count_at_begin = 0

    def run_transaction(self, begin_statement: str, operation: Callable[[Connection], T]) -> T:
        self._round_trip_count_at_begin = self._pipeline.round_trip_count
        try:
            self._pipeline.queue_statement(begin_statement.encode(), ())
            result = operation(self)
            if not self._has_begun():  # The first round trip may be retried, so it must not commit.
                self._pipeline.run_queued()
            raise_if_cancelled()
            self.execute("COMMIT")
            return result
        except BaseException:
            with suppress(psycopg.Error):
                self.execute("ROLLBACK")
            raise

    def was_broken_while_idle(self, error: psycopg.Error) -> bool:
        """Return whether `error` is a lost connection in the first round trip of the latest transaction."""
        is_disconnection = isinstance(error, psycopg.OperationalError) and (
            not error.sqlstate or error.sqlstate.startswith(_DISCONNECTION_SQLSTATES)
        )
        return is_disconnection and not self._has_begun()

    def _has_begun(self) -> bool:
        return self._pipeline.round_trip_count > self._round_trip_count_at_begin

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Run `sql`. A write that returns no rows is sent with the next statement, which raises its error."""
        self._pipeline.queue_statement(_number_placeholders(sql), parameters)
        is_deferrable = sql.startswith(("INSERT", "UPDATE", "DELETE")) and (
            "RETURNING" not in sql or sql.endswith(self.notify_clause)
        )
        if is_deferrable and self._pipeline.queued_count < MAX_QUEUED_STATEMENTS:
            return []
        return self._pipeline.run_queued()

    def build_search_pattern(self, word: str) -> str:
        return "%" + re.sub(r"[%_\\]", r"\\\g<0>", word) + "%"

    def build_findings_join(self, condition: str, index_name: str = "", order_by: str = "seq") -> str:
        # With enable_sort off, ORDER BY forces the one index that provides this order.
        subquery = f"SELECT * FROM findings f WHERE {condition} ORDER BY {order_by} OFFSET 0"
        return f"CROSS JOIN LATERAL ({subquery}) f"

    def insert_rows(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
        if can_suspend():  # COPY would block the event loop.
            statement = format_insert(table, columns)
            for row in rows:
                self.execute(statement, row)
            return
        self._pipeline.run_queued()
        with self._raw.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN".encode()) as copy:
            for row in rows:
                copy.write_row(row)


class Session(psycopg.Connection[Row]):
    """An autocommit connection with the session settings applied."""

    adapter: PostgresConnection

    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        """Connect, and pass any error to the `on_error` option because the pool only logs it."""
        on_error = options.pop("on_error", None)
        lock_timeout_ms = max(1, round(options.pop("lock_timeout_seconds") * 1000))
        try:
            session = super().connect(conninfo, autocommit=True, prepare_threshold=None, **options)
            try:
                session.execute(f"{_SESSION_SETTINGS}; SET lock_timeout = {lock_timeout_ms}")
            except BaseException:
                session.close()
                raise
        except Exception as error:
            if on_error:
                on_error(error)
            raise
        session.adapter = PostgresConnection(session)
        return session


def parse_url(url: str) -> dict[str, Any]:
    """Return the connection options for `url`. No error message includes any part of it."""
    try:
        options = {**_DEFAULT_OPTIONS, **conninfo_to_dict(url), "client_encoding": "UTF8"}
    except psycopg.Error:
        # The parser's message would include the password.
        raise StoreError("The PostgreSQL URL is invalid; expected postgresql://USER@HOST/NAME.") from None
    # libpq ends a password at its first @ or /. It would resolve the remainder as a host name and
    # include it in an error message.
    if _UNESCAPED_CREDENTIALS.match(url):
        raise StoreError("In the PostgreSQL URL's password and database name, encode @ as %40 and / as %2F.")
    return options
