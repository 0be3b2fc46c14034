"""A run belongs to one board of one store."""

import shutil

import pytest

from muffin_client import UsageError, solve_sync
from muffin_client.config.paths import get_database_location
from muffin_client.runs.files import RunFiles
from muffin_server import limits
from muffin_server.board.service import BoardService
from tests.support.cli import run_muffin


@pytest.fixture
def other_database(tmp_path):
    return str(tmp_path / "other.db")


def test_same_named_boards_in_two_stores_keep_separate_records(endpoint, other_database):
    first_result = solve_sync("6 * 7?", board="b", **endpoint.options)
    second_result = solve_sync("7 * 6?", board="b", db=other_database, **endpoint.options)
    endpoint.script = None
    assert solve_sync("6 * 7?", board="b") == first_result
    assert solve_sync("7 * 6?", board="b", db=other_database) == second_result
    assert "7 * 6?" in run_muffin("transcript", "b", "--db", other_database).stdout
    assert "6 * 7?" in run_muffin("transcript", "b").stdout


def test_delete_removes_only_the_record_of_its_store(endpoint, other_database):
    solve_sync("6 * 7?", board="b", **endpoint.options)
    kept_runs = RunFiles.list_for_board("b")
    solve_sync("6 * 7?", board="b", db=other_database, **endpoint.options)
    run_muffin("delete", "b", "--db", other_database)
    assert RunFiles.list_for_board("b") == kept_runs


def test_delete_in_a_copy_of_the_database_keeps_the_record(endpoint, other_database):
    solve_sync("6 * 7?", board="b", **endpoint.options)
    shutil.copy(get_database_location(), other_database)
    run_muffin("delete", "b", "--db", other_database)
    assert RunFiles.list_for_board("b")


def test_resume_in_another_store_fails_and_leaves_the_run_resumable(start_failed_run, other_database):
    start_failed_run()
    with BoardService(other_database) as other_boards:
        other_boards.open_board("b", "6 * 7?")
    assert "different board" in run_muffin("resume", "b", "--db", other_database, status=1).stderr
    assert run_muffin("resume", "b").stdout == "42\n"


def test_resume_does_not_recreate_a_missing_database(start_failed_run, tmp_path):
    start_failed_run(db=tmp_path / "removable/boards.db")
    shutil.rmtree(tmp_path / "removable")
    assert "does not exist" in run_muffin("resume", "b", status=1).stderr
    assert not (tmp_path / "removable").exists()


def test_resume_refuses_a_board_that_was_replaced(start_failed_run, boards):
    start_failed_run()
    boards.delete_board("b")
    boards.open_board("b", "6 * 7?")
    assert "Cannot resume" in run_muffin("resume", "b", status=1).stderr


def test_resume_continues_on_the_moved_board(start_failed_run, other_database):
    start_failed_run()
    run_muffin("move", "b", "--to", other_database)
    assert run_muffin("resume", "b").stdout == "42\n"
    with BoardService(other_database) as target:
        assert [summary["step"] for summary in target.summarize("b")["summaries"]] == [2, 2, 2]


@pytest.mark.parametrize("selection", ["b", "--all"])
def test_move_refuses_a_run_in_progress(active_run, boards, other_database, selection):
    assert "in progress" in run_muffin("move", selection, "--to", other_database, status=1).stderr
    assert boards.describe_board("b")["task"] == "6 * 7?"


@pytest.mark.parametrize("name", ["main", "repository", "discussion"])
def test_run_on_a_shared_board_gets_a_child_board(endpoint, boards, name):
    BoardService(get_database_location(), main="repository").close()
    boards.open_board("discussion")
    for agent in ("ada", "bob"):
        boards.append_finding("discussion", agent, "A finding.")
    result = solve_sync("6 * 7?", board=name, **endpoint.options)
    description = boards.describe_board(name)
    assert (description["task"], description["agents"]) == (None, [])
    assert boards.describe_board(result.board)["parent"] == name
    assert "42" in boards.list_entries(name)["entries"][-1]["finding"]


def test_same_task_on_a_shared_board_returns_the_same_run(endpoint):
    first_result = solve_sync("6 * 7?", board="main", **endpoint.options)
    assert solve_sync("7 * 6?", board="main", **endpoint.options).board != first_result.board
    assert solve_sync("6 * 7?", board="main", **endpoint.options) == first_result


@pytest.mark.parametrize("task", [None, "6 * 7?"])
def test_run_uses_a_prepared_board_and_its_hints(endpoint, boards, task):
    boards.open_board("b", task)
    boards.append_finding("b", "user", "Count in sevens.")
    assert solve_sync("6 * 7?", board="b", preset="paper", steps=1, **endpoint.options).board == "b"
    assert "Count in sevens." in endpoint.get_calls("step")[0].prompt


def test_board_with_another_task_is_rejected(endpoint, boards):
    boards.open_board("b", "1 + 1?")
    with pytest.raises(UsageError, match="another task"):
        solve_sync("6 * 7?", board="b", **endpoint.options)


def test_task_with_a_credential_matches_its_masked_board(endpoint):
    task = f"6 * 7? The token is ghp_{'a1B2c3' * 6}."
    first_result = solve_sync(task, board="b", **endpoint.options)
    assert solve_sync(task, board="b", **endpoint.options) == first_result


def test_child_board_starts_with_the_parents_latest_and_relevant_findings(endpoint, boards):
    texts = ["Muffins come in boxes of seven.", "An old remark.", "A mistaken claim."]
    seqs = [boards.append_finding("main", "ada", text)["seq"] for text in texts]
    boards.append_finding("main", "bob", "An accurate claim.", "correction", seqs[-1])
    result = solve_sync(
        "Count the muffins.", board="main", preset="paper", steps=1, window=2, **endpoint.options
    )
    entries = boards.list_entries(result.board)["entries"]
    assert [(entry["agent"], entry["finding"]) for entry in entries if entry["agent"] in ("ada", "bob")] == [
        ("ada", texts[0]),
        ("bob", "An accurate claim."),
    ]


def test_child_board_receives_a_revised_verdict_and_an_overlong_finding(endpoint, boards):
    boards.open_board("earlier", "Which port?", "open", parent="main")
    boards.append_finding("earlier", "ada", "A port is configured.")
    for answer in ("Port 80.", "Port 443."):
        boards.summarize("earlier", answer=answer, reason="It is configured.")
    boards.append_finding("main", "ada", "postgres://u:Zx81kQ29@h/d " * 300)
    result = solve_sync("6 * 7?", board="main", **endpoint.options)
    copies = boards.read_peer_findings(result.board, "reader", after=0)["findings"]
    assert "Port 443." in copies[0]["finding"]
    assert len(copies[1]["finding"]) == limits.MAX_FINDING_LENGTH


def test_child_board_labels_a_stale_finding(endpoint, boards, tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/HEAD").write_text("ref: refs/heads/main")
    (tmp_path / "a.py").write_text("x = 1")
    monkeypatch.chdir(tmp_path)
    run_muffin("post", "main", "x is 1.", "--path", "a.py")
    (tmp_path / "a.py").write_text("x = 22")
    result = solve_sync("6 * 7?", board="main", **endpoint.options)
    assert boards.list_entries(result.board)["entries"][0]["finding"].startswith("(stale: ")
