"""Implements the run tools. A run continues in the background after the tool call that started it."""

import asyncio
import shlex
import time
from collections.abc import Sequence
from pathlib import Path

import anyio

from muffin_client.chat.replies import build_tool_result, format_progress
from muffin_client.chat.solve_request import SolveRequest, prepare_request
from muffin_client.config.options import Options
from muffin_client.config.settings import Settings
from muffin_client.coordinator import runner
from muffin_client.coordinator.runner import BoardLocation, RunSpec
from muffin_client.errors import MuffinError, UsageError
from muffin_client.events import Started
from muffin_client.models.registry import check_api_keys
from muffin_client.result import Result
from muffin_client.runs.files import RunFiles, create_start_lock, generate_board_name, list_active_runs
from muffin_client.runs.ownership import find_run_files, get_recorded_store_location
from muffin_client.runs.privacy import hide_provider_errors
from muffin_client.runs.state import RunState
from muffin_prompts import render_template
from muffin_server import limits
from muffin_server.board import validation
from muffin_server.board.service import BoardService
from muffin_server.errors import UnknownBoardError
from muffin_server.protocol.server import build_server
from muffin_server.protocol.tool import ToolContext, ToolResult
from muffin_server.schemas import BoardDescription
from muffin_server.text import quote_inline

_DEFAULT_AGENT_COUNT = 3
_POLL_INTERVAL_SECONDS = 0.05
_PROGRESS_INTERVAL_SECONDS = 2
_CANCELLATION_TIMEOUT_SECONDS = 10
# Subtracted from the maximum wait, so that a call returns within it including its own processing time.
_WAIT_MARGIN_SECONDS = 2
_NO_RUN_HINT = "Call summarize to get the board's answer, or solve to start a run."

_MODEL_OPTION_NAMES = {
    "model",
    "base_url",
    "planner_model",
    "judge_model",
    "agent_models",
    "max_tokens",
    "reasoning_effort",
    "extra_body",
}


class RunManager:
    """Each public method implements the tool of the same name and takes that tool's arguments."""

    def __init__(self, boards: BoardService, repository_root: Path | None) -> None:
        self._repository_root = repository_root
        self._boards = boards
        self._location = BoardLocation(build_server(boards), get_recorded_store_location(boards.location))
        # The event loop keeps only weak references to its tasks.
        self._background_tasks: set[asyncio.Task[Result]] = set()

    async def solve(
        self,
        tool_context: ToolContext,
        task: str,
        agents: int | None = None,
        board: str | None = None,
        wait: float = limits.MAX_WAIT_SECONDS,
        follow_up: str | None = None,
        attach: Sequence[str] = (),
    ) -> ToolResult:
        deadline = _compute_deadline(wait)
        # Reload the settings for each run, so that a new model or key takes effect without a restart.
        settings = Settings()
        # Models fill in an optional integer with 0.
        agent_count = validation.validate_range(
            "agents", agents or min(_DEFAULT_AGENT_COUNT, settings.max_agents), 1, settings.max_agents
        )
        request = await prepare_request(
            self._boards, self._location, task, board, follow_up, attach, self._get_attachment_roots(settings)
        )
        async with create_start_lock():
            active_runs = list_active_runs()
            board_name = request.board or await self._find_active_board(active_runs, request.task)
            files = await self._find_run_files(board_name) if board_name else None
            previous_run = (
                runner.find_previous_run(files, board_name, request.task) if files and board_name else None
            )
            board_name = board_name or generate_board_name(request.task)
            if not previous_run and not settings.model:
                return await self._open_self_guided_run(board_name, request, agent_count)
            if not (files and previous_run and (previous_run.final_result or files.is_running())):
                _check_run_limit(active_runs, settings.max_runs)
                options = _build_options(settings, agent_count, request.follow_up, previous_run)
                files = await self._start_run(board_name, request, options, settings, previous_run)
        return await self._wait_for_result(tool_context, files, deadline, request.notes)

    async def get_result(
        self, tool_context: ToolContext, board: str, wait: float = limits.MAX_WAIT_SECONDS
    ) -> ToolResult:
        return await self._wait_for_result(
            tool_context, await self._get_run_files(board), _compute_deadline(wait)
        )

    async def cancel_run(self, tool_context: ToolContext, board: str) -> ToolResult:
        files = await self._get_run_files(board)
        if files.is_running():
            files.request_cancellation()
        deadline = _compute_deadline(_CANCELLATION_TIMEOUT_SECONDS)
        return await self._wait_for_result(tool_context, files, deadline)

    def _get_attachment_roots(self, settings: Settings) -> list[Path]:
        repository_roots = [self._repository_root] if self._repository_root else []
        return repository_roots + settings.get_attachment_directories()

    async def _find_active_board(self, active_runs: list[RunState], task: str) -> str | None:
        """A client that repeats a call after its own timeout joins the run that the first call started."""
        for run in active_runs:
            if run.started.task == task and run.started.store_id == await self._fetch_store_id():
                return run.started.board
        return None

    async def _fetch_store_id(self) -> str:
        return await self._boards.call_async(lambda: self._boards.store_id)

    async def _describe_board(self, board: str) -> BoardDescription:
        return await self._boards.call_async(self._boards.describe_board, board)

    async def _open_board(self, board: str, request: SolveRequest) -> BoardDescription:
        boards = self._boards
        return await boards.call_async(boards.open_board, board, request.task, parent=request.parent)

    async def _find_run_files(self, board: str) -> RunFiles | None:
        try:
            return find_run_files(await self._describe_board(board), self._location.store)
        except UnknownBoardError:
            return None

    async def _get_run_files(self, board: str) -> RunFiles:
        files = find_run_files(await self._describe_board(board), self._location.store)
        if not files.record_path.exists():
            raise UsageError(f"Board {quote_inline(board)} has no run on this server. {_NO_RUN_HINT}")
        return files

    async def _open_self_guided_run(self, board: str, request: SolveRequest, agent_count: int) -> ToolResult:
        board = (await self._open_board(board, request))["board"]
        procedure = render_template("self_guided", board=board, agents=agent_count, opened=True)
        notes = [*request.notes, *request.warnings]
        if request.has_added_content:
            notes.append("The task that open_board returns contains the attached files and any earlier work.")
        procedure = "\n\n".join([procedure, *notes])
        data = Result(board=board, status="self_guided").model_dump() | {"procedure": procedure}
        return ToolResult(f"Status: self_guided.\n{procedure}", data)

    async def _start_run(
        self,
        board: str,
        request: SolveRequest,
        options: Options,
        settings: Settings,
        previous_run: RunState | None,
    ) -> RunFiles:
        # Check the keys first, so that a rejected call does not leave an empty board.
        try:
            check_api_keys(options, settings)
        except UsageError as error:
            raise UsageError(f"{error} `muffin-mcp install CLIENT --model MODEL` saves a key.") from None
        if previous_run:
            task, description = previous_run.started.task, await self._describe_board(board)
        else:
            task, description = request.task, await self._open_board(board, request)
        files = find_run_files(description, self._location.store)
        spec = RunSpec(
            description, files, task, options, settings, notes=request.notes, warnings=request.warnings
        )
        background_task = runner.start_background_run(spec, self._location)
        self._background_tasks.add(background_task)
        background_task.add_done_callback(self._background_tasks.discard)
        return files

    async def _wait_for_result(
        self, tool_context: ToolContext, files: RunFiles, deadline: float, notes: Sequence[str] = ()
    ) -> ToolResult:
        """Poll until the run ends or `deadline` passes, sending progress notifications meanwhile."""
        next_progress_at = 0.0
        while files.is_running() and (now := time.monotonic()) < deadline:
            if tool_context.context and now >= next_progress_at and (result := files.read_result()):
                await tool_context.context.report_progress(result.seconds, message=format_progress(result))
                next_progress_at = now + _PROGRESS_INTERVAL_SECONDS
            await anyio.sleep(_POLL_INTERVAL_SECONDS)
        if not (result := files.read_result()):
            raise UsageError(f"The run's record has been deleted. {_NO_RUN_HINT}")
        is_owner = tool_context.permissions.owner
        return build_tool_result(result if is_owner else hide_provider_errors(result), notes)


