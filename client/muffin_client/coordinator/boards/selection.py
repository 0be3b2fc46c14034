"""Selects the board of a new run, and reads the board that it follows up on. Nothing here writes."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from mcp import Client

from muffin_client.attachments.follow_up import EarlierBoard, build_follow_up_task, remove_earlier_work
from muffin_client.coordinator.board_client import OBSERVER_NAME, BoardClient, BoardRefusedError
from muffin_client.errors import UsageError
from muffin_client.events import Finding
from muffin_client.runs.files import create_board_name_prefix
from muffin_client.runs.ownership import find_run_files, is_same_task
from muffin_client.runs.record import read_last_start
from muffin_server import limits
from muffin_server.board.transactions import MAIN_ALIAS
from muffin_server.schemas import BoardDescription
from muffin_server.text import normalize_text


class BoardSelection(NamedTuple):
    name: str
    parent: str | None = None
    """The shared board that the user named, if the run gets a child board instead."""

    def format_notes(self) -> list[str]:
        if not self.parent:
            return []
        return [f"Board {self.parent} is shared, so this run uses a child board and posts its verdict there."]


async def describe_existing_board(client: Client, name: str) -> BoardDescription:
    """Return the board's description. Unlike `open_board`, raise `BoardRefusedError` if it is missing."""
    board = BoardClient(client, name)
    await board.read_peer_findings(OBSERVER_NAME, 1)
    return await board.open_board()


async def select_board(
    client: Client, name: str, task: str, follow_up: str | None, store_location: str | None
) -> BoardSelection:
    """Return the board `name` if it is new or was prepared for `task`, or a child board if it is shared.

    A run fixes its board's task and roster permanently, which a board that agents share must not have.
    """
    try:
        description = await describe_existing_board(client, name)
    except BoardRefusedError:
        return BoardSelection(name)
    has_same_task = is_same_task(description["task"] or "", task)
    follow_up_key = normalize_text((follow_up or "").strip())
    if has_same_task and (
        started := read_last_start(find_run_files(description, store_location).record_path)
    ):
        if follow_up and follow_up_key != normalize_text((started.options.follow_up or "").strip()):
            raise UsageError(
                f"Board {description['board']!r} has a run of this task that does not follow up on board "
                f"{follow_up!r}. Omit `board` to create a new board."
            )
        return BoardSelection(name)
    if normalize_text(name) == MAIN_ALIAS or await _is_shared_board(client, description):
        if follow_up and follow_up_key not in (normalize_text(name), normalize_text(description["board"])):
            # Redaction reaches a follow-up through its parent, and a board has only one.
            raise UsageError(
                f"A follow-up on board {follow_up!r} is a child of that board, so it cannot run on the "
                f"shared board {description['board']!r}. Omit `board`."
            )
        # The name is deterministic, so that the same task and board resume the same run.
        run_key = "\0".join([description["board_id"], follow_up_key, remove_earlier_work(task)])
        digest = hashlib.sha256(run_key.encode()).hexdigest()
        return BoardSelection(f"{create_board_name_prefix(task)}-{digest[:8]}", description["board"])
    if description["task"] and not has_same_task:
        raise UsageError(
            f"Board {description['board']!r} has another task. Omit `board` to create a new board, or pass "
            "this board as `follow_up` (--follow-up) to continue from it."
        )
    return BoardSelection(name)


async def _is_shared_board(client: Client, description: BoardDescription) -> bool:
    """A repository's board has no task and the format `open`. A prepared board has hints by one author."""
    if description["task"] or description["parent"]:
        return False
    if description["answer_format"] == "open" or description["subtasks"]:
        return True
    page = await BoardClient(client, description["board"]).read_peer_findings(OBSERVER_NAME, limits.MAX_K)
    return len({finding.agent for finding in page.findings}) > 1


async def add_earlier_work(
    client: Client, task: str, earlier_name: str, store_location: str | None
) -> tuple[str, list[str]]:
    """Return `task` as a follow-up on the board `earlier_name`, and a warning for each omission."""
    try:
        description = await describe_existing_board(client, earlier_name)
    except BoardRefusedError as error:
        cause = str(error).partition(" To create it")[0]
        raise UsageError(f"Cannot follow up on board {earlier_name!r}: {cause}") from None
    files = find_run_files(description, store_location)
    if files.is_running():
        raise UsageError(f"The run on board {earlier_name!r} is in progress. Follow up after it has ended.")
    board = BoardClient(client, earlier_name)
    outcome = await board.summarize()
    # The record's task is verbatim, whereas the board has masked what looks like a credential.
    state = files.read_state()
    result = state and state.final_result
    answer = result.answer if result else outcome["answer"]
    findings, _ = await board.list_findings()
    earlier = EarlierBoard(
        description["board"],
        state.started.task if state else description["task"],
        answer,
        [(_describe_finding(finding), finding.finding) for finding in _select_standing_findings(findings)],
    )
    task, warnings = build_follow_up_task(task, earlier)
    if len(task) > limits.MAX_TASK_LENGTH:
        raise UsageError(
            f"With the content of board {earlier_name!r}, the task is {len(task):,} characters long; the "
            f"limit is {limits.MAX_TASK_LENGTH:,}. Start a new run with fewer attachments."
        )
    return task, warnings


def _select_standing_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Omit corrected findings and exact repeats. A challenged repeat is kept for its challenge to cite."""
    findings_by_key: dict[object, Finding] = {}
    for finding in findings:
        if not finding.corrected:
            key = finding.seq if finding.challenged else (finding.kind, finding.ref, finding.finding)
            findings_by_key.setdefault(key, finding)
    return list(findings_by_key.values())


def _describe_finding(finding: Finding) -> str:
    details = [f"{finding.seq} by {finding.agent}"]
    if finding.kind != "finding":
        details.append(f"a {finding.kind} of finding {finding.ref}" if finding.ref else f"a {finding.kind}")
    if finding.challenged:
        details.append("challenged")
    return ", ".join(details)
