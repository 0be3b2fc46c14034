"""The commands `search`, `claims` and `redact`, and the finding fields of `post` and `show`."""

import io
import json
from unittest.mock import patch

import pytest

from muffin_client import solve_sync
from muffin_client.cli.boards import post_finding
from muffin_client.config.paths import get_database_location
from muffin_client.errors import MuffinError
from muffin_server.board.service import BoardService
from tests.support import mcp_clients
from tests.support.cli import run_muffin
from tests.support.repositories import create_repository


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(create_repository(tmp_path / "project"))
    return tmp_path / "project"


def search_as_json(query, *flags):
    return json.loads(run_muffin("search", "main", query, "--json", *flags).stdout)


def test_search_prints_the_best_findings_first():
    for text in ("The cache leaks memory.", "The cache is shared."):
        run_muffin("post", "main", text)
    assert run_muffin("search", "main", "leaking caches").stdout.startswith("#1 finding")
    result = search_as_json("leaking caches", "-k", 1)
    assert ([finding["seq"] for finding in result["findings"]], result["total_matches"]) == ([1], 2)


def test_show_prints_branch_pin_paths_and_staleness(repository):
    run_muffin("post", "main", "It is slow.", "--path", "./Makefile", "--path", "src", "--pin")
    assert 'on "feature/x", pinned, paths "Makefile", "src"' in run_muffin("show", "main").stdout
    (repository / "Makefile").write_text("changed")
    assert "STALE" in run_muffin("show", "main").stdout


def test_only_a_stdio_server_reads_its_repository(repository):
    run_muffin("post", "main", "Makefile is slow.")
    (repository / "Makefile").write_text("changed")
    with (
        mcp_clients.start_stdio_server(get_database_location()) as stdio_client,
        mcp_clients.start_http_server(get_database_location(), "--no-auth") as (_, url),
        mcp_clients.HttpClient(url, "unused") as http_client,
    ):
        for client, expected in ((stdio_client, True), (http_client, None)):
            assert (
                client.call("search_findings", board="main", query="slow")["findings"][0]["stale"] is expected
            )


def test_post_resolves_a_finding():
    run_muffin("post", "main", "The build is broken.")
    run_muffin("post", "main", "Repaired.", "--kind", "resolution", "--ref", 1)
    assert search_as_json("build")["findings"][0]["standing"] == "resolved"


def test_post_reports_masked_credentials():
    result = run_muffin("post", "main", "Connect to postgresql://a:hunter2@db/app")
    assert (result.stdout, result.stderr) == ("1\n", "Credentials that were masked before storing: 1.\n")


def test_post_stops_reading_oversized_standard_input():
    stream = io.BytesIO(b"x" * 1_000_000)
    with patch("sys.stdin", io.TextIOWrapper(stream)):
        with pytest.raises(MuffinError, match="8,000"):
            post_finding("main", "-")
        assert stream.tell() < 50_000


def test_claims_lists_subtasks_with_their_holders():
    assert run_muffin("claims", "main").stdout == "No subtasks.\n"
    with BoardService(get_database_location()) as boards:
        boards.claims.claim_subtask("main", "ann", "parser")
    assert 'Subtask "parser": claimed by "ann" until' in run_muffin("claims", "main").stdout
    assert json.loads(run_muffin("claims", "main", "--json").stdout)["subtasks"][0]["holder"] == "ann"


def test_redact_removes_the_text_from_every_file(endpoint, home):
    def find_files_with_text():
        return {
            path.suffix for path in home.rglob("*") if path.is_file() and b"swordfish" in path.read_bytes()
        }

    run_muffin("post", "sum", "The door code is swordfish.", "--create")
    solve_sync("6 * 7?", board="sum", preset="paper", **endpoint.options)
    assert find_files_with_text() >= {".db", ".jsonl"}
    assert "run record" in run_muffin("redact", "sum", 1).stderr
    assert find_files_with_text() == set()
    assert "> [redacted]" in run_muffin("show", "sum").stdout


def test_redact_rejects_an_unknown_seq():
    assert "`seq`" in run_muffin("redact", "main", 7, status=1).stderr


def test_redact_reports_each_follow_up_whose_task_it_changed(endpoint):
    run_muffin("post", "sum", "The door code is swordfish.", "--create")
    solve_sync("6 * 7?", board="again", follow_up="sum", **endpoint.options)
    assert 'Removed it from the task of "again".' in run_muffin("redact", "sum", 1).stderr


@pytest.mark.parametrize("arguments", [("post", "Hello."), ("search", "hello"), ("show",), ("claims",)])
def test_command_on_main_names_the_board_of_the_repository(repository, arguments):
    command, *other_arguments = arguments
    assert run_muffin(command, "main", *other_arguments).stderr == ""
    run_muffin("init", "--board", "shop", "--client", "claude-code")
    assert 'use the board "shop", not "main"' in run_muffin(command, "main", *other_arguments).stderr
    assert run_muffin(command, "shop", *other_arguments).stderr == ""
