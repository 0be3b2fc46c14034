"""The baselines: a single answer, a majority vote, retries until a check passes, and a debate.

Each uses the direct route's prompt and reply parser, so that the comparison with a team is fair.
If a question has documents, `single` gets all of them, and every other baseline one for each agent.
"""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import anyio

from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.coordinator.direct import generate_direct_answer
from muffin_client.coordinator.model_client import ModelClient
from muffin_client.coordinator.prompting import build_conversation
from muffin_client.errors import BudgetExceededError, ReplyError, unwrap_exception_group
from muffin_client.evaluation.datasets.questions import Question
from muffin_client.evaluation.results import Arm, Step
from muffin_client.evaluation.scoring.programs import check_examples
from muffin_client.evaluation.scoring.voting import count_required_samples, rank_answers
from muffin_client.evaluation.tasks import build_task
from muffin_client.models.base import Message
from muffin_client.runs.call_key import CallKey
from muffin_prompts import render_template
from muffin_prompts.parsers.replies import parse_step_response
from muffin_prompts.parsers.thinking import strip_thinking
from muffin_server.text import truncate_text
from muffin_server.voting.normalization import is_undecided

_MIN_TRUNCATED_REPLY_LENGTH = 200


@dataclass
class Baseline:
    """Runs one baseline method on one question."""

    model_client: ModelClient
    arm: Arm
    question: Question
    steps: list[Step] = field(default_factory=list)
    _failure_reason: str = "the time limit was reached"
    _budget_exhausted: bool = False

    async def generate_answer(self) -> str:
        """Return the vote's leader. As for a team, a token or time limit yields the best answer so far."""
        with anyio.move_on_after(self.model_client.run.options.timeout):
            if self.arm.method == "debate":
                await self._run_debate()
            elif self.arm.method != "retry":
                await self._run_vote()
            elif passing_candidate := await self._retry_until_check_passes():
                return passing_candidate
        self.steps.sort(key=lambda step: (step.step, step.agent))
        latest_answers = {step.agent: step.answer for step in self.steps}
        if ranking := rank_answers(latest_answers.values(), self.question.format):
            return ranking[0][0]
        raise ReplyError(f"The model gave no answer: {self._failure_reason}.")

    async def _run_vote(self) -> None:
        max_samples = self.arm.settings.get("samples", 1)
        if self._is_divided:
            max_samples = len(self.question.documents)
        while not self._budget_exhausted:
            answers = [step.answer for step in self.steps]
            if self.arm.method == "vote" and not self._is_divided:
                batch_size = count_required_samples(answers, max_samples, self.question.format)
            else:
                batch_size = max_samples - len(answers)
            if not batch_size:
                return
            await self._run_concurrently(
                [partial(self._draw_sample, len(answers) + index + 1) for index in range(batch_size)]
            )

    async def _retry_until_check_passes(self) -> str | None:
        assert self.question.code
        while len(self.steps) < self.arm.settings["samples"] and not self._budget_exhausted:
            await self._run_concurrently([partial(self._draw_sample, len(self.steps) + 1)])
            candidate = self.steps[-1].answer if self.steps else None
            if candidate and not await check_examples(self.question.code, candidate):
                return candidate
        return None

    @property
    def _is_divided(self) -> bool:
        return bool(self.question.documents) and self.arm.method != "single"

    def _build_agent_task(self, agent_index: int) -> str:
        return build_task(self.question, [agent_index] if self._is_divided else None)

    async def _draw_sample(self, sample_number: int) -> None:
        key, temperature = CallKey.for_sample(sample_number), self.arm.settings["temperature"]
        answer, task = None, self._build_agent_task(sample_number - 1)
        try:
            response = await generate_direct_answer(
                self.model_client, key, self.question.format, temperature, task
            )
            answer = response.answer
        except ReplyError as error:
            self._failure_reason = str(error)
        self.steps.append(
            Step(agent=f"sample-{sample_number}", step=sample_number, answer=answer, read=False)
        )

    async def _run_debate(self) -> None:
        """In each round, every agent reads its peers' complete replies from the previous round."""
        agents = self._list_debate_agents()
        latest_replies: dict[str, str] = {}
        for round_number in range(1, self.arm.settings["steps"] + 1):
            previous_replies = {agent: latest_replies[agent] for agent in agents if agent in latest_replies}
            await self._run_concurrently(
                [
                    partial(self._run_debate_turn, agent, round_number, previous_replies, latest_replies)
                    for agent in agents
                ]
            )
            if self._budget_exhausted:
                return

    def _list_debate_agents(self) -> list[str]:
        agent_count = len(self.question.documents) or self.arm.settings["agents"]
        return [f"agent-{index + 1}" for index in range(agent_count)]

    async def _run_debate_turn(
        self, agent: str, round_number: int, previous_replies: dict[str, str], latest_replies: dict[str, str]
    ) -> None:
        call_spec = CallSpec(
            CallKey.for_step(agent, round_number),
            self.model_client.run.options.model,
            partial(self._build_debate_prompts, agent, previous_replies),
            self.arm.settings["temperature"],
            agent,
        )
        try:
            latest_replies[agent] = await self.model_client.call_and_parse(
                call_spec, lambda text: self._parse_candidate(text) and strip_thinking(text)
            )
        except ReplyError as error:
            self._failure_reason = str(error)
        candidate = self._parse_candidate(latest_replies.get(agent, ""))
        has_read_peers = agent in previous_replies and len(previous_replies) > 1
        self.steps.append(Step(agent=agent, step=round_number, answer=candidate, read=has_read_peers))

    def _parse_candidate(self, reply: str) -> str | None:
        response = parse_step_response(reply, self.question.format)
        return response.answer if response and response.answer and not is_undecided(response.answer) else None

    def _build_debate_prompts(self, agent: str, previous_replies: dict[str, str]) -> Iterator[list[Message]]:
        """Yield progressively shorter prompts, as fallbacks for when one exceeds the context length."""
        task = self._build_agent_task(self._list_debate_agents().index(agent))
        initial_messages = build_conversation("direct", {"answer_format": self.question.format}, task=task)
        if agent in previous_replies:
            max_length = max(_MIN_TRUNCATED_REPLY_LENGTH, *map(len, previous_replies.values()))
            while max_length >= _MIN_TRUNCATED_REPLY_LENGTH:
                peers = [
                    {"agent": peer, "text": truncate_text(reply, max_length)}
                    for peer, reply in previous_replies.items()
                    if peer != agent
                ]
                debate_prompt = render_template("debate", peers=peers, answer_format=self.question.format)
                yield [
                    *initial_messages,
                    Message(role="assistant", content=truncate_text(previous_replies[agent], max_length)),
                    Message(role="user", content=debate_prompt),
                ]
                max_length //= 2
        yield initial_messages

    async def _run_concurrently(self, calls: list[Callable[[], Awaitable[None]]]) -> None:
        async def run_within_budget(call: Callable[[], Awaitable[None]]) -> None:
            try:
                await call()
            except BudgetExceededError as error:
                self._budget_exhausted, self._failure_reason = True, str(error)

        try:
            async with anyio.create_task_group() as task_group:
                for call in calls:
                    task_group.start_soon(run_within_budget, call)
        except ExceptionGroup as group:
            raise unwrap_exception_group(group) from None
