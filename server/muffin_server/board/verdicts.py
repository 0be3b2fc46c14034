"""Recording a verdict, and posting a child board's verdict on its parent."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from muffin_prompts.formats import DRAFT_FORMATS
from muffin_server import limits
from muffin_server.board.outcome import StaleVerdictError, compute_outcome
from muffin_server.board.transactions import BoardTransactions
from muffin_server.board.validation import (
    CredentialMasker,
    format_value,
    validate_cursor,
    validate_optional_name,
)
from muffin_server.board.writes import NewFinding, Writer, get_timestamp, prepare_answer
from muffin_server.errors import BoardError
from muffin_server.schemas import VERDICT_PREFIX, Outcome, Verdict
from muffin_server.store.base import Connection
from muffin_server.store.queries import agents, boards, findings, steps
from muffin_server.store.queries.boards import BoardRow
from muffin_server.text import quote_inline, truncate_text

DEFAULT_AUTHOR = "summarizer"
"""The agent under whose name a verdict without an author is posted on the parent."""


class NewVerdict(NamedTuple):
    answer: str
    reason: str | None
    author: str | None


def summarize_board(
    transactions: BoardTransactions,
    board: str,
    answer: str | None,
    reason: str | None,
    as_of: int | None,
    agent: str | None,
    draft: str | None,
) -> Outcome:
    masker = CredentialMasker()
    verdict = _validate_verdict(answer, reason, validate_optional_name("agent", agent), masker)
    draft = validate_optional_name("draft", draft)

    def get_outcome(connection: Connection, row: BoardRow) -> Outcome:
        compute = partial(compute_outcome, transactions.create_loader(connection, row), row, draft)
        return _record_verdict(connection, row, verdict, as_of, compute) if verdict else compute()

    run_transaction = transactions.run_write if verdict else transactions.run_read
    return {**run_transaction(board, get_outcome), "masked": masker.masked_count}


def _validate_verdict(
    answer: str | None, reason: str | None, author: str | None, masker: CredentialMasker
) -> NewVerdict | None:
    answer = masker.mask_optional_text("answer", answer, limits.MAX_DRAFT_LENGTH)
    reason = masker.mask_optional_text("reason", reason, limits.MAX_REASON_LENGTH)
    if reason and not answer:
        raise BoardError("`reason` requires `answer`, which is missing.")
    return NewVerdict(answer, reason, author) if answer else None


def _record_verdict(
    connection: Connection,
    board: BoardRow,
    new_verdict: NewVerdict,
    as_of: int | None,
    get_outcome: Callable[[], Outcome],
) -> Outcome:
    """Record a verdict and return the new outcome. The caller must hold the board's row lock."""
    answer = prepare_answer("answer", new_verdict.answer, board)
    outcome = get_outcome()
    if as_of is not None and validate_cursor("as_of", as_of, board.seq) < board.last_step_seq:
        raise StaleVerdictError(outcome)
    if outcome["basis"] == "none":
        raise BoardError(
            "A verdict cannot be recorded because the board has no candidates. "
            "An agent must first call submit_step with an answer."
        )
    if board.effective_format not in DRAFT_FORMATS:
        answer = _match_candidate(connection, board, outcome, answer)
    # A verdict has no request id, so a retry is detected by its content.
    if (outcome["basis"], outcome["answer"], outcome["reason"]) == ("reviewed", answer, new_verdict.reason):
        return outcome
    board.seq += 1
    board.last_verdict_seq, board.updated_at = board.seq, get_timestamp()
    verdict = Verdict(
        seq=board.seq,
        kind="verdict",
        agent=new_verdict.author,
        answer=answer,
        reason=new_verdict.reason,
        at=board.updated_at,
    )
    steps.insert_step(connection, board.id, verdict)
    boards.update_board(connection, board)
    if parent := boards.find_parent(connection, board, lock=True):
        _post_on_parent(connection, board, parent, verdict)
    return get_outcome()


def _match_candidate(connection: Connection, board: BoardRow, outcome: Outcome, answer: str) -> str:
    """Return the spelling of the candidate that is equivalent to `answer`."""
    # Imported lazily because the hook loads this module and never votes.
    from muffin_server.voting.normalization import find_equal_answer

    listed_answers = [candidate["answer"] for candidate in outcome["candidates"]]
    # `outcome` lists at most MAX_RESULT_ITEMS candidates, but a verdict may select any agent's answer.
    statuses = agents.list_agent_statuses(connection, board.id)
    candidates = listed_answers + [status.answer for status in statuses if status.answer]
    if candidate := find_equal_answer(answer, candidates, board.effective_format):
        return candidate
    choices = ", ".join(map(quote_inline, listed_answers))
    raise BoardError(f"`answer` must be one of the candidates: {choices}; got {format_value(answer)}.")


def _post_on_parent(connection: Connection, board: BoardRow, parent: BoardRow, verdict: Verdict) -> None:
    text = VERDICT_PREFIX + quote_inline(board.name)
    if task := boards.get_metadata(connection, board.id).task:
        text += f" on: {truncate_text(task, boards.TASK_PREVIEW_LENGTH)}"
    text += f"\nAnswer: {verdict['answer']}"
    if verdict["reason"]:
        text += f"\nReason: {verdict['reason']}"
    if len(text) > limits.MAX_FINDING_LENGTH:
        notice = "\n[Truncated. Call summarize on that board for the whole verdict.]"
        text = truncate_text(text, limits.MAX_FINDING_LENGTH - len(notice)) + notice
    # A later verdict resolves the previous one. A chain of corrections would restore the one before that.
    copies = findings.list_origin_copies(connection, parent.id, board.uid)
    finding = NewFinding(text, "resolution" if copies else "finding", copies[-1][0] if copies else None, None)
    writer = Writer(
        connection, parent, verdict["agent"] or DEFAULT_AUTHOR, origin=(board.uid, verdict["seq"])
    )
    writer.append(finding, None)
