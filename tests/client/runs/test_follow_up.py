"""Runs that follow up on an earlier board."""

import json

import pytest

from muffin_client import UsageError, solve_sync
from tests.support.cli import run_muffin


@pytest.fixture
def earlier_board(endpoint, boards, tmp_path):
    (tmp_path / "a.md").write_text("DESIGN")
    solve_sync("6 * 7?", board="first", attach=tmp_path / "a.md", **endpoint.options)
    seq = boards.append_finding("first", "ada", "A mistaken claim.")["seq"]
    boards.append_finding("first", "bob", "An accurate claim.", "correction", seq)
    return "first"


def solve_follow_up(endpoint, task, earlier_board, *flags):
    """Return the result and the prompt of a direct answer."""
    method_flags = ["--route", "direct", "--format", "number", "--json"]
    output = run_muffin("solve", task, "--follow-up", earlier_board, *method_flags, *endpoint.flags, *flags)
    return json.loads(output.stdout), endpoint.calls[-1].prompt


def test_follow_up_receives_the_task_attachments_answer_and_standing_findings(endpoint, earlier_board):
    _, prompt = solve_follow_up(endpoint, "And doubled?", earlier_board)
    for expected in ("And doubled?", "6 * 7?", "DESIGN", "```\n42\n```", "An accurate claim."):
        assert expected in prompt
    assert "A mistaken claim." not in prompt


def test_follow_up_runs_on_a_child_board(endpoint, boards, earlier_board):
    result, _ = solve_follow_up(endpoint, "And doubled?", earlier_board)
    assert boards.describe_board(result["board"])["parent"] == earlier_board


def test_chain_contains_each_earlier_text_once(endpoint, earlier_board):
    result, _ = solve_follow_up(endpoint, "And doubled?", earlier_board)
    _, prompt = solve_follow_up(endpoint, "And halved?", result["board"])
    assert [prompt.count(text) for text in ("6 * 7?", "And doubled?", "DESIGN")] == [1, 1, 1]


def test_repeated_follow_up_returns_its_result_after_the_earlier_board_changed(
    endpoint, boards, earlier_board
):
    first_result, _ = solve_follow_up(endpoint, "And doubled?", earlier_board, "--board", "second")
    boards.append_finding(earlier_board, "ada", "A later claim.")
    assert solve_follow_up(endpoint, "And doubled?", earlier_board, "--board", "second")[0] == first_result


def test_follow_up_on_an_unknown_board_is_rejected_and_creates_nothing(endpoint, boards):
    with pytest.raises(UsageError, match=r"Cannot follow up on board 'missing': .*'missing'\.$"):
        solve_sync("Why?", follow_up="missing", **endpoint.options)
    assert [item["board"] for item in boards.list_boards()["boards"]] == ["main"]


def test_follow_up_on_a_run_in_progress_is_rejected(endpoint, active_run):
    with pytest.raises(UsageError, match="in progress"):
        solve_sync("Why?", follow_up="b", **endpoint.options)


def test_follow_up_cannot_run_on_another_shared_board(endpoint, boards):
    boards.open_board("first", "6 * 7?")
    with pytest.raises(UsageError, match="cannot run on the shared board 'main'"):
        solve_sync("Why?", follow_up="first", board="main", **endpoint.options)


def test_follow_up_does_not_return_the_result_of_another_follow_up(endpoint, boards):
    boards.open_board("first", "6 * 7?")
    boards.open_board("other", "5 * 5?")
    solve_follow_up(endpoint, "Why?", "first", "--board", "second")
    with pytest.raises(UsageError, match="does not follow up on board 'other'"):
        solve_sync("Why?", follow_up="other", board="second", **endpoint.options)


def test_board_name_has_only_words_of_the_instruction(endpoint, earlier_board):
    result, _ = solve_follow_up(endpoint, "Explain.", earlier_board)
    assert result["board"].split("-")[:-1] == ["explain"]


def test_follow_up_contains_a_repeated_finding_once(endpoint, boards):
    boards.open_board("first", "6 * 7?")
    for agent in ("ada", "bob"):
        boards.append_finding("first", agent, "A repeated claim.")
    assert solve_follow_up(endpoint, "Why?", "first")[1].count("A repeated claim.") == 1
