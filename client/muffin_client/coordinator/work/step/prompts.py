"""Builds the prompts of one agent's step."""

from collections.abc import Iterator
from dataclasses import dataclass

from muffin_client.coordinator.prompting import build_conversation, iter_halved_limits, take_last
from muffin_client.coordinator.work.context import WorkContext
from muffin_client.coordinator.work.evidence import BOARD_TOOL_NAMES
from muffin_client.coordinator.work.material import get_total_length
from muffin_client.coordinator.work.scheduling import CHECKER_NAME, has_long_prefix, takes_turns
from muffin_client.coordinator.work.step.posting import format_check_failure
from muffin_client.coordinator.work.tool_definitions import READ_ATTACHMENT
from muffin_client.events import Checked, FileRange, Finding, StepBegan, UsedTool
from muffin_client.models.base import Message
from muffin_client.runs.agent_state import AgentState
from muffin_client.runs.call_key import CallKey
from muffin_prompts.formats import DRAFT_FORMATS

# An agent's own attachments are repeated in its later steps up to this length, or if they are being edited.
_MAX_REPEATED_LENGTH = 4_000
_MAX_EXCERPTS_LENGTH = 6_000
_MAX_SHOWN_FAILURES = 2
# When a prompt exceeds the context, its optional parts shrink in steps of 1/2 down to 1/_FULL_SCALE.
_FULL_SCALE = 16


