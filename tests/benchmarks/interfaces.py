"""Time features through each interface, at two sizes: python -m tests.benchmarks.interfaces

The model is scripted and replies at once. It prints a Markdown table of median milliseconds.
"""

import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, chdir
from functools import partial
from pathlib import Path

import docx

from muffin_client import solve_sync
from muffin_server.board.service import BoardService
from tests.benchmarks.board.harness import WORDS, generate_text, seed_board
from tests.client.attachments.test_documents import build_pdf
from tests.client.coordinator.work.scripted_team import Step, build_document, script_team
from tests.support import mcp_clients
from tests.support.browser import launch_chromium, start_ui
from tests.support.mock_model import serve_mock_endpoint

INTERFACES = ("stdio", "HTTP", "command line", "Python", "page")
SCALES = (1, 10)
REPEAT_COUNT = 3
QUERY = " ".join(WORDS[40:44])

_counter = itertools.count()


def measure_median_ms(call):
    call()
    durations = []
    while len(durations) < REPEAT_COUNT or sum(durations) < 0.2:
        start_time = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start_time)
    return 1000 * statistics.median(durations)


def run_command(*arguments):
    subprocess.run([*mcp_clients.MUFFIN_COMMAND, *arguments], check=True, capture_output=True)


def write_inputs(scale):
    Path("sources").mkdir()
    for index in range(4 * scale):
        Path(f"sources/{index}.txt").write_text(build_document(f"{index}.txt", 8_000))
    Path("report.pdf").write_bytes(build_pdf(*(generate_text(10 * n + 1) * 10 for n in range(10 * scale))))
    document = docx.Document()
    for number in range(100 * scale):
        document.add_paragraph(generate_text(number))
    document.save("report.docx")
    Path("repository").mkdir()
    for index in range(500 * scale):
        Path(f"repository/{index}.py").write_text(generate_text(index) * 20)


def build_board_calls(clients, page, link):
    def claim_and_release(client):
        subtask = client.call("claim_subtask", board="b", agent="ada", paths=["src/a.py"])["subtask"]
        client.call("release_subtask", board="b", agent="ada", subtask=subtask)

    def post_finding(client):
        client.call(
            "append_finding", board="b", agent="ada", finding=generate_text(), paths=["sources/0.txt"]
        )

    def open_page(suffix, selector):
        page.goto("about:blank")
        page.goto(f"{link}&board=b{suffix}", wait_until="commit")
        page.wait_for_function(f"() => document.querySelector('{selector}')", polling="raf")

    def call_each_client(call):
        return {name: partial(call, client) for name, client in clients.items()}

    return {
        "Search": call_each_client(lambda client: client.call("search_findings", board="b", query=QUERY))
        | {
            "command line": partial(run_command, "search", "b", QUERY),
            "page": partial(open_page, f"&query={QUERY}", "mark"),
        },
        "Post with a path": call_each_client(post_finding)
        | {"command line": lambda: run_command("post", "b", generate_text(), "--path", "sources/0.txt")},
        "Claim and release": call_each_client(claim_and_release),
        "List subtasks": call_each_client(lambda client: client.call("open_board", board="b"))
        | {
            "command line": partial(run_command, "claims", "b"),
            "page": partial(open_page, "", ".finding-card"),
        },
    }


def build_run_calls(clients):
    def create_task():
        return f"Review this, for request {next(_counter)}."

    def solve_over_mcp(client, **options):
        assert client.call("solve", task=create_task(), **options)["status"] == "done"

    def solve_in_python(**options):
        assert solve_sync(create_task(), **options).status == "done"

    def build_calls(flags, clients=clients, **options):
        return {name: partial(solve_over_mcp, client, **options) for name, client in clients.items()} | {
            "command line": lambda: run_command("solve", create_task(), *flags),
            "Python": partial(solve_in_python, **options),
        }

    def build_attachment_calls(name):
        return build_calls(["--attach", name], attach=[str(Path(name).absolute())])

    def call_in_repository(call):
        with chdir("repository"):
            call()

    earlier_board = solve_sync(create_task(), attach="sources").board
    check_calls = build_calls(["--format", "code", "--check", "true"], {}, format="code", check="true")
    return {
        "Review of files": build_attachment_calls("sources"),
        "Review of a PDF": build_attachment_calls("report.pdf"),
        "Review of a DOCX": build_attachment_calls("report.docx"),
        "Follow-up on the files": build_calls(["--follow-up", earlier_board], follow_up=earlier_board),
        "Patch with a check": {name: partial(call_in_repository, call) for name, call in check_calls.items()},
    }


def measure_features(scale, endpoint):
    """Return the median milliseconds by feature and interface."""
    with tempfile.TemporaryDirectory() as directory, chdir(directory), ExitStack() as stack:
        database = seed_board(f"{directory}/boards.db", "b", 1_000 * scale)
        os.environ.update(
            MUFFIN_HOME=f"{directory}/home",
            MUFFIN_DB=database,
            MUFFIN_TOKEN="owner",
            MUFFIN_MODEL="scripted",
            MUFFIN_BASE_URL=endpoint.url,
            MUFFIN_ATTACHMENT_DIRECTORIES=json.dumps([directory]),
        )
        write_inputs(scale)
        with BoardService(database) as boards:
            boards.open_board("b", subtasks=[{"subtask": f"task-{index}"} for index in range(100 * scale)])
        _, url = stack.enter_context(mcp_clients.start_http_server(database))
        clients = {
            "stdio": stack.enter_context(mcp_clients.start_stdio_server(database)),
            "HTTP": stack.enter_context(mcp_clients.HttpClient(url, "owner")),
        }
        # Playwright's event loop must have ended before `solve_sync` starts its own.
        with launch_chromium() as browser, start_ui() as link:
            durations = measure_calls(build_board_calls(clients, browser.new_page(), link))
        return durations | measure_calls(build_run_calls(clients))


def measure_calls(calls_by_feature):
    return {
        feature: {interface: measure_median_ms(call) for interface, call in calls.items()}
        for feature, calls in calls_by_feature.items()
    }


def format_duration(milliseconds):
    return f"{milliseconds:,.0f}" if milliseconds >= 10 else f"{milliseconds:.1f}"


def main():
    script = script_team(lambda *_: Step([generate_text()], "A draft.\n"))
    with serve_mock_endpoint(script) as endpoint:
        small, large = (measure_features(scale, endpoint) for scale in SCALES)
    print(f"| Small / tenfold | {' | '.join(INTERFACES)} |\n{'|---' * (len(INTERFACES) + 1)}|")
    for feature in small:
        cells = (
            " / ".join(
                format_duration(size[feature][name]) for size in (small, large) if name in size[feature]
            )
            for name in INTERFACES
        )
        print(f"| {feature} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
