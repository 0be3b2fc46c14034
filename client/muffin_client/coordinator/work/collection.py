"""Collects what a team produced: every standing finding, every distinct draft and every summary."""

from dataclasses import dataclass
from typing import NamedTuple

from muffin_client.coordinator.board_client import BoardClient
from muffin_client.coordinator.work.scheduling import CHECKER_NAME, is_guest
from muffin_client.coordinator.work.window import select_standing_findings
from muffin_client.events import Finding
from muffin_client.runs.state import RunState
from muffin_prompts.parsers.candidates import UNDECIDED


class Draft(NamedTuple):
    text: str
    authors: list[str]


class Dispute(NamedTuple):
    finding: Finding
    challenge: Finding


@dataclass(frozen=True)
class TeamOutput:
    findings: list[Finding]
    """Without repeats, corrected findings and the checker's marks."""
    drafts: list[Draft]
    """The draft with the most authors is first; of equals, the latest."""
    summaries: dict[str, str]
    """The first author of each distinct summary."""
    last_finding_seq: int

    @property
    def disputes(self) -> list[Dispute]:
        """The challenges after which neither the finding nor the challenge was corrected."""
        findings = {finding.seq: finding for finding in self.findings}
        return [
            Dispute(findings[challenge.ref], challenge)
            for challenge in self.findings
            if challenge.kind == "challenge" and challenge.ref in findings
        ]


async def collect_output(state: RunState, board: BoardClient) -> TeamOutput:
    """The team's drafts come from `state`, because the board masks what looks like a credential."""
    all_findings, _ = await board.list_findings()
    submission_order = {
        step.agent: index
        for index, step in enumerate(state.recent_steps)
        if step.fields and step.fields.answer
    }
    agents = sorted(state.agents.values(), key=lambda agent: -submission_order.get(agent.name, -1))
    answers = {agent.name: agent.answer for agent in agents}
    summaries = {
        summary: agent.name for agent in reversed(state.agents.values()) for summary in agent.summaries
    }
    outcome = await board.summarize()
    for guest in outcome["summaries"]:
        if is_guest(state, name := guest["agent"]):
            if name in outcome["drafts_shortened"]:
                whole_summaries = (await board.summarize(draft=name))["summaries"]
                guest = next(summary for summary in whole_summaries if summary["agent"] == name)
            answers[name] = guest["answer"]
            summaries.setdefault(guest["summary"], name)
    drafts: dict[str, Draft] = {}
    for name, text in answers.items():
        if text and text != UNDECIDED:
            drafts.setdefault(text.rstrip("\n"), Draft(text, [])).authors.append(name)
    return TeamOutput(
        findings=[f for f in select_standing_findings(state, all_findings) if f.agent != CHECKER_NAME],
        drafts=sorted(drafts.values(), key=lambda draft: -len(draft.authors)),
        summaries=summaries,
        last_finding_seq=all_findings[-1].seq if all_findings else 0,
    )
