"""One agent's step: read the window, generate a response, submit it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from muffin_client.coordinator.board_client import BoardClient
from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.coordinator.model_client import ModelClient
from muffin_client.coordinator.presets.base import Preset
from muffin_client.coordinator.prompting import build_conversation, iter_halved_limits, take_last
from muffin_client.coordinator.samples import generate_sample
from muffin_client.coordinator.tools.loop import ToolLoop
from muffin_client.coordinator.tools.toolbox import Toolbox
from muffin_client.errors import ReplyError
from muffin_client.events import StepBegan, Stepped
from muffin_client.models.base import Message
from muffin_client.runs.agent_state import HISTORY_SIZE, AgentState
from muffin_client.runs.call_key import CallKey
from muffin_client.runs.record import Run
from muffin_prompts import render_template
from muffin_prompts.parsers.replies import StepResponse, parse_step_response
from muffin_server import limits
from muffin_server.text import truncate_text

logger = logging.getLogger(__name__)

# A longer task follows the constant prefix, so that providers cache it. A shorter one ends the prompt,
# where models attend to it best.
_LONG_TASK_LENGTH = 2000


@dataclass
class Agent:
    state: AgentState
    run: Run
    preset: Preset
    board: BoardClient
    model_client: ModelClient
    toolbox: Toolbox | None

    async def run_step(self) -> None:
        # An interrupted step resumes with its recorded window.
        step = self.state.current_step or await self._read_window()
        response = await self._generate_response(step)
        if response:
            await self._submit_response(step, response)
        self.run.emit(Stepped(agent=step.agent, step=step.step, fields=response))

    async def _read_window(self) -> StepBegan:
        window_size = self.run.options.window
        read_count = max(1, min(limits.MAX_K, self.preset.get_read_count(window_size)))
        findings, cursor, _ = await self.board.read_peer_findings(self.state.name, read_count)
        is_blind = self.preset.is_blind_step(self.state)
        if self.state.role.method != "step":
            findings = []  # An independent sample's prompt has only the task.
        elif is_blind:
            findings = [finding for finding in findings if finding.agent not in self.run.state.agents]
        window = take_last(self.preset.filter_window(findings), window_size)
        step = StepBegan(
            agent=self.state.name, step=self.state.steps + 1, window=window, cursor=cursor, blind=is_blind
        )
        self.run.emit(step)
        return step

    async def _generate_response(self, step: StepBegan) -> StepResponse | None:
        """Return the model's response, or None if it cannot be parsed even after a repair attempt."""
        try:
            if self.state.role.method == "step":
                return await self._generate_team_response(step)
            temperature = self.preset.get_temperature(self.run.options)
            return await generate_sample(self.model_client, self.state.role, self.state.index, temperature)
        except ReplyError as error:
            logger.info("Step %d of agent %r has no usable reply: %s", step.step, step.agent, error)
            return None

    async def _generate_team_response(self, step: StepBegan) -> StepResponse:
        traces = self._render_peer_traces()
        spec = CallSpec(
            key=CallKey.for_step(step.agent, step.step),
            model=self.run.options.get_agent_model(self.state.index),
            build_prompts=lambda: self._build_prompts(step, traces),
            temperature=self.preset.get_temperature(self.run.options),
            agent=step.agent,
        )
        reply = None
        if self.toolbox:
            tool_loop = ToolLoop(self.model_client, self.toolbox, self._share_finding)
            spec, reply = await tool_loop.run_until_reply(spec)
        return await self.model_client.call_and_parse(spec, self._parse_reply, reply)

    def _parse_reply(self, text: str) -> StepResponse | None:
        response = parse_step_response(text, self.run.state.answer_format)
        return response if response and (response.summary or response.finding or response.answer) else None

    async def _submit_response(self, step: StepBegan, response: StepResponse) -> None:
        """Write the step to the board, without `response.notes`: they stay in the local run record."""
        key, answer_format = CallKey.for_step(step.agent, step.step), self.run.state.answer_format
        if response.warning:
            self.run.emit_warning(f"{step.agent}: {response.warning}")
        # A plain first finding commits together with the step.
        step_finding = ""
        for index, shared in enumerate(response.findings):
            if shared.kind == "finding":
                if not self.preset.should_share_finding(shared.finding, response.answer, answer_format):
                    continue
                if index == 0:
                    step_finding = shared.finding
                    continue
            finding_key = key.with_suffix(f"{shared.kind}-{index}" if index else shared.kind)
            await self._share_finding(str(finding_key), shared.kind, shared.ref, shared.finding)
        summary = response.summary or response.reason or response.finding or "(none given)"
        await self.board.submit_step(
            step.agent,
            f"{self.run.id}/{key}",
            summary=truncate_text(summary, limits.MAX_SUMMARY_LENGTH),
            share_finding=truncate_text(step_finding, limits.MAX_FINDING_LENGTH),
            answer_choice=response.answer,
            answer_reason=truncate_text(response.reason, limits.MAX_REASON_LENGTH),
        )

    async def _share_finding(self, key: str, kind: str, ref: int | None, finding: str) -> None:
        if ref not in self.state.shown_seqs:
            ref = None  # Models sometimes cite a seq that was never in their prompt.
        finding = truncate_text(finding, limits.MAX_FINDING_LENGTH)
        await self.board.append_finding(self.state.name, f"{self.run.id}/{key}", finding, kind, ref)

    def _build_prompts(self, step: StepBegan, traces: list[dict[str, str]]) -> Iterator[list[Message]]:
        """Yield the full prompt, then versions with less history for when it exceeds the context."""
        plan = self.run.state.plan
        assert plan
        prefix_variables: dict[str, object] = {
            "answer_format": plan.answer_format,
            "reading": bool(step.window or traces),
            "tools": bool(self.toolbox),
        }
        own_findings = self.preset.select_own_findings(self.state, step.window)
        for item_limit in iter_halved_limits(max(HISTORY_SIZE, self.run.options.window)):
            yield build_conversation(
                "step",
                prefix_variables,
                task=self.run.task,
                task_first=len(self.run.task) > _LONG_TASK_LENGTH,
                role=self.state.role,
                protocol=None if step.blind else plan.protocol,
                notes=take_last(list(self.state.notes), item_limit),
                shared=take_last(own_findings, item_limit),
                answer=self.state.answer,
                findings=take_last(step.window, item_limit),
                traces=take_last(traces, item_limit),
            )

    def _render_peer_traces(self) -> list[dict[str, str]]:
        peer_steps = self.preset.select_peer_steps(self.run.state, self.state)
        return [
            {"agent": step.agent, "text": render_template("trace", fields=step.fields)}
            for step in take_last(peer_steps, self.run.options.window)
        ]
