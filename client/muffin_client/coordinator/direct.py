"""The direct route: one model call, with no agents and no summarizer."""

from muffin_client.config.options import SAMPLING_TEMPERATURE
from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.coordinator.model_client import ModelClient
from muffin_client.coordinator.prompting import build_conversation
from muffin_client.errors import ReplyError
from muffin_client.models.base import Message
from muffin_client.runs.call_key import CallKey
from muffin_prompts import render_template
from muffin_prompts.formats import DRAFT_FORMATS
from muffin_prompts.parsers.replies import StepResponse, parse_step_response, parse_written_response
from muffin_server.voting.normalization import is_same_answer, is_undecided, normalize_answer


async def generate_direct_answer(
    model_client: ModelClient, key: CallKey, answer_format: str, temperature: float, task: str | None = None
) -> StepResponse:
    """Return one answer to `task`, by default the run's. Raise `ReplyError` if the replies contain none."""
    run = model_client.run
    task = task or run.task
    if answer_format == "open":
        prompt = [Message(role="user", content=task)]
    elif answer_format == "code":
        prompt = [Message(role="user", content=render_template("direct_code", task=task))]
    else:
        prompt = build_conversation("direct", {"answer_format": answer_format}, task=task)
    spec = CallSpec(key, run.options.model, lambda: [prompt], temperature)
    return await model_client.call_and_parse(spec, lambda text: _parse_direct_answer(text, answer_format))


def _parse_direct_answer(text: str, answer_format: str) -> StepResponse | None:
    if answer_format == "open":
        return StepResponse(answer=answer) if (answer := parse_written_response(text)) else None
    response = parse_step_response(text, answer_format)
    return response if response and response.answer and not is_undecided(response.answer) else None


async def verify_direct_answer(model_client: ModelClient, answer: str, answer_format: str) -> bool:
    """Return whether a second, independent call confirms `answer`."""
    try:
        if answer_format in DRAFT_FORMATS:
            return await _review_open_answer(model_client, answer)
        second_response = await generate_direct_answer(
            model_client, CallKey.for_direct_check(), answer_format, SAMPLING_TEMPERATURE
        )
    except ReplyError:
        return False
    second_answer = second_response.answer or ""
    return is_same_answer(second_answer, answer, answer_format)


async def _review_open_answer(model_client: ModelClient, answer: str) -> bool:
    """Return whether the summarizer's model accepts `answer`. Free-form answers cannot be compared."""
    run = model_client.run
    prompt = [Message(role="user", content=render_template("direct_check", task=run.task, response=answer))]
    spec = CallSpec(CallKey.for_direct_check(), run.options.get_summarizer_model(), lambda: [prompt])
    review = await model_client.call_and_parse(spec, parse_step_response)
    return normalize_answer(review.answer or "", "text") == "yes"
