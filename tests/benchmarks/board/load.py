"""Benchmarks with many clients or many calls."""

import asyncio
import json
import os
import re
import statistics
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

from muffin_server import limits
from tests.benchmarks.board.harness import (
    BASELINE_COMMAND,
    count_open_files,
    generate_text,
    get_cpu_seconds,
    get_memory_mib,
    make_append_call,
    make_read_call,
    measure_median_latencies,
    seed_board,
)
from tests.support import mcp_clients

HTTP_DURATION_SECONDS = 0.6
HTTP_ROUND_COUNT = 5


def _start_waiters(server, count):
    for number in range(count):
        server.send_call("read_peer_findings", board="main", agent=f"idle-{number}", after=0, wait=45)


def measure_idle_waiters(context):
    with (
        mcp_clients.start_stdio_server(seed_board(context.new_database_path(), "b", 1_000)) as idle_server,
        mcp_clients.start_stdio_server(seed_board(context.new_database_path(), "b", 1_000)) as waiting_server,
    ):
        _start_waiters(waiting_server, 200)
        time.sleep(1)
        initial_cpu_seconds = get_cpu_seconds(waiting_server.process)
        time.sleep(10)
        context.report_result(
            "CPU with 200 idle waiters",
            (get_cpu_seconds(waiting_server.process) - initial_cpu_seconds) * 10,
            "% of a core",
            2,
        )
        for action, make_call in (("read", make_read_call), ("append", make_append_call)):
            medians_ms = measure_median_latencies(
                {"no waiters": make_call(idle_server), "waiters": make_call(waiting_server)}, rounds=30
            )
            comparison = f"{medians_ms['no waiters']:.3g} ms without waiters, plus 10% for noise"
            context.report_result(
                f"{action} with 200 waiters",
                medians_ms["waiters"],
                target=1.1 * medians_ms["no waiters"],
                comparison=comparison,
            )


async def _measure_call_rate(client_count, url, tool, arguments):
    address = urlsplit(url)
    body, headers = mcp_clients.build_http_call("owner", tool, arguments)
    headers |= {"Host": address.netloc, "Content-Length": len(body)}
    lines = ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
    request = "\r\n".join(lines).encode()

    async def run_client():
        response_stream, request_stream = await asyncio.open_connection(address.hostname, address.port)
        call_count = 0
        while time.perf_counter() < start_time + HTTP_DURATION_SECONDS:
            request_stream.write(request)
            length = re.search(rb"content-length: (\d+)", await response_stream.readuntil(b"\r\n\r\n"))[1]
            mcp_clients.unwrap_response(json.loads(await response_stream.readexactly(int(length))))
            call_count += 1
        request_stream.close()
        return call_count

    start_time = time.perf_counter()
    call_counts = await asyncio.gather(*(run_client() for _ in range(client_count)))
    return sum(call_counts) / (time.perf_counter() - start_time)


def measure_http_throughput(context):
    environment = {**os.environ, "MUFFIN_TOKEN": "owner"}
    locations = {
        "SQLite": context.new_database_path(),
        "PostgreSQL": context.postgres_cluster.reset_database(),
    }
    arguments = {"board": "b", "agent": "agent-0"}
    with ExitStack() as servers:
        _, url = servers.enter_context(mcp_clients.start_listening_process([*BASELINE_COMMAND, "--http"]))
        calls = {"baseline": (url, "do_nothing", {})}
        for store, location in locations.items():
            server = mcp_clients.start_http_server(seed_board(location, "b", 1_000), env=environment)
            _, url = servers.enter_context(server)
            calls[f"{store} read"] = (url, "read_peer_findings", arguments)
            calls[f"{store} append"] = (url, "append_finding", arguments | {"finding": generate_text()})
        for client_count in (1, 16, 200):
            # Rounds are interleaved so that noise affects all calls equally.
            rounds = [
                {label: asyncio.run(_measure_call_rate(client_count, *call)) for label, call in calls.items()}
                for _ in range(HTTP_ROUND_COUNT)
            ]
            prefix = f"HTTP, concurrency {client_count}"
            for label in calls:
                rate = statistics.median(rates[label] for rates in rounds)
                context.report_result(f"{prefix}, {label}", rate, "calls/s")
            for action in ("read", "append"):
                ratios = (rates[f"SQLite {action}"] / rates[f"PostgreSQL {action}"] for rates in rounds)
                label = f"{prefix}, {action}: SQLite's rate to PostgreSQL's"
                context.report_result(label, statistics.median(ratios), "times", 1.5)


def measure_request_limits(context):
    import resource

    memory_limit_mib = 512
    with mcp_clients.start_stdio_server(context.new_database_path()) as server:
        resource.prlimit(
            server.process.pid, resource.RLIMIT_DATA, (memory_limit_mib * 2**20, memory_limit_mib * 2**20)
        )
        request_prefix = b'{"jsonrpc":"2.0","id":0,"method":"tools/call",'
        request_prefix += b'"params":{"name":"summarize","arguments":{"board":'
        max_value_bytes = limits.MAX_REQUEST_BYTES - 200
        for label, value in {
            "600 MiB": b'"' + b"x" * 600 * 2**20 + b'"',
            "nested 2,000,000 deep": b"[" * 2_000_000 + b"]" * 2_000_000,
            "5 MiB of empty lists": b"[" + b"[]," * (max_value_bytes // 3) + b"[]]",
        }.items():
            line = request_prefix + value + b"}}}"
            start_time = time.perf_counter()
            server.write(line)
            response = server.receive()
            assert "error" in response or response["result"]["isError"]
            context.report_result(f"reject a request: {label}", (time.perf_counter() - start_time) * 1000)
        _start_waiters(server, limits.MAX_WAITERS + 1)
        assert "waiting readers" in server.receive()["result"]["content"][0]["text"]
        server.call("list_boards")
        context.report_result(
            "peak memory after these requests and 1,001 waiters",
            get_memory_mib(server.process, "VmHWM"),
            "MiB",
            memory_limit_mib,
        )


def measure_resource_leaks(context):
    with mcp_clients.start_stdio_server(seed_board(context.new_database_path(), "b", 20_000)) as server:

        def run_workload(call_count):
            for number in range(call_count // 10):
                agent = f"agent-{number % 4}"
                server.call(
                    "submit_step", board="b", agent=agent, summary=generate_text(), answer_choice=number
                )
                server.call(
                    "append_finding",
                    board="b",
                    agent=agent,
                    finding=generate_text(),
                    request_id=generate_text()[-20:],
                )
                server.call("summarize", board="b")
                make_read_call(server, "main", after=0, wait=0.0001)()
                for _ in range(6):
                    make_read_call(server, agent=agent)()
            return get_memory_mib(server.process), count_open_files(server.process)

        memory_before, files_before = run_workload(20_000)
        memory_after, files_after = run_workload(100_000)
    context.report_result(
        "memory after 100,000 more calls",
        memory_after,
        "MiB",
        1.05 * memory_before,
        f"before: {memory_before:.0f} MiB",
    )
    context.report_result("open files after 100,000 more calls", files_after, "files", files_before)