def _check_run_limit(active_runs: list[RunState], max_runs: int) -> None:
    if len(active_runs) >= max_runs:
        board_names = ", ".join(quote_inline(run.started.board) for run in active_runs)
        raise MuffinError(
            f"{len(active_runs)} runs are in progress and `max_runs` is {max_runs}: {board_names}. "
            "Wait for one to finish, or call cancel_run."
        )


def _compute_deadline(wait: float) -> float:
    if wait < 0:
        raise UsageError(f"`wait` must be at least 0 seconds; got {wait}.")
    return time.monotonic() + min(wait, limits.MAX_WAIT_SECONDS - _WAIT_MARGIN_SECONDS)


def _build_options(
    settings: Settings, agent_count: int, follow_up: str | None, previous_run: RunState | None
) -> Options:
    budget = settings.budget or settings.chat_budget
    if not previous_run:
        recruit_count = min(Options.model_fields["recruits"].default, settings.max_agents - agent_count)
        return settings.build_options(
            agents=agent_count, recruits=recruit_count, budget=budget, follow_up=follow_up
        )
    _check_resume_allowed(previous_run.started, settings)
    # A resumed run keeps its method but uses the current models, because it also uses the current keys.
    model_options = settings.build_options().model_dump(include=_MODEL_OPTION_NAMES) if settings.model else {}
    return previous_run.started.options.model_copy(update={**model_options, "budget": budget, "check": None})


def _check_resume_allowed(started: Started, settings: Settings) -> None:
    subject = f"The run on board {quote_inline(started.board)}"
    hint = f"To resume it, run: muffin-mcp resume {shlex.quote(started.board)}"
    if started.options.check_directory:
        raise UsageError(f"{subject} has a check, which no tool can run. {hint} --check COMMAND")
    if not settings.model and started.options.model == "local":
        raise UsageError(
            f"{subject} uses the model `local`, which the `solve` tool loads only if the `model` setting "
            f"names it. {hint}"
        )
