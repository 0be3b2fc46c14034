"""Run the pending questions: arms sequentially, and the questions of an arm concurrently."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from math import ceil

import anyio
from mcp import Client

from muffin_client.config.options import DEFAULT_PRESET, Options
from muffin_client.coordinator.board_client import connect_to_server
from muffin_client.errors import unwrap_exception_group
from muffin_client.evaluation.attempt import attempt_question
from muffin_client.evaluation.datasets.questions import Question
from muffin_client.evaluation.methods import build_arm_options, is_team_method
from muffin_client.evaluation.progress import ProgressReporter
from muffin_client.evaluation.results import Arm, QuestionKey, QuestionResult
from muffin_client.evaluation.scoring.algebra import ExpressionComparator
from muffin_client.evaluation.scoring.grading import grade_answer
from muffin_client.evaluation.store import ResultStore
from muffin_client.models.handle import ModelHandles
from muffin_server.board.service import BoardService
from muffin_server.limits import DECISIVE_VOTE_MARGIN
from muffin_server.protocol.server import build_server

logger = logging.getLogger(__name__)

_QuestionQueue = Iterator[tuple[QuestionKey, Question]]


def _get_worker_count(arm: Arm, max_concurrent_calls: int) -> int:
    """Return just enough workers to saturate the model. More would add queueing time to each run."""
    if arm.method == "vote":
        calls_per_run = DECISIVE_VOTE_MARGIN
    elif arm.method in ("retry", DEFAULT_PRESET):
        calls_per_run = 1  # Most of their calls are sequential.
    else:
        calls_per_run = arm.settings.get("agents") or arm.settings.get("samples", 1)
    return min(max_concurrent_calls, ceil(max_concurrent_calls / calls_per_run) + 1)


@dataclass
class EvaluationRunner:
    store: ResultStore
    options: Options
    models: ModelHandles
    progress: ProgressReporter
    _last_result_time: float = 0

    async def run_arms(self, pending: list[tuple[Arm, Mapping[QuestionKey, Question]]]) -> None:
        try:
            async with ExpressionComparator() as comparator:
                for index, (arm, questions) in enumerate(pending):
                    self.progress.start_arm(arm.name, len(questions), len(pending) - index - 1)
                    await self._run_arm(arm, iter(questions.items()), comparator)
        except ExceptionGroup as group:
            raise unwrap_exception_group(group) from None

    async def _run_arm(self, arm: Arm, queue: _QuestionQueue, comparator: ExpressionComparator) -> None:
        capabilities = self.models[self.options.model].backend.capabilities
        worker_count = _get_worker_count(arm, capabilities.max_concurrency or self.options.concurrency)
        logger.info("Running %s with %d workers", arm.name, worker_count)
        async with AsyncExitStack() as stack:
            mcp_client = None
            if is_team_method(arm):
                database_path = self.store.get_arm_directory(arm).absolute() / "boards.db"
                service = stack.enter_context(BoardService(str(database_path)))
                mcp_client = await stack.enter_async_context(connect_to_server(build_server(service)))
            self._last_result_time = time.monotonic()
            async with anyio.create_task_group() as task_group:
                for _ in range(worker_count):
                    task_group.start_soon(self._run_worker, arm, queue, mcp_client, comparator)

    async def _run_worker(
        self, arm: Arm, queue: _QuestionQueue, mcp_client: Client | None, comparator: ExpressionComparator
    ) -> None:
        options = build_arm_options(arm, self.options)
        for (seed, position), question in queue:
            record_path = self.store.get_record_path(arm, (seed, position))
            attempt = await attempt_question(arm, question, record_path, options, self.models, mcp_client)
            correct_candidates = [
                candidate
                for candidate in sorted(attempt.collect_candidates())
                if await grade_answer(question, candidate, comparator)
            ]
            previous_result_time, self._last_result_time = self._last_result_time, time.monotonic()
            result = QuestionResult(
                **dict(attempt),
                seed=seed,
                position=position,
                question=question,
                right=correct_candidates,
                wall_seconds=self._last_result_time - previous_result_time,
            )
            self.store.append_result(arm, result)
            self.progress.record_result(result)
