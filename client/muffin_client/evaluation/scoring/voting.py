"""Majority voting for the baselines, using the board's answer normalization."""

from collections import Counter
from collections.abc import Iterable

from muffin_prompts.formats import AnswerFormat
from muffin_server.limits import DECISIVE_VOTE_MARGIN
from muffin_server.voting.normalization import group_answers


def rank_answers(answers: Iterable[str | None], answer_format: AnswerFormat) -> list[tuple[str, int]]:
    """Return (first spelling, vote count) pairs by descending count. Ties keep the order of appearance."""
    given_answers = [answer for answer in answers if answer]
    first_spellings: dict[str, str] = {}
    votes = Counter(
        map(first_spellings.setdefault, group_answers(given_answers, answer_format), given_answers)
    )
    return votes.most_common()


def count_required_samples(answers: list[str | None], max_samples: int, answer_format: AnswerFormat) -> int:
    """Return the fewest additional samples that could decide the vote, so they can be drawn concurrently."""
    leader_votes, runner_up_votes, *_ = [votes for _, votes in rank_answers(answers, answer_format)] + [0, 0]
    lead, remaining = leader_votes - runner_up_votes, max_samples - len(answers)
    if lead >= DECISIVE_VOTE_MARGIN or lead > remaining:
        return 0
    return min(DECISIVE_VOTE_MARGIN - lead, remaining)
