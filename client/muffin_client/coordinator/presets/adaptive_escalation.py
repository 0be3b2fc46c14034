"""The adaptive policy for short answers: two independent samples, and more evidence only if they differ."""

import re

from muffin_client.coordinator.presets.base import SchedulingDecision
from muffin_client.coordinator.presets.roles import FIRST_SAMPLERS, PROGRAMMER, REASONER, build_arbiter_role
from muffin_client.coordinator.presets.team_snapshot import TeamSnapshot, has_decisive_lead
from muffin_client.runs.agent_state import AgentState
from muffin_client.runs.call_key import CallKey
from muffin_client.runs.state import RunState
from muffin_prompts.parsers.plans import Role
from muffin_prompts.parsers.thinking import strip_thinking
from muffin_server.schemas import Outcome


def schedule_escalation(team: TeamSnapshot, outcome: Outcome) -> SchedulingDecision:
    """Add one agent at a time until the vote is decided. The last one is an arbiter, who reads the board."""
    if team.running:
        return SchedulingDecision()
    awaits_second_sample = team.state.started.options.agents > len(team.agents) == 1
    if all(agent.dropped for agent in team.agents) and not awaits_second_sample:
        return SchedulingDecision(stop_reason="every agent was dropped")
    if arbiter := next((agent for agent in team.agents if agent.role.method == "step"), None):
        if arbiter in team.idle and team.has_unread_guest_findings(arbiter):
            return SchedulingDecision([arbiter.name])
        if has_decisive_lead(outcome):
            return SchedulingDecision(stop_reason="the answers converged")
        return SchedulingDecision(stop_reason="the agents did not converge", review=True)
    if team.guest_findings:  # Only an arbiter reads the board, so a guest's hint requires one.
        return SchedulingDecision(recruit=build_arbiter_role(outcome))
    if has_decisive_lead(outcome):
        return SchedulingDecision(stop_reason="the answers converged")
    if evidence := find_deciding_evidence(team.state, outcome):
        return SchedulingDecision(stop_reason=f"{evidence} confirmed an answer")
    if role := _select_next_role(team, outcome):
        return SchedulingDecision(recruit=role)
    return SchedulingDecision(stop_reason="the agents did not converge", review=True)


def find_deciding_evidence(state: RunState, outcome: Outcome) -> str | None:
    """Describe the evidence that decides a lead of one vote, or return None if the vote needs a review.

    Two votes suffice if one of them comes from a different method than the first samples, because
    different methods rarely make the same mistake.
    """
    if outcome["basis"] != "unreviewed" or not outcome["candidates"]:
        return None
    leader, *rivals = outcome["candidates"]
    is_contested = any(rival["votes"] >= leader["votes"] or rival["guests"] for rival in rivals)
    has_arbiter = any(agent.role.method == "step" for agent in state.agents.values())
    if is_contested or has_arbiter:
        return None
    if leader["votes"] < 2:
        return _describe_confidence(state) if len(state.agents) == 1 else None
    supporters = (state.agents[name] for name in leader["agents"] if name in state.agents)
    return next(filter(None, (_describe_evidence(state, agent) for agent in supporters)), None)


def _describe_confidence(state: RunState) -> str | None:
    """Return None unless the only agent's reply is a sample that reaches `Options.min_logprob`."""
    min_logprob = state.started.options.min_logprob
    key = CallKey.for_step(next(iter(state.agents)), 1)
    reply = state.replies.get(str(key))
    if min_logprob is None or not (reply and reply.logprobs) or state.has_reply_under(key.with_repair()):
        return None
    total = reply.logprobs.count * reply.logprobs.mean
    return f"a log-probability of {total:.1f}" if total >= min_logprob else None


def _describe_evidence(state: RunState, agent: AgentState) -> str | None:
    """Return None for an agent whose reply was in effect one more plain sample."""
    if agent.tool_results:
        return "a program"
    if agent.role.method != "reasoning":
        return None
    options = state.started.options
    if options.get_summarizer_model() != options.model:
        return "the summarizer's model"
    reply = state.replies[str(CallKey.for_step(agent.name, 1))]
    used_thinking = reply.thinking or strip_thinking(reply.text) != reply.text.strip()
    return "a sample with thinking" if used_thinking else None


def _select_next_role(team: TeamSnapshot, outcome: Outcome) -> Role | None:
    options = team.state.started.options
    free_slots = options.agents + options.recruits - len(team.agents)
    if options.agents == 1 or free_slots < 1:
        return None
    if len(team.agents) < len(FIRST_SAMPLERS):
        return FIRST_SAMPLERS[len(team.agents)]
    if free_slots == 1:
        return build_arbiter_role(outcome)
    has_programmer = any(agent.role.method == "program" for agent in team.agents)
    return PROGRAMMER if not has_programmer and _is_computable(team.state) else REASONER


def _is_computable(state: RunState) -> bool:
    """Return whether a program may produce the answer: a number, or a date."""
    if not state.started.options.programs or state.answer_format == "expression":
        return False
    return state.answer_format == "number" or bool(re.search(r"\d[/.-]\d+[/.-]\d", state.started.task))
