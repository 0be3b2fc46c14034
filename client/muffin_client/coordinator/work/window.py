"""Selects the findings that an agent or the summarizer is shown. Every function is pure."""

from muffin_client.coordinator.prompting import take_last
from muffin_client.coordinator.work.division import is_divided
from muffin_client.coordinator.work.scheduling import CHECKER_NAME
from muffin_client.events import Finding
from muffin_client.runs.agent_state import AgentState, get_deduplication_key
from muffin_client.runs.state import RunState
from muffin_prompts.formats import DRAFT_FORMATS


def select_standing_findings(state: RunState, findings: list[Finding]) -> list[Finding]:
    """Discard corrected findings with the challenges to them, and repeats that nothing refers to."""
    # A short answer may count or add equal facts from different files.
    keeps_equal_facts = is_divided(state) and state.answer_format not in DRAFT_FORMATS
    corrected_seqs = {finding.seq for finding in findings if finding.corrected}
    referenced_seqs = {finding.ref for finding in findings}
    seen_keys, standing = set(), []
    for finding in findings:
        key = get_deduplication_key(finding), keeps_equal_facts and finding.step == 1 and finding.agent
        is_obsolete = finding.corrected or (finding.kind == "challenge" and finding.ref in corrected_seqs)
        if not is_obsolete and (key not in seen_keys or finding.seq in referenced_seqs):
            seen_keys.add(key)
            standing.append(finding)
    return standing


def select_window(state: RunState, agent: AgentState, findings: list[Finding]) -> list[Finding]:
    """Return the findings of the latest `Options.window` peer steps, since a step may post many.

    If the attachments are divided, the facts from first steps are always included. So are responses
    to the agent's own findings.
    """
    window_size = state.started.options.window
    findings = [
        finding
        for finding in select_standing_findings(state, findings)
        if finding.agent != agent.name
        and (finding.agent != CHECKER_NAME or finding.ref is None or finding.ref in agent.posted_seqs)
    ]

    def get_group(finding: Finding) -> tuple[str, int]:
        return finding.agent, finding.step if finding.agent in state.agents else finding.seq

    groups = list(dict.fromkeys(map(get_group, reversed(findings))))[::-1]
    shown_groups = set(take_last(groups, window_size))
    if is_divided(state):
        shown_groups.update((name, 1) for name in state.agents)
    return [
        finding
        for finding in findings
        if get_group(finding) in shown_groups or (window_size and finding.ref in agent.posted_seqs)
    ]
