"""The planner: one model call that chooses the route, the answer format and the roles."""

import logging
from dataclasses import replace

from muffin_client.coordinator.board_client import BoardClient, BoardRefusedError
from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.coordinator.model_client import ModelClient
from muffin_client.coordinator.prompting import build_conversation
from muffin_client.coordinator.samples import detect_answer_format
from muffin_client.events import Planned
from muffin_client.runs.call_key import CallKey
from muffin_client.runs.record import Run
from muffin_prompts.answers.inference import correct_answer_format
from muffin_prompts.formats import DRAFT_FORMATS
from muffin_prompts.parsers.plans import Plan, Role, parse_plan

logger = logging.getLogger(__name__)

# The planner needs only an outline of a long task: this many characters from its start and from its end.
_TASK_EXCERPT_LENGTH = 3000
_FORMAT_SAMPLER = Role("format.check", "solver", "", method="sample")  # Planned names have no dot.


async def create_plan(model_client: ModelClient, board: BoardClient, *, confirm_text_format: bool) -> Plan:
    """Return the recorded plan, or generate one and apply the options and the board's constraints.

    With `confirm_text_format`, a planned `text` format is checked against a sample answer, because
    small models plan it for open tasks too.
    """
    run, options = model_client.run, model_client.run.options
    if run.state.plan:
        return run.state.plan
    is_fully_specified = options.route == "direct" and options.format
    plan = Plan() if is_fully_specified else await _generate_plan(model_client)
    if confirm_text_format and not options.format and plan.answer_format == "text":
        sampled_format = await detect_answer_format(model_client, _FORMAT_SAMPLER, 0)
        if sampled_format in DRAFT_FORMATS:
            plan = replace(plan, answer_format=sampled_format)
    automatic_route = "team" if await requires_team(run, board) else plan.route
    plan = replace(
        plan,
        route=automatic_route if options.route == "auto" else options.route,
        answer_format=await negotiate_answer_format(run, board, options.format or plan.answer_format),
    )
    logger.debug("Run %s planned: route=%s, answer_format=%s", run.id, plan.route, plan.answer_format)
    run.emit(Planned(plan=plan))
    return plan


async def requires_team(run: Run, board: BoardClient) -> bool:
    """Only a planned team can use tools or the findings that are already on the board."""
    return bool(run.options.tools or (await board.open_board())["findings"])


async def _generate_plan(model_client: ModelClient) -> Plan:
    run, options = model_client.run, model_client.run.options
    prompt = build_conversation("plan", {"agents": options.agents}, task=_excerpt_task(run.task))
    reply = await model_client.call_model(
        CallSpec(CallKey.for_plan(), options.planner_model or options.model, lambda: [prompt])
    )
    plan = None if reply.cut else parse_plan(reply.text)
    if plan is None:
        run.emit_warning("The plan could not be parsed, so the agents have general roles.")
        return Plan()
    return replace(plan, answer_format=correct_answer_format(plan.answer_format, run.task))


def _excerpt_task(task: str) -> str:
    if len(task) <= 2 * _TASK_EXCERPT_LENGTH:
        return task
    return f"{task[:_TASK_EXCERPT_LENGTH]}\n[…]\n{task[-_TASK_EXCERPT_LENGTH:]}"


async def negotiate_answer_format(run: Run, board: BoardClient, requested_format: str) -> str:
    """Set the board's format. An existing one overrides the plan's, but must match `options.format`."""
    try:
        return (await board.open_board(answer_format=requested_format))["answer_format"]
    except BoardRefusedError:
        if run.options.format:
            raise
        return (await board.open_board())["answer_format"]
