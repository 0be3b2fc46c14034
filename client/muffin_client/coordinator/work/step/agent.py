"""One agent's step on real work: claim a subtask, read, generate, submit, and check the candidate."""

import json
import logging
import re
from contextlib import suppress
from dataclasses import replace

from muffin_client.config.options import SAMPLING_TEMPERATURE
from muffin_client.coordinator.board_client import BoardRefusedError
from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.coordinator.tools.loop import ToolLoop
from muffin_client.coordinator.work.context import WorkContext
from muffin_client.coordinator.work.division import bisect_ranges
from muffin_client.coordinator.work.material import get_total_length
from muffin_client.coordinator.work.scheduling import find_next_subtask, is_guest
from muffin_client.coordinator.work.step.posting import StepPoster, check_candidate
from muffin_client.coordinator.work.step.prompts import StepPrompts
from muffin_client.coordinator.work.step.tools import AgentTools, parse_submission
from muffin_client.coordinator.work.tool_definitions import READ_ATTACHMENT
from muffin_client.coordinator.work.window import select_window
from muffin_client.errors import ContextLengthError, MuffinError, ReplyError, ToolsUnsupportedError
from muffin_client.events import FileRange, Finding, StepBegan, Stepped, UsedTool
from muffin_client.models.base import ToolCall
from muffin_client.runs.agent_state import AgentState
from muffin_client.runs.call_key import CallKey
from muffin_prompts.formats import DRAFT_FORMATS
from muffin_prompts.parsers.candidates import UNDECIDED
from muffin_prompts.parsers.replies import StepResponse, parse_step_response, parse_written_response
from muffin_prompts.parsers.work_replies import parse_read_requests

logger = logging.getLogger(__name__)

# If this little text does not fit beside the instruction, splitting it further cannot help.
_MIN_SPLIT_LENGTH = 500
_UNCHANGED_DRAFT = re.compile(r"\W*(?:unchanged|no changes?|same(?: as before)?)\W*", re.IGNORECASE)


async def run_step(context: WorkContext, agent: AgentState) -> None:
    findings, cursor = await context.board.list_findings()
    # An interrupted step resumes with its recorded window.
    step = agent.current_step or _begin_step(context, agent, findings, cursor)
    response = None
    try:
        if step.subtask:
            await context.board.claim_subtask(agent.name, step.subtask)
        response = await _Step(context, agent, step, findings).execute_step()
    except MuffinError:
        await _release_subtask(context, step, is_done=False)
        raise
    await _release_subtask(context, step, is_done=response is not None)
    context.run.emit(Stepped(agent=step.agent, step=step.step, fields=response))
    # The step is recorded first, so that its candidate survives a timeout during the check.
    await check_candidate(context, agent)


def _begin_step(context: WorkContext, agent: AgentState, findings: list[Finding], cursor: int) -> StepBegan:
    state = context.run.state
    subtask = find_next_subtask(state, agent)
    if subtask:
        findings = [finding for finding in findings if is_guest(state, finding.agent)]
    step = StepBegan(
        agent=agent.name,
        step=agent.steps + 1,
        window=select_window(state, agent, findings),
        cursor=cursor,
        blind=subtask is not None,
        subtask=subtask.name if subtask else None,
    )
    context.run.emit(step)
    return step


async def _release_subtask(context: WorkContext, step: StepBegan, is_done: bool) -> None:
    # The lease may have expired during the step, and a resumed run may have released the subtask already.
    with suppress(BoardRefusedError):
        if step.subtask and await context.board.claim_subtask(step.agent, step.subtask):
            await context.board.release_subtask(step.agent, step.subtask, is_done)


