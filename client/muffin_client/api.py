"""The public Python API. The `solve` and `resume` commands call these functions."""

import asyncio
import inspect
import math
import os
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from anyio.from_thread import start_blocking_portal

from muffin_client.attachments import join_task
from muffin_client.attachments.files import AttachmentCollector
from muffin_client.config.options import Options
from muffin_client.config.settings import Settings
from muffin_client.coordinator import runner
from muffin_client.coordinator.board_client import BoardClient, BoardRefusedError
from muffin_client.coordinator.boards.selection import add_earlier_work, describe_existing_board, select_board
from muffin_client.coordinator.runner import RunSpec
from muffin_client.errors import MuffinError, UsageError
from muffin_client.events import Listener
from muffin_client.result import Result
from muffin_client.runs.files import RunFiles, generate_board_name
from muffin_client.runs.ownership import find_run_files, is_missing_sqlite_file, is_server_url
from muffin_client.runs.state import RunState
from muffin_client.store_session import BoardUnavailableError, StoreSession
from muffin_server.store.base import run_in_thread


async def solve(
    task: str,
    *,
    attach: Iterable[Path | str] | Path | str = (),
    board: str | None = None,
    server: str | None = None,
    db: str | None = None,
    on_event: Listener | None = None,
    start_time: float | None = None,
    **options: Any,
) -> Result:
    """Run the coordinator on `task`. `options` are the fields of `Options`, which match the flags of `solve`.

    A failed run returns a result with the status `failed`. Invalid arguments raise `UsageError`.
    If `board` has a previous run of the same task, that run is resumed, or its final result is returned.
    `start_time` is the `time.monotonic()` value from which `timeout` counts, by default the current one.
    """
    start_time = start_time or time.monotonic()
    if not isinstance(task, str):
        raise UsageError(f"`task` must be a string; got {type(task).__name__}. Pass files in `attach`.")
    _validate_argument_types(on_event, options)
    settings = Settings(db=db and str(db))
    timeout = _validate_timeout(options.get("timeout") or settings.timeout)
    collector = AttachmentCollector()
    with anyio.move_on_after(start_time + timeout - time.monotonic()) as scope:
        await run_in_thread(partial(collector.add_paths, attach))
    if scope.cancelled_caught:
        message = f"The timeout of {timeout:g} s was reached during startup or while reading attachments."
        return _create_failed_result(board, message, start_time)
    task, board = runner.validate_task_and_board(join_task(task, collector.attachments), board)
    # Validate the options before creating a board, unless a previous run may supply them.
    new_options = None if board and RunFiles.list_for_board(board) else _build_options(settings, options)
    notes, warnings = collector.format_notes(), collector.format_warnings()
    with StoreSession(server, settings, start_time, timeout) as session:
        try:
            async with session.connect() as (client, location):
                if follow_up := options.get("follow_up"):
                    task, omissions = await add_earlier_work(client, task, follow_up, location.store)
                    warnings += omissions
                selection = await select_board(
                    client, board or generate_board_name(task), task, follow_up, location.store
                )
                description = await BoardClient(client, selection.name).open_board(
                    parent=selection.parent or follow_up
                )
        except BoardUnavailableError as error:
            return _create_failed_result(board, str(error), start_time)
        files = find_run_files(description, location.store)
        if previous_run := runner.find_previous_run(files, selection.name, task):
            if previous_run.final_result:
                return previous_run.final_result
            task, run_options = (
                previous_run.started.task,
                _build_resume_options(previous_run, settings, options),
            )
        else:
            run_options = new_options or _build_options(settings, options)
        notes += selection.format_notes()
        spec = RunSpec(description, files, task, run_options, settings, start_time, notes, warnings)
        return await runner.execute_run(spec, location, on_event)


