"""Removing a redacted entry's text from run records."""

import json

import pytest

from muffin_client import MuffinError, solve_sync
from muffin_client.runs.files import RunFiles
from muffin_client.runs.record import read_events
from muffin_client.runs.redaction import redact_run_records
from tests.support.cli import run_muffin
from tests.support.mock_model import format_step_reply, reply_in_agreement


def read_record(board):
    return RunFiles.for_board(board).record_path.read_text("utf-8")


def redact_finding(boards, board, agent):
    entries = boards.list_entries(board)["entries"]
    seq = next(entry["seq"] for entry in entries if entry["kind"] == "finding" and entry["agent"] == agent)
    return redact_run_records(boards, boards.redact_entry(board, seq))


def solve_with_finding(endpoint, finding):
    endpoint.script = lambda call: (
        format_step_reply(finding=finding)
        if (call.agent, call.step) == ("solver", 1)
        else reply_in_agreement(call)
    )
    solve_sync("6 * 7?", board="b", preset="paper", steps=3, **endpoint.options)


@pytest.mark.parametrize(
    "finding",
    [
        'The door "code" is swordfish, café.',
        "First line of it.\n  Second swordfish line.",
        f"Use ghp_{'a1B2c3' * 6} for swordfish.",
    ],
    ids=["quotation-marks", "two-lines", "masked-credential"],
)
def test_text_is_removed_from_replies_and_prompts(endpoint, boards, finding):
    solve_with_finding(endpoint, finding)
    assert "swordfish" in read_record("b")
    assert redact_finding(boards, "b", "solver").changed_boards == ["b"]
    assert "swordfish" not in read_record("b")
    assert "ghp_" not in read_record("b")
    assert "[redacted]" in run_muffin("transcript", "b").stdout


def test_text_is_removed_from_a_follow_up(endpoint, boards):
    solve_with_finding(endpoint, "The code is swordfish.")
    solve_sync("Why?", board="child", follow_up="b", **endpoint.options)
    assert redact_finding(boards, "b", "solver").changed_boards == ["b", "child"]
    assert "swordfish" not in read_record("child") + json.dumps(boards.describe_board("child"))


def test_text_that_equals_a_structural_value_leaves_the_record_readable(endpoint, boards):
    solve_with_finding(endpoint, "started")
    redact_finding(boards, "b", "solver")
    assert list(read_events(RunFiles.for_board("b").record_path))[-1].result.answer == "42"


def test_run_in_progress_is_cancelled_before_its_record_is_rewritten(endpoint, boards, active_run):
    finding = boards.read_peer_findings("b", "user")["findings"][0]
    assert redact_finding(boards, "b", finding["agent"]).cancelled_boards == ["b"]
    assert active_run.result().status == "cancelled"
    assert finding["finding"] not in read_record("b")
    endpoint.script = reply_in_agreement
    assert run_muffin("resume", "b").stdout == "42\n"


def test_redacting_one_step_keeps_an_answer_that_other_steps_have(endpoint, boards):
    solve_with_finding(endpoint, "none")
    seq = next(entry["seq"] for entry in boards.list_entries("b")["entries"] if entry["kind"] == "step")
    redact_run_records(boards, boards.redact_entry("b", seq))
    assert run_muffin("resume", "b").stdout == "42\n"


def test_copy_on_a_child_board_is_redacted_with_the_original(endpoint, boards):
    boards.append_finding("main", "ada", "The code is swordfish.")
    child = solve_sync("6 * 7?", board="main", preset="paper", steps=1, **endpoint.options).board
    assert redact_finding(boards, "main", "ada").changed_boards == [child]
    assert "swordfish" not in read_record(child) + json.dumps(boards.list_entries(child))


def test_short_text_stays_in_the_task(endpoint, boards):
    solve_with_finding(endpoint, "7")
    redact_finding(boards, "b", "solver")
    assert RunFiles.for_board("b").read_state().started.task == "6 * 7?"
    assert "6 * [redacted]?" not in read_record("b")


def test_short_text_is_removed_from_prompts(endpoint, boards):
    solve_with_finding(endpoint, "hunter2")
    redact_finding(boards, "b", "solver")
    assert "hunter2" not in read_record("b")


def test_record_that_cannot_be_rewritten_is_reported(endpoint, boards, monkeypatch):
    def fail_to_write(*arguments):
        raise OSError("No space left on device")

    solve_with_finding(endpoint, "The code is swordfish.")
    monkeypatch.setattr("muffin_client.runs.redaction.rewrite_record", fail_to_write)
    with pytest.raises(MuffinError, match=r"may still contain its text.*\n.*board 'b'.*No space"):
        redact_finding(boards, "b", "solver")
