"""PostgreSQL failure modes: each gives a clear error or recovers, and no data is lost."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from muffin_server.board.search import search_findings
from muffin_server.board.service import BoardService
from muffin_server.errors import StoreError
from tests.support.postgres import find_free_port

PASSWORD = "hunter2"


@pytest.mark.parametrize("password", [f"a@{PASSWORD}", f"{PASSWORD}/a", f"1/{PASSWORD}"])
def test_unescaped_password_is_rejected_before_connecting(password, monkeypatch):
    psycopg = pytest.importorskip("psycopg")

    def fail_connect(*args, **kwargs):
        raise psycopg.OperationalError("A connection was attempted.")

    monkeypatch.setattr(psycopg.Connection, "connect", fail_connect)
    with pytest.raises(StoreError, match="%40") as error_info:
        BoardService(f"postgresql://u:{password}@127.0.0.1/x")
    assert PASSWORD not in str(error_info.value)


@pytest.mark.parametrize(
    ("url_template", "message"),
    [
        ("postgresql://u:{password}@127.0.0.1:{port}/x", "connection"),
        ("postgresql://u:{password}%zz@127.0.0.1:{port}/x", "URL"),
        ("mysql://u:{password}@127.0.0.1:{port}/x", "postgresql://"),
    ],
)
def test_error_states_the_cause_without_the_password(url_template, message, caplog):
    pytest.importorskip("psycopg")
    with pytest.raises(StoreError, match=message) as error_info:
        BoardService(url_template.format(password=PASSWORD, port=find_free_port()))
    assert PASSWORD not in str(error_info.value) + caplog.text


def test_schema_of_another_program_is_rejected(postgres_cluster):
    url = postgres_cluster.reset_database()
    postgres_cluster.sql("CREATE SCHEMA muffin; CREATE TABLE muffin.recipes (x int)")
    with pytest.raises(StoreError, match="another program"):
        BoardService(url)


def test_closed_store_rejects_calls(postgres_cluster):
    boards = BoardService(postgres_cluster.reset_database())
    boards.close()
    with pytest.raises(StoreError, match="closed"):
        boards.get_latest_seq("main")


def test_calls_skip_the_connections_broken_by_a_restart(postgres_cluster):
    from muffin_server.store.postgres import MAX_CONNECTIONS

    barrier = threading.Barrier(MAX_CONNECTIONS, timeout=30)
    with BoardService(postgres_cluster.reset_database()) as boards:
        # Concurrent transactions fill the pool.
        with ThreadPoolExecutor(MAX_CONNECTIONS) as executor:
            list(executor.map(boards.store.read, [lambda _: barrier.wait()] * MAX_CONNECTIONS))
        postgres_cluster.crash()
        postgres_cluster.start()
        assert boards.append_finding("main", "a", "f")["seq"] == 1


def test_calls_fail_fast_while_the_database_is_down(postgres_cluster):
    with BoardService(postgres_cluster.reset_database()) as boards:
        postgres_cluster.crash()
        try:
            start_time = time.monotonic()
            for _ in range(3):
                with pytest.raises(StoreError, match=r"connection.*Retry"):
                    boards.get_latest_seq("main")
            assert time.monotonic() - start_time < 10
        finally:
            postgres_cluster.start()
        assert boards.get_latest_seq("main") == 0


@pytest.mark.anyio
async def test_crash_under_load_loses_no_acknowledged_write(postgres_cluster):
    load_started, write_failed, restarted = threading.Event(), threading.Event(), threading.Event()
    acknowledged_seqs = []

    def write_findings(agent):
        write_count = writes_since_restart = 0
        while writes_since_restart < 10:
            try:
                result = writer.append_finding("main", agent, "f", request_id=str(write_count))
            except StoreError:
                write_failed.set()
                restarted.wait(60)
                continue
            acknowledged_seqs.append(result["seq"])
            write_count += 1
            writes_since_restart += restarted.is_set()
            if write_count == 20:
                load_started.set()

    def restart_database():
        load_started.wait(60)
        postgres_cluster.crash()
        write_failed.wait(60)
        postgres_cluster.start()
        restarted.set()

    async def wait_across_restart():
        assert await reader.wait_for_change("idle", 0, 45)

    url = postgres_cluster.reset_database()
    with BoardService(url) as writer, BoardService(url) as reader, anyio.fail_after(40):
        writer.open_board("idle")
        async with anyio.create_task_group() as reader_tasks:
            reader_tasks.start_soon(wait_across_restart)
            async with anyio.create_task_group() as writer_tasks:
                for agent in "abc":
                    writer_tasks.start_soon(anyio.to_thread.run_sync, write_findings, agent)
                writer_tasks.start_soon(anyio.to_thread.run_sync, restart_database)
            writer.append_finding("idle", "a", "news")
        assert write_failed.is_set()
        assert sorted(acknowledged_seqs) == list(range(1, reader.get_latest_seq("main") + 1))


def test_error_in_a_deferred_write_fails_the_whole_transaction(postgres_cluster):
    def insert_twice(connection):
        for _ in range(2):
            connection.execute("INSERT INTO muffin_migrations (name) VALUES (?)", ("duplicate",))

    with BoardService(postgres_cluster.reset_database()) as boards:
        with pytest.raises(StoreError, match="duplicate key"):
            boards.store.write(insert_twice)
        assert boards.append_finding("main", "a", "finding")["seq"] == 1
    assert postgres_cluster.sql("SELECT 1 FROM muffin.muffin_migrations WHERE name = 'duplicate'") == []


@pytest.mark.anyio
async def test_async_calls_skip_the_connections_broken_by_a_restart(postgres_cluster):
    with BoardService(postgres_cluster.reset_database()) as boards:
        postgres_cluster.crash()
        with pytest.raises(StoreError, match=r"connection.*Retry"):
            await boards.call_async(boards.append_finding, "main", "a", "lost")
        postgres_cluster.start()
        assert (await boards.call_async(boards.append_finding, "main", "a", "kept"))["seq"] == 1


@pytest.mark.anyio
async def test_lock_wait_blocks_no_other_call_and_is_rolled_back_on_cancellation(postgres_cluster):
    url = postgres_cluster.reset_database()
    with BoardService(url) as boards, pytest.importorskip("psycopg").connect(url) as blocker:
        boards.open_board("other")
        blocker.execute("SELECT 1 FROM muffin.boards WHERE key = 'main' FOR UPDATE")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(boards.call_async, boards.append_finding, "main", "a", "cancelled")
            await anyio.wait_all_tasks_blocked()
            assert (await boards.call_async(boards.append_finding, "other", "a", "f"))["seq"] == 1
            tasks.cancel_scope.cancel()
        blocker.rollback()
        assert (await boards.call_async(boards.append_finding, "main", "a", "kept"))["seq"] == 1


@pytest.mark.anyio
async def test_concurrent_async_writes_are_all_stored_and_indexed(postgres_cluster):
    with BoardService(postgres_cluster.reset_database()) as boards:
        async with anyio.create_task_group() as tasks:
            for number in range(70):
                tasks.start_soon(boards.call_async, boards.append_finding, "main", "a", f"pool {number}")
        assert search_findings(boards, "main", "pool")["total_matches"] == 70


@pytest.mark.anyio
async def test_async_statement_may_exceed_the_send_buffer(postgres_cluster):
    text = "x" * 20_000_000
    with BoardService(postgres_cluster.reset_database()) as boards:
        rows = await boards.call_async(
            boards.store.read, lambda connection: connection.execute("SELECT length(?)", (text,))
        )
    assert rows == [(len(text),)]