async def resume(
    board: str,
    *,
    server: str | None = None,
    db: str | None = None,
    on_event: Listener | None = None,
    start_time: float | None = None,
    **options: Any,
) -> Result:
    """Resume the stopped run on `board`. `options` override the options that the run started with."""
    start_time = start_time or time.monotonic()
    _validate_argument_types(on_event, options)
    latest_run = RunFiles.for_board(board).read_state()
    if latest_run is None:
        raise MuffinError(f"There is no run on board {board!r}. `muffin-mcp boards` lists the boards.")
    # If several stores have a run on a board of this name, the flags or the settings select the store.
    if not (server or db) and len(RunFiles.list_for_board(board)) == 1:
        if latest_run.final_result:
            return latest_run.final_result
        store = latest_run.started.store
        if is_missing_sqlite_file(store):
            return _create_store_mismatch_result(board, f"its database {store} does not exist")
        server, db = (store, None) if store and is_server_url(store) else (None, store)
    settings = Settings(db=db and str(db))
    timeout = _validate_timeout(options.get("timeout") or latest_run.started.options.timeout)
    with StoreSession(server, settings, start_time, timeout) as session:
        try:
            async with session.connect() as (client, location):
                try:
                    started = latest_run.started
                    if not (started.store_id or latest_run.plan) and started.store == location.store:
                        # Version 1 created a run's board only after its model had loaded.
                        await BoardClient(client, board).open_board(task=started.task)
                    description = await describe_existing_board(client, board)
                except BoardRefusedError as error:
                    return _create_store_mismatch_result(board, f"this store refused to read it ({error})")
        except BoardUnavailableError as error:
            return _create_failed_result(board, str(error), start_time)
        files = find_run_files(description, location.store)
        if not (state := files.read_state()):
            return _create_store_mismatch_result(board, "this store has a different board of that name")
        if state.final_result:
            return state.final_result
        run_options = _build_resume_options(state, settings, options)
        spec = RunSpec(description, files, state.started.task, run_options, settings, start_time)
        return await runner.execute_run(spec, location, on_event)


def solve_sync(task: str, **arguments: Any) -> Result:
    """The blocking form of `solve`."""
    solve_task = partial(solve, task, **arguments)
    if not _is_event_loop_running():
        return anyio.run(solve_task)
    # A notebook already runs an event loop on this thread, so start a second loop on another.
    with start_blocking_portal() as portal:
        return portal.call(solve_task)


def _is_event_loop_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


def _validate_argument_types(on_event: object, options: dict[str, Any]) -> None:
    """Check the arguments that `Options` does not validate before they are used."""
    if on_event is not None and (not callable(on_event) or inspect.iscoroutinefunction(on_event)):
        raise UsageError(f"`on_event` must be a synchronous function; got {on_event!r}.")
    if not isinstance(tools := options.get("tools") or "", str | os.PathLike):
        raise UsageError(f"`tools` must be the path of an mcpServers JSON file; got {type(tools).__name__}.")


def _validate_timeout(timeout: float | None) -> float:
    """Return the timeout in seconds, which is infinite if none is set."""
    return Options.from_values(model="-", timeout=timeout).timeout or math.inf


def _build_options(settings: Settings, flags: dict[str, Any]) -> Options:
    options = settings.build_options(**flags)
    runner.check_prerequisites(options, settings)
    return options


def _build_resume_options(state: RunState, settings: Settings, changes: dict[str, Any]) -> Options:
    started = state.started
    if started.options.check_directory and not changes.get("check"):
        raise UsageError(
            f"The run on board {started.board!r} was started with a check, which is never read from a run "
            "record. Pass --check (in Python, `check`) again."
        )
    if not (changes.get("model") or changes.get("base_url")):
        runner.check_model_url_unchanged(started, settings)
    return started.options.with_changes(**changes)


def _create_failed_result(board: str | None, error: str, start_time: float) -> Result:
    return Result(board=board, status="failed", error=error, seconds=round(time.monotonic() - start_time, 3))


def _create_store_mismatch_result(board: str, cause: str) -> Result:
    return Result(
        board=board,
        status="failed",
        error=f"Cannot resume the run on board {board!r}: {cause}.\n"
        "Pass the --db or --server of the store that the run was started in. A run cannot continue if its "
        "board was deleted, or was moved from another machine.",
    )
