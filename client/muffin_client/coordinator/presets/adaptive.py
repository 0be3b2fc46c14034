"""The default preset: schedule steps only where agents disagree or have something to respond to."""

from collections.abc import Set

from muffin_client.config.options import SAMPLING_TEMPERATURE
from muffin_client.coordinator.presets.adaptive_escalation import find_deciding_evidence, schedule_escalation
from muffin_client.coordinator.presets.adaptive_planned_team import schedule_planned_team
from muffin_client.coordinator.presets.base import PipelineStages, Preset, SchedulingDecision, is_direct_route
from muffin_client.coordinator.presets.roles import FIRST_SAMPLERS
from muffin_client.coordinator.presets.team_snapshot import TeamSnapshot, get_seconds_until_next_lag
from muffin_client.events import Finding, Planned
from muffin_client.result import Result
from muffin_client.runs.agent_state import AgentState, get_deduplication_key
from muffin_client.runs.state import RunState
from muffin_prompts.answers.inference import correct_answer_format
from muffin_prompts.formats import DRAFT_FORMATS
from muffin_prompts.parsers.plans import Plan
from muffin_server.schemas import Outcome
from muffin_server.voting.normalization import is_same_answer

# Read more findings than the window holds, because `filter_window` discards some.
_READ_COUNT_FACTOR = 3


class AdaptivePreset(Preset):
    # Agreement is evidence only between independent samples.
    default_temperature = SAMPLING_TEMPERATURE
    can_recruit = True
    uses_tally = True
    uses_call_times = True

    async def solve_task(self, pipeline: PipelineStages) -> Result:
        state, options = pipeline.run.state, pipeline.run.options
        if pipeline.is_work_run():
            return await pipeline.run_work()
        if await pipeline.can_skip_planner():
            if not options.format and correct_answer_format("text", pipeline.run.task) == "open":
                return await pipeline.run_work()  # The task appears to be open; that flow's planner decides.
            samplers = FIRST_SAMPLERS[: options.agents if options.min_logprob is None else 1]
            answer_format = await pipeline.resolve_answer_format(samplers[0])
            if answer_format in DRAFT_FORMATS:
                return await pipeline.run_work(answer_format)
            if answer_format:
                pipeline.run.emit(Planned(plan=Plan(answer_format=answer_format, roles=samplers)))
        plan = await pipeline.create_plan(confirm_text_format=True)
        if is_direct_route(state):
            # A single call must not decide that a task is trivial, unless the user forced the route.
            verify = options.route != "direct"
            if result := await pipeline.answer_directly(verify=verify):
                return result
        if plan.answer_format in DRAFT_FORMATS:
            return await pipeline.run_work(plan.answer_format)
        await pipeline.run_agents(plan)
        return await pipeline.summarize()

    def find_deciding_evidence(self, state: RunState, outcome: Outcome) -> str | None:
        return find_deciding_evidence(state, outcome)

    def schedule_agents(
        self, state: RunState, running_agents: Set[str], outcome: Outcome | None, now: float
    ) -> SchedulingDecision:
        assert outcome
        team = TeamSnapshot(state, running_agents, now)
        # First steps and interrupted steps run unconditionally.
        if pending_agents := [agent.name for agent in team.idle if agent.steps == 0 or agent.current_step]:
            return SchedulingDecision(pending_agents)
        if team.agents[0].role.method == "sample":
            return schedule_escalation(team, outcome)
        return schedule_planned_team(team, outcome)

    def get_reschedule_delay(self, state: RunState, running_agents: Set[str], now: float) -> float:
        return get_seconds_until_next_lag(state, running_agents, now)

    def is_blind_step(self, agent: AgentState) -> bool:
        """Agreement is evidence only between independent answers. An arbiter always reads the board."""
        return agent.steps == 0 and not (agent.is_recruit and agent.role.method == "step")

    def should_share_finding(self, finding: str, answer: str | None, answer_format: str) -> bool:
        """A bare answer makes peers adopt it unchecked, so only a finding that says more is shared."""
        return not answer or not is_same_answer(finding, answer, answer_format)

    def get_read_count(self, window_size: int) -> int:
        return _READ_COUNT_FACTOR * window_size

    def filter_window(self, findings: list[Finding]) -> list[Finding]:
        """Discard corrected findings, and keep only the first occurrence of each duplicate."""
        unique_findings: dict[object, Finding] = {}
        for finding in findings:
            if not finding.corrected:
                unique_findings.setdefault(get_deduplication_key(finding), finding)
        return list(unique_findings.values())

    def select_own_findings(self, agent: AgentState, window: list[Finding]) -> list[Finding]:
        """Keep the agent's latest finding and those that a finding in `window` refers to."""
        referenced_seqs = {finding.ref for finding in window}
        return [
            finding
            for finding in agent.shared
            if finding.seq in referenced_seqs or finding is agent.shared[-1]
        ]
