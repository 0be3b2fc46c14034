"""Independent answers: an agent's reply to the task alone, in prose, with thinking, or as a program."""

import re
from dataclasses import replace

from muffin_client.coordinator.calls.recording import sanitize_text
from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.coordinator.model_client import ModelClient
from muffin_client.coordinator.prompting import build_conversation
from muffin_client.errors import ReplyError
from muffin_client.events import UsedTool
from muffin_client.models.base import Message
from muffin_client.runs.call_key import CallKey
from muffin_client.sandbox import run_program
from muffin_prompts import render_template
from muffin_prompts.answers.choices import find_option
from muffin_prompts.answers.inference import infer_answer_format
from muffin_prompts.formats import DRAFT_FORMATS
from muffin_prompts.parsers.candidates import parse_candidate
from muffin_prompts.parsers.plans import Role
from muffin_prompts.parsers.replies import StepResponse, parse_program, parse_step_response

_PROGRAM_FAILURE_PREFIX = "The program failed: "
_FLOAT_PATTERN = re.compile(r"-?\d{1,12}\.\d+")


async def detect_answer_format(model_client: ModelClient, role: Role, temperature: float) -> str | None:
    """Request the first sample with no format, and return the format that its reply states or implies.

    The reply is recorded under the key of the agent's first step, which therefore needs no call.
    Returns None if the reply cannot be parsed.
    """
    spec = _build_sample_spec(model_client, role, 0, None, temperature)
    try:
        response = await model_client.call_and_parse(spec, _parse_first_reply)
    except ReplyError:
        return None
    return response.answer_format or infer_answer_format([response.answer or ""], model_client.run.task)


def _parse_first_reply(text: str) -> StepResponse | None:
    response = parse_step_response(text, None)
    return response if response and (response.answer or response.answer_format in DRAFT_FORMATS) else None


async def generate_sample(
    model_client: ModelClient, role: Role, agent_index: int, temperature: float
) -> StepResponse:
    """Return the agent's answer, with its working as the finding. Raise `ReplyError` if it gives none."""
    answer_format = model_client.run.state.answer_format
    spec = _build_sample_spec(model_client, role, agent_index, answer_format, temperature)

    def parse_reply(text: str) -> StepResponse | str | None:
        if role.method == "program" and (program := parse_program(text)):
            return program
        response = parse_step_response(text, answer_format)
        return response if response and response.answer else None

    reply = await model_client.call_and_parse(spec, parse_reply)
    if isinstance(reply, str):
        return await _run_agent_program(model_client, spec, reply)
    return reply if reply.findings else replace(reply, finding=reply.summary)


def _build_sample_spec(
    model_client: ModelClient, role: Role, agent_index: int, answer_format: str | None, temperature: float
) -> CallSpec:
    run, options = model_client.run, model_client.run.options
    if role.method == "reasoning":
        prompt = [Message("user", render_template("reasoning", task=run.task, answer_format=answer_format))]
    else:
        template = "program" if role.method == "program" else "direct"
        prompt = build_conversation(template, {"answer_format": answer_format}, task=run.task)
    key, model = CallKey.for_step(role.agent, 1), options.get_agent_model(agent_index)
    spec = CallSpec(key, model, lambda: [prompt], temperature, role.agent)
    if role.method == "reasoning":
        effort = options.reasoning_effort or "medium"
        return replace(spec, model=options.judge_model or model, reasoning_effort=effort)
    return replace(spec, logprobs=agent_index == 0 and options.min_logprob is not None)


async def _run_agent_program(model_client: ModelClient, spec: CallSpec, program: str) -> StepResponse:
    """Return the program and its output as a finding. Only a program that succeeds has a candidate."""
    run, key = model_client.run, str(spec.key.with_tool_call(1))
    if key not in run.state.tool_results:  # A resumed run must submit the same step again.
        result = await run_program(program)
        output = _PROGRAM_FAILURE_PREFIX + result.error if result.error else result.output
        output = sanitize_text(output)
        run.emit(UsedTool(key=key, agent=spec.key.name, tool="run_python", arguments=program, output=output))
    output = run.state.tool_results[key].output
    finding = render_template("program_finding", program=program, output=output)
    if output.startswith(_PROGRAM_FAILURE_PREFIX) or not output.strip():
        return StepResponse(summary=finding, finding=finding)
    answer = _parse_printed_answer(output.strip().splitlines()[-1], run.state.answer_format, run.task)
    return StepResponse(summary=finding, finding=finding, answer=answer, reason="A program printed it.")


def _parse_printed_answer(line: str, answer_format: str, task: str) -> str | None:
    if _FLOAT_PATTERN.fullmatch(line):
        line = f"{float(line):.14g}"  # 0.1 + 0.2 must vote with 0.3.
    return find_option(line, task) if answer_format == "choice" else parse_candidate(line, answer_format)
