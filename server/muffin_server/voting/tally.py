"""Vote counting: determine the leading candidate and its basis from each agent's current answer."""

from collections.abc import Iterable
from typing import NamedTuple

from muffin_server.limits import DECISIVE_VOTE_MARGIN
from muffin_server.schemas import Basis, Candidate
from muffin_server.voting.normalization import group_answers


class Ballot(NamedTuple):
    agent: str
    answer: str | None
    guest: bool = False


class Tally(NamedTuple):
    answer: str | None
    basis: Basis
    candidates: list[Candidate]
    abstained: list[str]


def tally_votes(ballots: Iterable[Ballot], answer_format: str) -> Tally:
    """Count `ballots`, one per agent, ordered earliest first. A ballot without an answer abstains."""
    candidates_by_key: dict[str, Candidate] = {}
    abstained = []
    ballots = list(ballots)
    keys = iter(group_answers((answer for _, answer, _ in ballots if answer is not None), answer_format))
    for agent, answer, guest in ballots:
        if answer is None:
            if not guest:
                abstained.append(agent)
            continue
        new_candidate = Candidate(answer=answer, votes=0, agents=[], guests=[])
        key = next(keys)
        if not guest and key in candidates_by_key and not candidates_by_key[key]["votes"]:
            # A guest's ballot determines neither a candidate's spelling nor its tie-break order.
            new_candidate["guests"] = candidates_by_key.pop(key)["guests"]
        candidate = candidates_by_key.setdefault(key, new_candidate)
        candidate["guests" if guest else "agents"].append(agent)
        candidate["votes"] += not guest
    candidates = sorted(candidates_by_key.values(), key=lambda candidate: -candidate["votes"])
    if not candidates:
        return Tally(None, "none", [], abstained)
    leader, *runners_up = candidates
    margin = leader["votes"] - (runners_up[0]["votes"] if runners_up else 0)
    basis: Basis = "majority" if runners_up or abstained else "unanimous"
    if (
        margin < DECISIVE_VOTE_MARGIN
        or answer_format == "open"
        or any(candidate["guests"] for candidate in runners_up)
    ):
        basis = "unreviewed"
    return Tally(leader["answer"], basis, candidates, abstained)
