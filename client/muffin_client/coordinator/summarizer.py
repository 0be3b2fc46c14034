"""The summarizer: a model selects one of the candidates, or writes the response to an open task."""

import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from muffin_client.attachments import split_task
from muffin_client.coordinator.board_client import BoardClient, BoardRefusedError
from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.coordinator.model_client import ModelClient
from muffin_client.coordinator.prompting import build_conversation, iter_halved_limits
from muffin_client.errors import (
    BudgetExceededError,
    ContextLengthError,
    RefusalError,
    ReplyError,
    TransientError,
)
from muffin_client.events import Finding, Tallied
from muffin_client.models.base import Message
from muffin_client.runs.call_key import CallKey
from muffin_client.runs.record import Run
from muffin_prompts import render_template
from muffin_prompts.parsers.code_blocks import extract_code_block
from muffin_prompts.parsers.replies import parse_step_response, parse_written_response
from muffin_server import limits
from muffin_server.schemas import Outcome
from muffin_server.text import truncate_text
from muffin_server.voting.normalization import find_equal_answer

logger = logging.getLogger(__name__)

T = TypeVar("T")

RESERVE_FRACTION = 0.3
"""The fraction of the budget and of the timeout that an open task withholds for writing its response."""

# Guests can add candidates while the summarizer's call is running, so the number of reviews is bounded.
_MAX_REVIEW_ATTEMPTS = 2
# When a prompt exceeds the context, summaries are never truncated to this length or less.
_MIN_EXCERPT_LENGTH = 100


class _Verdict(NamedTuple):
    answer: str
    reason: str


async def review_outcome(model_client: ModelClient, board: BoardClient, task: str | None = None) -> Outcome:
    """Tally the vote, record a verdict if the board or the preset requires one, and return the outcome.

    `task` replaces the run's task in the prompt that selects a candidate.
    """
    run = model_client.run
    outcome = await board.summarize()
    is_open = outcome["answer_format"] == "open"
    votes = {candidate["answer"]: candidate["votes"] for candidate in outcome["candidates"]}
    run.emit(Tallied(leader=outcome["answer"], basis=outcome["basis"], votes={} if is_open else votes))
    is_review_requested = run.state.stopped and run.state.stopped.review
    if outcome["basis"] in ("none", "reviewed") or not (is_review_requested or outcome["needs_review"]):
        return outcome
    for _ in range(_MAX_REVIEW_ATTEMPTS):
        if is_open:
            call = _write_response(model_client, board, outcome)
        else:
            call = _select_candidate(model_client, outcome, task or run.task)
        verdict = await try_summarizer(run, call, is_required=is_open)
        # Confirming a clear vote records nothing: "unanimous" or "majority" says more than "reviewed".
        if verdict is None or (verdict.answer == outcome["answer"] and not outcome["needs_review"]):
            return outcome
        try:
            return await board.summarize(answer=verdict.answer, reason=verdict.reason, as_of=outcome["as_of"])
        except BoardRefusedError:
            reviewed_outcome, outcome = outcome, await board.summarize()
            if outcome["as_of"] == reviewed_outcome["as_of"]:
                raise
            logger.info("The board advanced to seq %d during the review", outcome["as_of"])
            if is_open or len(outcome["candidates"]) == len(reviewed_outcome["candidates"]):
                # There is no new candidate, so the verdict still applies.
                return await board.summarize(answer=verdict.answer, reason=verdict.reason)
    run.emit_warning(
        f"The summarizer gave no verdict: the candidates changed in all {_MAX_REVIEW_ATTEMPTS} reviews."
    )
    return outcome


async def try_summarizer(run: Run, call: Awaitable[T], is_required: bool) -> T | None:
    """Return the result of `call`, or emit a warning and return None if the run can finish without it.

    With `is_required`, a provider's failure ends the run instead, so that a resumed run can still
    write the response.
    """
    try:
        return await call
    except (BudgetExceededError, ContextLengthError, TransientError, RefusalError, ReplyError) as error:
        if is_required and isinstance(error, TransientError | RefusalError):
            raise
        cause = str(error).splitlines()[0].rstrip(".")
        run.emit_warning(f"The summarizer gave no verdict: {cause}.")
        return None


