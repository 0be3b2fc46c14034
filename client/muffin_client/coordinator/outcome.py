"""Finishes a run: derives the result from the board's outcome, and keeps the two in agreement."""

from typing import NoReturn

from muffin_client.coordinator.board_client import BoardClient
from muffin_client.errors import MuffinError
from muffin_client.events import Finished
from muffin_client.models.pricing import calculate_cost
from muffin_client.result import Result, Status
from muffin_client.runs.record import Run
from muffin_server import limits
from muffin_server.credentials import MASK, mask_credentials
from muffin_server.schemas import Outcome
from muffin_server.text import truncate_text
from muffin_server.voting.normalization import find_equal_answer


def finish_run(run: Run, status: Status, **result_fields: object) -> Result:
    """Build the result from the run's state and `result_fields`, and emit it as `Finished`."""
    result = run.state.build_result(status, run.clock())
    if result_fields.get("reason"):
        result_fields["reason"] = " ".join([str(result_fields["reason"]), *result.warnings])
    if MASK in str(answer := result_fields.get("answer")):
        # The board has masked what looks like a credential, whereas a result is verbatim.
        candidates = (agent.answer or "" for agent in run.state.agents.values())
        result_fields["answer"] = next((c for c in candidates if mask_credentials(c)[0] == answer), answer)
    result = result.model_copy(update={"cost": calculate_cost(run.options, run.state.calls), **result_fields})
    run.emit(Finished(result=result))
    return result


async def finish_with_outcome(run: Run, board: BoardClient, outcome: Outcome) -> Result:
    """Finish the run with the board's answer. An open task with no verdict gets a list of its findings."""
    if not (answer := get_final_answer(outcome)):
        raise_no_answer(run)
    reason = explain_outcome(outcome)
    if outcome["answer_format"] == "open" and outcome["basis"] != "reviewed":
        # The outcome holds only a selection of the findings.
        findings, _ = await board.list_findings()
        answer = _format_list([finding.finding for finding in findings if not finding.corrected]) or answer
        await record_verdict(run, board, answer, reason)
    return finish_run(run, "done", answer=answer, basis=outcome["basis"], reason=reason)


async def record_verdict(run: Run, board: BoardClient, answer: str, reason: str) -> None:
    """Record the run's answer, so that every view of the board shows it."""
    if len(answer) > limits.MAX_DRAFT_LENGTH:
        run.emit_warning(
            f"The board holds only the first {limits.MAX_DRAFT_LENGTH:,} of the answer's {len(answer):,} "
            "characters. The result has all of them."
        )
    await board.summarize(
        answer=truncate_text(answer, limits.MAX_DRAFT_LENGTH),
        reason=truncate_text(reason, limits.MAX_REASON_LENGTH),
    )


def raise_no_answer(run: Run) -> NoReturn:
    assert run.state.stopped
    raise MuffinError(f"The run ended before any agent submitted an answer: {run.state.stopped.why}.")


def get_final_answer(outcome: Outcome) -> str | None:
    """Return the answer. An open task with no verdict gets a list of its findings or summaries."""
    if outcome["answer_format"] != "open" or outcome["basis"] == "reviewed":
        return outcome["answer"]
    findings = [finding["finding"] for finding in outcome["findings"]]
    return _format_list(findings or [summary["summary"] for summary in outcome["summaries"]]) or None


def _format_list(texts: list[str]) -> str:
    return "\n".join(f"- {text}" for text in dict.fromkeys(texts))


def explain_outcome(outcome: Outcome) -> str:
    """Return the reason for the answer, including its exact vote count."""
    answer_format = outcome["answer_format"]
    if answer_format == "open":
        return outcome["reason"] or "No response was written, so the answer lists the uncorrected findings."
    candidates = {candidate["answer"]: candidate for candidate in outcome["candidates"]}
    selected = candidates[find_equal_answer(outcome["answer"] or "", list(candidates), answer_format) or ""]
    team_size = sum(candidate["votes"] for candidate in outcome["candidates"]) + len(outcome["abstained"])
    support = f"{selected['votes']} of {team_size} agents chose it."
    if outcome["basis"] == "reviewed":
        return f"{support} The summarizer selected it{': ' + outcome['reason'] if outcome['reason'] else '.'}"
    if outcome["basis"] == "unreviewed":
        return f"{support} The vote was not decisive and was not reviewed."
    reasons = (
        summary["reason"]
        for summary in outcome["summaries"]
        if summary["agent"] in selected["agents"]
        and summary["reason"]
        and summary["reason"] != summary["answer"]
    )
    return f"{support} {next(reasons, '')}".strip()