@dataclass
class StepPrompts:
    context: WorkContext
    agent: AgentState
    step: StepBegan
    board_findings: list[Finding]

    @property
    def is_attempt(self) -> bool:
        """A self-contained task with a check needs no board, so its prompt is as short as a single call's."""
        options = self.context.run.options
        return bool(options.check) and not (self.context.material.files or options.tools)

    @property
    def is_short_question(self) -> bool:
        """Small models handle a short answer from short documents, given a worked example and no tools."""
        state, options = self.context.run.state, self.context.run.options
        is_small = options.isolate_attachments or (
            self.context.shares_attachments and not has_long_prefix(state)
        )
        return state.answer_format not in DRAFT_FORMATS and is_small and not (options.check or options.tools)

    @property
    def is_reading(self) -> bool:
        """Whether the agent reads its share of divided attachments in this step."""
        return bool(self.step.subtask) and not self.context.shares_attachments

    def get_own_ranges(self) -> list[FileRange]:
        """Return what the agent must read in this step, or else what it has read before."""
        division = self.context.run.state.division
        if self.context.shares_attachments or not division:
            return self.context.material.files
        names = {self.step.subtask} if self.step.subtask else self.agent.subtasks
        return [part for subtask in division.subtasks if subtask.name in names for part in subtask.ranges]

    def iter_prompts(
        self, ranges: list[FileRange], has_tools: bool, new_results: list[UsedTool], is_required: bool
    ) -> Iterator[list[Message]]:
        """Yield the full prompt, then shorter ones. `ranges` are omitted last, and never if `is_required`."""
        is_shared = self.context.shares_attachments and ranges == self.context.material.files
        is_short = self.is_short_question or get_total_length(ranges) <= _MAX_REPEATED_LENGTH
        if is_required or is_shared or is_short:
            variants = [ranges]
        else:
            variants = (
                [self._select_edited_ranges(ranges)] if self.context.run.state.answer_format == "code" else []
            )
        for shown_ranges in variants if is_required else [*variants, []]:
            for scale in iter_halved_limits(_FULL_SCALE):
                if self.is_attempt:
                    yield self._build_attempt(scale)
                elif self.is_short_question:
                    yield self._build_short_question(shown_ranges, scale)
                else:
                    yield self._build_step(shown_ranges, has_tools, new_results, scale)

    def _select_edited_ranges(self, ranges: list[FileRange]) -> list[FileRange]:
        """Return the ranges of the files that a draft or a finding names, or all if there is no draft yet."""
        drafts = [agent.answer for agent in self.context.run.state.agents.values() if agent.answer]
        text = "\n".join([*drafts, *(finding.finding for finding in self.board_findings)])
        return [part for part in ranges if not drafts or part.name.rpartition("/")[2] in text]

    def _build_attempt(self, scale: int) -> list[Message]:
        findings = self._select_findings(scale)
        return self.context.build_prompt(
            "work_attempt",
            True,
            answer_format=self.context.run.state.answer_format,
            findings=list(map(self.context.evidence.format_finding, findings)),
            draft=self.agent.answer,
            check=self._get_own_check(),
        )

    def _build_short_question(self, ranges: list[FileRange], scale: int) -> list[Message]:
        context, agents = self.context, self.context.run.state.agents
        # The facts follow the order of the documents, because a later one may refer to an earlier one.
        findings = sorted(
            self._select_findings(scale),
            key=lambda finding: agents[finding.agent].index if finding.agent in agents else len(agents),
        )
        earlier_count = sum(f.agent in agents and agents[f.agent].index < self.agent.index for f in findings)
        lines = list(map(context.format_fact, findings))
        return build_conversation(
            "work_facts" if self.is_reading else "work_decide",
            {"answer_format": context.run.state.answer_format},
            task=context.material.instruction,
            documents=[context.material.get_text(part).strip("\n") for part in ranges],
            names=list(map(context.material.describe_range, ranges)),
            earlier_findings=lines[:earlier_count],
            later_findings=lines[earlier_count:],
        )

    def _build_step(
        self, ranges: list[FileRange], has_tools: bool, new_results: list[UsedTool], scale: int
    ) -> list[Message]:
        context, agent, state = self.context, self.agent, self.context.run.state
        material = context.material
        is_shared = context.shares_attachments and ranges == material.files
        can_read = not is_shared and READ_ATTACHMENT in context.local_tools
        findings = self._select_findings(scale)
        own_findings = [finding for finding in self.board_findings if finding.agent == agent.name]
        excerpts = context.evidence.select_excerpts(findings, _MAX_EXCERPTS_LENGTH * scale // _FULL_SCALE)
        excerpts = [part for part in excerpts if can_read and material.files[part.attachment] not in ranges]
        results = self._get_earlier_results() + new_results
        drafts = self._get_peer_drafts()
        longest_length = max(map(len, [*(use.output for use in results), *drafts]), default=0)
        peer_count = sum(finding.agent not in (agent.name, CHECKER_NAME) for finding in self.board_findings)
        return context.build_prompt(
            "work_step",
            is_shared,
            answer_format=state.answer_format,
            has_tools=has_tools,
            has_attachments=bool(material.files),
            has_check=bool(context.run.options.check),
            can_read=can_read,
            agent=agent,
            phase=self._get_phase(is_shared),
            files=[] if is_shared else list(map(material.format_range, ranges)),
            read_names=[]
            if ranges and self.step.blind
            else [material.describe_range(part) for part in self.get_own_ranges() if part not in ranges],
            own_findings=list(map(context.evidence.format_finding, _scale_list(own_findings, scale))),
            findings=list(map(context.evidence.format_finding, findings)),
            omitted_count=0
            if self.step.blind
            else peer_count - sum(f.agent != CHECKER_NAME for f in findings),
            excerpts=list(map(material.format_range, excerpts)),
            results=results,
            drafts=drafts,
            max_length=longest_length * scale // _FULL_SCALE,
            check=self._get_own_check(),
        )

    def _get_phase(self, is_shared: bool) -> str:
        state = self.context.run.state
        if self.is_reading or (self.context.shares_attachments and not is_shared and not self.agent.steps):
            return "read"
        if self.context.run.options.check:
            return "attempt"
        is_first_turn = takes_turns(state, state.answer_format) and not self._get_peer_drafts()
        return "draft" if self.step.blind or (is_first_turn and not self.agent.answer) else "review"

    def _select_findings(self, scale: int) -> list[Finding]:
        """Return the window without the failures that equal the one shown with the agent's own draft."""
        own_check = self._get_own_check()
        repeated_failures = {
            format_check_failure(check)
            for check in self.context.run.state.checks.values()
            if own_check and (check.status, check.output) == (own_check.status, own_check.output)
        }
        findings = [finding for finding in self.step.window if finding.finding not in repeated_failures]
        failures = [f for f in findings if f.agent == CHECKER_NAME and f.kind == "warning"]
        return _scale_list([f for f in findings if f not in failures[:-_MAX_SHOWN_FAILURES]], scale)

    def _get_own_check(self) -> Checked | None:
        return self.context.run.state.checks.get(self.agent.answer or "")

    def _get_earlier_results(self) -> list[UsedTool]:
        return [
            use
            for use in self.agent.tool_results
            if use.tool not in BOARD_TOOL_NAMES and CallKey.parse(use.key).step != self.step.step
        ]

    def _get_peer_drafts(self) -> dict[str, str]:
        """Return the peers' distinct drafts with their first authors. Only the critic reviews prose."""
        state = self.context.run.state
        is_reviewer = state.answer_format == "code" or (
            state.answer_format == "open" and self.agent.role.critic
        )
        drafts: dict[str, str] = {}
        for peer in state.agents.values():
            if is_reviewer and not self.step.blind and peer.answer not in (None, self.agent.answer):
                drafts.setdefault(peer.answer or "", peer.name)
        return drafts


def _scale_list(findings: list[Finding], scale: int) -> list[Finding]:
    return take_last(findings, len(findings) * scale // _FULL_SCALE)