async def write_in_passes(
    model_client: ModelClient,
    key: CallKey,
    task: str,
    items: Sequence[T],
    write_pass: Callable[[CallKey, Sequence[T]], Awaitable[str]],
) -> str:
    """Return `write_pass(key, items)`. If that exceeds the context, write from parts of `items` and merge."""
    run = model_client.run

    async def write_parts(part_key: CallKey, part: Sequence[T]) -> list[str]:
        if not run.state.has_reply_under(part_key.with_half(1)):
            try:
                return [await write_pass(part_key, part)]
            except ContextLengthError:
                if len(part) < 2:
                    raise
        middle = len(part) // 2
        first_answers = await write_parts(part_key.with_half(1), part[:middle])
        return first_answers + await write_parts(part_key.with_half(2), part[middle:])

    partial_answers = list(dict.fromkeys(await write_parts(key, items)))
    if len(partial_answers) == 1:
        return partial_answers[0]
    is_code = run.state.answer_format == "code"
    text = render_template("work_merge", task=task, partial_answers=partial_answers, is_code=is_code)
    spec = CallSpec(
        key.with_suffix("merge"), run.options.get_summarizer_model(), lambda: [[Message("user", text)]]
    )
    try:
        return await model_client.call_and_parse(spec, _parse_code if is_code else parse_written_response)
    except (BudgetExceededError, ContextLengthError, ReplyError):
        if is_code:
            raise
        run.emit_warning(
            f"The response has {len(partial_answers)} parts, which could not be merged in one call."
        )
        return "\n\n".join(partial_answers)


def _parse_code(text: str) -> str | None:
    return extract_code_block(parse_written_response(text))


async def _select_candidate(model_client: ModelClient, outcome: Outcome, task: str) -> _Verdict:
    run, answer_format = model_client.run, outcome["answer_format"]

    def build_prompts() -> Iterator[list[Message]]:
        for max_length in _iter_excerpt_lengths():
            variables = _build_template_variables(run, outcome, max_length)
            yield build_conversation("verdict", {}, task=task, candidates=outcome["candidates"], **variables)

    spec = CallSpec(CallKey.for_verdict(outcome["as_of"]), run.options.get_summarizer_model(), build_prompts)
    reply = await model_client.call_model(spec)
    response = None if reply.cut else parse_step_response(reply.text, answer_format)
    if not response or not response.answer:
        raise ReplyError("its reply was truncated or had no ANSWER_CHOICE")
    candidates = [candidate["answer"] for candidate in outcome["candidates"]]
    if not (answer := find_equal_answer(response.answer, candidates, answer_format)):
        raise ReplyError(f"its ANSWER_CHOICE matched none of the {len(candidates)} candidates")
    return _Verdict(answer, truncate_text(response.reason or response.summary, limits.MAX_REASON_LENGTH))


async def _write_response(model_client: ModelClient, board: BoardClient, outcome: Outcome) -> _Verdict:
    run = model_client.run
    # The outcome holds only a selection of the findings.
    findings = [finding for finding in (await board.list_findings())[0] if not finding.corrected]

    async def write_pass(key: CallKey, part: Sequence[Finding]) -> str:
        def build_prompts() -> Iterator[list[Message]]:
            for max_length in _iter_excerpt_lengths():
                variables = _build_template_variables(run, outcome, max_length)
                yield [
                    Message("user", render_template("response", task=run.task, findings=part, **variables))
                ]

        spec = CallSpec(key, run.options.get_summarizer_model(), build_prompts)
        return await model_client.call_and_parse(spec, parse_written_response)

    key = CallKey.for_response(outcome["as_of"])
    response = await write_in_passes(model_client, key, split_task(run.task)[0], findings, write_pass)
    if len(response) > limits.MAX_DRAFT_LENGTH:
        run.emit_warning(
            f"The response was truncated from {len(response):,} to {limits.MAX_DRAFT_LENGTH:,} "
            "characters. The transcript contains the full text."
        )
    reason = f"Written from {len(findings)} findings of {len(outcome['summaries'])} agents."
    return _Verdict(truncate_text(response, limits.MAX_DRAFT_LENGTH), reason)


def _iter_excerpt_lengths() -> Iterator[int]:
    lengths = iter_halved_limits(limits.MAX_SUMMARY_LENGTH)
    return (length for length in lengths if length > _MIN_EXCERPT_LENGTH)


def _build_template_variables(run: Run, outcome: Outcome, max_length: int) -> dict[str, object]:
    """Return the variables that the `verdict_task` and `response` templates share."""
    subtasks = {agent.name: agent.role.subtask for agent in run.state.agents.values() if not agent.is_recruit}
    # Models favour what they read last, so order the summaries by ascending votes instead of by roster.
    votes_by_agent = {
        agent: candidate["votes"] for candidate in outcome["candidates"] for agent in candidate["agents"]
    }
    summaries = sorted(outcome["summaries"], key=lambda summary: votes_by_agent.get(summary["agent"], 0))
    return {"summaries": summaries, "subtasks": subtasks, "max_length": max_length}
