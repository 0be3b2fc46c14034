"""Turns what a team produced into the run's result, and records the same answer on the board."""

from muffin_client.coordinator.board_client import BoardClient
from muffin_client.coordinator.outcome import finish_run, finish_with_outcome, raise_no_answer, record_verdict
from muffin_client.coordinator.summarizer import review_outcome, try_summarizer
from muffin_client.coordinator.work.collection import TeamOutput, collect_output
from muffin_client.coordinator.work.context import WorkContext
from muffin_client.coordinator.work.division import is_divided
from muffin_client.coordinator.work.marking import mark_unsupported
from muffin_client.coordinator.work.material import Material
from muffin_client.coordinator.work.writer import write_answer
from muffin_client.events import Tallied
from muffin_client.result import Result
from muffin_client.runs.record import Run
from muffin_prompts import render_template
from muffin_prompts.formats import DRAFT_FORMATS
from muffin_prompts.parsers.work_replies import parse_patch
from muffin_server.text import truncate_text

_MAX_OUTPUT_LINE_LENGTH = 200


async def summarize_work(context: WorkContext) -> Result:
    """Finish the run, calling the summarizer only if there is something to select or to merge."""
    run, board, state = context.run, context.board, context.run.state
    if run.options.check:
        return await finish_work(run, board)
    _warn_about_unread_files(run, context.material)
    output = await collect_output(state, board)
    if state.answer_format not in DRAFT_FORMATS:
        # The summarizer selects from what the agents shared, without the attachments that they divided.
        lines = map(context.format_fact, output.findings)
        task = "\n".join([context.material.instruction, *lines]) if is_divided(state) else run.task
        return await finish_with_outcome(run, board, await review_outcome(context.model_client, board, task))
    if state.answer_format == "code" and not _needs_summarizer(output):
        reviewer_count = sum(bool(agent.last_response) for agent in state.agents.values()) - 1
        reason = f"The draft of {output.drafts[0].authors[-1]}, to which no agent objected. It was not run."
        basis = "reviewed" if reviewer_count else "unreviewed"
        return await _finish_with_answer(run, board, output.drafts[0].text, basis, reason)
    if not (output.findings or output.drafts or output.summaries):
        raise_no_answer(run)
    run.emit(Tallied(leader=None, basis="unreviewed", votes={}))
    if not (answer := await try_summarizer(run, write_answer(context, output), is_required=True)):
        return await finish_work(run, board)
    draft = next((draft for draft in output.drafts if draft.text == answer), None)
    reason = render_template("work_reason", output=output, draft=draft, is_code=state.answer_format == "code")
    if state.answer_format == "open" and not run.options.format and (patch := parse_patch(answer)):
        answer = patch  # The plan did not anticipate code. `reason` lists the disputes.
    elif state.answer_format == "open":
        if draft and output.disputes:
            answer += "\n\n" + render_template("work_disputes", disputes=output.disputes)
        answer = mark_unsupported(run, context.material, output, answer)
    return await _finish_with_answer(run, board, answer, "reviewed", reason)


async def finish_work(run: Run, board: BoardClient) -> Result:
    """Finish the run with the best answer so far, without a model call."""
    state, material = run.state, Material(run.task)
    if check := state.passed_check:
        reason = f"The candidate of {check.agent} passed the check; {len(state.checks) - 1} failed before it."
        return await _finish_with_answer(run, board, check.candidate, "verified", reason)
    _warn_about_unread_files(run, material)
    if run.options.check:
        return await _finish_unverified(run, board)
    if state.answer_format not in DRAFT_FORMATS:
        return await finish_with_outcome(run, board, await board.summarize())
    output = await collect_output(state, board)
    if state.answer_format == "code":
        if not output.drafts:
            raise_no_answer(run)
        reason = f"The draft of {output.drafts[0].authors[0]}, one of {len(output.drafts)}, without a review."
        return await _finish_with_answer(run, board, output.drafts[0].text, "unreviewed", reason)
    if not (answer := _list_output(output, is_divided(state))):
        raise_no_answer(run)
    answer = mark_unsupported(run, material, output, answer)
    reason = "No response was written, so the answer lists the drafts and the standing findings."
    return await _finish_with_answer(run, board, answer, "unreviewed", reason)


async def _finish_unverified(run: Run, board: BoardClient) -> Result:
    """Return the latest candidate that is still an agent's, as the board requires of a verdict."""
    state = run.state
    authors = {agent.answer: agent.name for agent in state.agents.values() if agent.answer}
    if not authors:
        raise_no_answer(run)
    if candidate := next((answer for answer in authors if answer not in state.checks), None):
        reason = f"The run ended before the check of the last candidate, of {authors[candidate]}, finished."
    else:
        check = next(check for check in reversed(state.checks.values()) if check.candidate in authors)
        candidate = check.candidate
        reason = f"The last candidate, of {check.agent}, failed: the check {check.status}."
        if last_line := check.output.rpartition("\n")[2].strip():
            reason += f" Its output ends with {truncate_text(last_line, _MAX_OUTPUT_LINE_LENGTH)!r}."
    run.emit_warning(f"No candidate passed the check ({len(state.checks)} tried).")
    return await _finish_with_answer(run, board, candidate, "unreviewed", reason)


async def _finish_with_answer(run: Run, board: BoardClient, answer: str, basis: str, reason: str) -> Result:
    await record_verdict(run, board, answer, reason)
    route = "direct" if run.options.route == "direct" else "team"
    return finish_run(run, "done", answer=answer, basis=basis, reason=reason, route=route)


def _needs_summarizer(output: TeamOutput) -> bool:
    """A single draft needs none, unless an agent that is not its author has something to say about it."""
    return len(output.drafts) != 1 or any(f.agent not in output.drafts[0].authors for f in output.findings)


def _list_output(output: TeamOutput, has_partial_drafts: bool) -> str:
    drafts = [draft.text for draft in (output.drafts if has_partial_drafts else output.drafts[:1])]
    disputed_seqs = {finding.seq for dispute in output.disputes for finding in dispute}
    texts = [finding.finding for finding in output.findings if finding.seq not in disputed_seqs]
    items = "\n".join(f"- {text}" for text in (texts if output.findings or drafts else output.summaries))
    disputes = render_template("work_disputes", disputes=output.disputes) if output.disputes else ""
    return "\n\n".join(filter(None, [*drafts, items, disputes]))


def _warn_about_unread_files(run: Run, material: Material) -> None:
    subtasks = run.state.division.subtasks if run.state.division else []
    unread = [
        part
        for subtask in subtasks
        if subtask.name not in run.state.finished_subtasks
        for part in subtask.ranges
    ]
    if unread:
        warning = f"No agent finished reading {', '.join(map(material.describe_range, unread))}."
        if warning not in run.state.warnings:
            run.emit_warning(warning)