class _Step:
    def __init__(
        self, context: WorkContext, agent: AgentState, step: StepBegan, findings: list[Finding]
    ) -> None:
        self._context = context
        self._state = context.run.state
        self._agent = agent
        self._step = step
        self._own_findings = [finding for finding in findings if finding.agent == agent.name]
        self._prompts = StepPrompts(context, agent, step, findings)
        self._poster = StepPoster(context, agent, step.step)
        self._model = context.run.options.get_agent_model(agent.index)
        self._must_read = self._prompts.is_reading or (context.shares_attachments and not agent.last_response)

    async def execute_step(self) -> StepResponse | None:
        """Return the submitted response, or None if the model gave no usable reply."""
        key = CallKey.for_step(self._step.agent, self._step.step)
        try:
            response = self._filter_response(await self._read_ranges(key, self._prompts.get_own_ranges()))
        except ReplyError as error:
            logger.info("Step %s has no usable reply: %s", key, error)
            return None
        except ContextLengthError:
            if self._must_read or not self._agent.last_response:
                raise
            # Dropping every agent for this would fail a run whose findings and drafts are complete.
            self._context.run.emit_warning(f"Step {key} was skipped: its prompt exceeds the model's context.")
            return StepResponse()
        if response.warning:
            self._context.run.emit_warning(
                f"A candidate of {self._agent.name} was rejected: {response.warning}"
            )
        await self._poster.submit_response(response, self._own_findings)
        return response

    async def _read_ranges(self, key: CallKey, ranges: list[FileRange]) -> StepResponse:
        """Generate a response to `ranges`. If they exceed the context, do so for each half and merge."""
        if not self._state.has_reply_under(key.with_half(1)):
            try:
                return await self._generate_response(key, ranges)
            except ContextLengthError:
                if not self._must_read or get_total_length(ranges) < _MIN_SPLIT_LENGTH:
                    raise
        first_half, second_half = bisect_ranges(self._context.material, ranges)
        first = await self._read_ranges(key.with_half(1), first_half)
        second = await self._read_ranges(key.with_half(2), second_half)
        return _merge_responses(first, second, self._state.answer_format)

    async def _generate_response(self, key: CallKey, ranges: list[FileRange]) -> StepResponse:
        context, options, replies = self._context, self._context.run.options, self._state.replies
        read_results: list[UsedTool] = []

        def build_spec(has_tools: bool) -> CallSpec:
            return CallSpec(
                key,
                self._model,
                lambda: self._prompts.iter_prompts(ranges, has_tools, read_results, self._must_read),
                SAMPLING_TEMPERATURE if options.temperature is None else options.temperature,
                self._agent.name,
            )

        tools = AgentTools(context, self._poster).build_local_tools()
        loop = ToolLoop(context.model_client, context.toolbox, local_tools=tools)
        offers_tools = not (self._prompts.is_attempt or self._prompts.is_short_question)
        if offers_tools and str(key) not in replies and context.model_client.supports_tools(self._model):
            try:
                return await self._generate_with_tools(loop, build_spec(has_tools=True))
            except ToolsUnsupportedError:
                if options.tools:
                    context.run.emit_warning(
                        f"{self._model} cannot call tools, so `tools` has no effect on it."
                    )
        return await self._generate_with_text(loop, build_spec(has_tools=False), read_results)

    async def _generate_with_tools(self, loop: ToolLoop, step_spec: CallSpec) -> StepResponse:
        spec, reply = await loop.run_until_reply(step_spec)
        if loop.final_arguments is None:
            if not reply.tool_calls and self._is_read_request(reply.text):
                raise ToolsUnsupportedError("The model ignores its tools.")
            try:
                return await self._context.model_client.call_and_parse(spec, self._parse_reply, reply)
            except ReplyError:
                # The model may answer the request for a readable reply with tool calls.
                if (repair := self._state.replies.get(str(spec.key.with_repair()))) and not repair.cut:
                    await loop.execute_calls(step_spec, repair)
                if loop.final_arguments is None:
                    raise
        return parse_submission(loop.final_arguments, self._state.answer_format)

    async def _generate_with_text(
        self, loop: ToolLoop, spec: CallSpec, results: list[UsedTool]
    ) -> StepResponse:
        """Serve READ_ATTACHMENT requests by adding to `results`, which the prompt includes."""
        model_client, key = self._context.model_client, spec.key.with_suffix("read")
        reply = await model_client.call_model(spec)
        while self._is_read_request(reply.text) and len(results) < self._context.run.options.tool_calls:
            for request in parse_read_requests(reply.text)[
                : self._context.run.options.tool_calls - len(results)
            ]:
                call = ToolCall("", READ_ATTACHMENT.name, json.dumps(request._asdict(), ensure_ascii=False))
                results.append(await loop.replay_or_execute(key.with_tool_call(len(results) + 1), spec, call))
            spec = replace(spec, key=key.with_tool_turn(len(results)))
            reply = await model_client.call_model(spec)
        return await model_client.call_and_parse(spec, self._parse_reply, reply)

    def _is_read_request(self, text: str) -> bool:
        is_allowed = READ_ATTACHMENT in self._context.local_tools
        return is_allowed and bool(parse_read_requests(text)) and not self._parse_reply(text)

    def _parse_reply(self, text: str) -> StepResponse | None:
        answer_format = self._state.answer_format
        response = parse_step_response(text, answer_format)
        if self._prompts.is_attempt and not response and answer_format in DRAFT_FORMATS:
            # The prompt asks for no fields.
            return StepResponse(answer=draft) if (draft := parse_written_response(text)) else None
        if self._prompts.is_short_question and self._prompts.is_reading and not response:
            # The prompt asks only for facts, and shows their field only in its example.
            return StepResponse(finding=facts) if (facts := parse_written_response(text)) else None
        if response and answer_format == "code" and "\n" not in (response.answer or "\n"):
            # One unfenced line such as "Approve." is a comment on a longer draft, not a replacement for it.
            drafts = (agent.answer or "" for agent in self._state.agents.values())
            if any("\n" in draft.strip() for draft in drafts):
                return replace(response, answer=None)
        return response

    def _filter_response(self, response: StepResponse) -> StepResponse:
        """A draft is only ever replaced, and an agent that has read only its share casts no vote."""
        answer_format, answer = self._state.answer_format, response.answer
        is_partial_draft = answer_format == "open" and self._context.run.options.check
        if self._prompts.is_reading and (answer_format not in DRAFT_FORMATS or is_partial_draft):
            # Small models put the facts in their summary.
            has_posted = response.findings or self._agent.posted_seqs
            return replace(
                response, answer=None, finding=response.finding if has_posted else response.summary
            )
        if answer_format in DRAFT_FORMATS and (
            answer == UNDECIDED or _UNCHANGED_DRAFT.fullmatch(answer or "")
        ):
            return replace(response, answer=None)
        return response


def _merge_responses(first: StepResponse, second: StepResponse, answer_format: str) -> StepResponse:
    """Each response covers half of the text, so drafts are concatenated and short answers are no votes."""

    def join_texts(*texts: str | None) -> str:
        return "\n".join(dict.fromkeys(text for text in texts if text and text != UNDECIDED))

    draft = join_texts((first.answer or "").removesuffix("\n"), second.answer)
    return StepResponse(
        summary=join_texts(first.summary, second.summary),
        notes=join_texts(first.notes, second.notes),
        answer=(first.answer if first.answer == second.answer else draft or None)
        if answer_format in DRAFT_FORMATS
        else None,
        reason=second.reason or first.reason,
        more_findings=first.findings + second.findings,
        warning=first.warning or second.warning,
    )
