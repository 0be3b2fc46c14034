"""The queries on a run's state that the adaptive scheduling policies share."""

import math
from collections.abc import Iterable, Iterator, Set

from muffin_client.events import Finding
from muffin_client.runs.agent_state import AgentState, get_deduplication_key
from muffin_client.runs.state import RunState
from muffin_server.limits import DECISIVE_VOTE_MARGIN
from muffin_server.schemas import Outcome

# An agent is lagging once its step has run for LAG_FACTOR times the slowest completed step, and for
# at least MIN_LAG_SECONDS.
LAG_FACTOR = 2
MIN_LAG_SECONDS = 0.1
# A deadline that passed this recently still triggers a reschedule: the last decision may have missed it.
_TIMER_TOLERANCE_SECONDS = 0.001


class TeamSnapshot:
    """The team at time `now`, grouped by scheduling status."""

    def __init__(self, state: RunState, running_agents: Set[str], now: float) -> None:
        self.state = state
        self.agents = list(state.agents.values())
        self.running = [agent for agent in self.agents if agent.name in running_agents]
        self.idle = [
            agent
            for agent in self.agents
            if agent.name not in running_agents
            and not agent.dropped
            and agent.steps < state.started.options.steps
        ]
        """The agents that can take another step."""
        lag_threshold = _get_lag_threshold(state)
        self.awaited = [
            agent for agent in self.running if now - (agent.call_started_at or now) < lag_threshold
        ]
        """The running agents that are not lagging."""
        self._disputes = [
            finding for finding in state.findings if finding.kind in ("challenge", "correction")
        ]
        self.guest_findings = [finding for finding in state.findings if finding.agent not in state.agents]

    def has_unread_findings(self, agent: AgentState) -> bool:
        return any(self._filter_unread(agent, self.state.findings))

    def has_unread_guest_findings(self, agent: AgentState) -> bool:
        return any(self._filter_unread(agent, self.guest_findings))

    def has_unread_challenge(self, agent: AgentState) -> bool:
        """Return whether an unread challenge or correction targets the agent's findings, or has no `ref`.

        This is stricter than the board: a step that was running when the challenge arrived does not
        answer it.
        """
        own_seqs = {finding.seq for finding in agent.shared}
        return any(
            dispute.ref in own_seqs or dispute.ref is None
            for dispute in self._filter_unread(agent, self._disputes)
        )

    def _filter_unread(self, agent: AgentState, findings: Iterable[Finding]) -> Iterator[Finding]:
        for finding in findings:
            is_unseen = finding.seq > agent.cursor or (agent.blind and finding.agent in self.state.agents)
            if (
                is_unseen
                and finding.agent != agent.name
                and get_deduplication_key(finding) not in agent.seen_keys
            ):
                yield finding


def has_decisive_lead(outcome: Outcome) -> bool:
    vote_counts = [candidate["votes"] for candidate in outcome["candidates"]] + [0, 0]
    return vote_counts[0] - vote_counts[1] >= DECISIVE_VOTE_MARGIN


def get_seconds_until_next_lag(state: RunState, running_agents: Set[str], now: float) -> float:
    """Return the time until the next running agent starts lagging, or infinity if none will."""
    lag_threshold = _get_lag_threshold(state)
    start_times = (state.agents[name].call_started_at for name in running_agents)
    delays = (start_time + lag_threshold - now for start_time in start_times if start_time)
    return min((delay for delay in delays if delay > -_TIMER_TOLERANCE_SECONDS), default=math.inf)


def _get_lag_threshold(state: RunState) -> float:
    """Return the step duration at which an agent is lagging: infinity until a step has completed."""
    slowest_seconds = max(agent.slowest_step_seconds for agent in state.agents.values())
    return max(MIN_LAG_SECONDS, LAG_FACTOR * slowest_seconds) if slowest_seconds else math.inf
