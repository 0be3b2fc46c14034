"""Runs prepared statements in libpq's pipeline mode.

A transaction is several short statements. Through a psycopg cursor, each costs a round trip and more CPU
time than PostgreSQL needs for it. psycopg's own pipeline API saves only the round trip.
"""

from collections.abc import Sequence

import psycopg
from psycopg import generators
from psycopg.abc import PQGen
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.waiting import Ready, Wait

from muffin_server.store.base import Row
from muffin_server.store.greenlets import can_suspend, suspend_until

MAX_PREPARED_STATEMENTS = 500
SEND_POLL_INTERVAL_SECONDS = 0.001


class StatementPipeline:
    """Queues statements, and sends them together. The connection is unusable by others until then."""

    def __init__(self, connection: psycopg.Connection[Row]) -> None:
        self._connection = connection
        self._pgconn = connection.pgconn
        self._transformer = Transformer(connection)
        self._statement_names: dict[tuple[bytes, tuple[int, ...] | None], bytes] = {}
        self.queued_count = 0
        self.round_trip_count = 0
        """The number of round trips that have succeeded."""

    def queue_statement(self, sql: bytes, parameters: Sequence[object]) -> None:
        pgconn = self._pgconn
        values = self._transformer.dump_sequence(parameters, [PyFormat.TEXT] * len(parameters))
        types = self._transformer.types
        if not self.queued_count:
            pgconn.enter_pipeline_mode()
        self.queued_count += 1
        name = self._statement_names.get((sql, types))
        if name is None and len(self._statement_names) < MAX_PREPARED_STATEMENTS:
            name = self._statement_names[sql, types] = b"muffin_%d" % len(self._statement_names)
            pgconn.send_prepare(name, sql, param_types=types)
        if name:
            pgconn.send_query_prepared(name, values)
        else:
            pgconn.send_query_params(sql, values, param_types=types)

    def run_queued(self) -> list[Row]:
        """Run the queued statements and return the rows of the last. Any error closes the connection."""
        if not self.queued_count:
            return []
        try:
            generator = self._receive_results()
            last_result = (
                suspend_until(_wait_async(generator, self._pgconn.socket))
                if can_suspend()
                else self._connection.wait(generator)
            )
        except BaseException:
            # It is unknown which results are unread, and which statements were prepared.
            self._connection.close()
            raise
        finally:
            self.queued_count = 0
        self.round_trip_count += 1
        if not last_result.ntuples:
            return []
        self._transformer.set_pgresult(last_result)
        return self._transformer.load_rows(0, last_result.ntuples, tuple)

    def _receive_results(self) -> PQGen[PGresult]:
        """A generator for `Connection.wait`, which returns the result of the last statement."""
        pgconn = self._pgconn
        pgconn.pipeline_sync()
        yield from generators.send(pgconn)
        results: list[PGresult] = []
        while not results or results[-1].status != ExecStatus.PIPELINE_SYNC:
            if not (statement_results := (yield from generators.fetch_many(pgconn))):
                raise psycopg.OperationalError(pgconn.get_error_message())
            if statement_results[0].status == ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(statement_results[0])
            results += statement_results
        pgconn.exit_pipeline_mode()
        return results[-2]


async def _wait_async(generator: PQGen[PGresult], socket: int) -> PGresult:
    """Like psycopg's `wait_async`, which does not support the default event loop of Windows."""
    import anyio  # Imported lazily because synchronous callers, such as `hook`, must start quickly.

    try:
        wait = next(generator)
        while True:
            if wait == Wait.R:
                await anyio.wait_readable(socket)
            else:  # The send buffer is full. libpq must read as well as write until it has drained.
                await anyio.sleep(SEND_POLL_INTERVAL_SECONDS)
            wait = generator.send(Ready(wait))
    except StopIteration as stop:
        result: PGresult = stop.value
        return result
