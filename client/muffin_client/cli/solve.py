"""The commands that run the coordinator: `solve` and `resume`."""

import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from muffin_client.cli import options as flags
from muffin_client.cli.options import AsJson, Database, Quiet
from muffin_client.errors import UsageError
from muffin_prompts.formats import AnswerFormat

if TYPE_CHECKING:
    from muffin_client.result import Result

Server = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Use a remote board server, authenticating with MUFFIN_TOKEN."),
]

Check = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND",
        help="Run this shell command for each candidate, which it gets on standard input, in a temporary "
        "copy of the working directory. Exit status 0 passes.",
    ),
]
CheckTimeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="The timeout of one check.", show_default="120")
]


def solve_task(
    task: Annotated[str | None, typer.Argument(help="The task, or - to read it from standard input.")] = None,
    file: Annotated[Path | None, typer.Option(help="Read the task from this file.")] = None,
    attach: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="Attach a UTF-8, PDF or DOCX file, or a directory. May be repeated."
        ),
    ] = None,
    isolate_attachments: Annotated[
        bool,
        typer.Option(
            "--isolate-attachments",
            help="Assign each attachment to one agent. Its peers read only that agent's findings.",
        ),
    ] = False,
    follow_up: Annotated[
        str | None,
        typer.Option(metavar="BOARD", help="Continue from this board's task, files, answer and findings."),
    ] = None,
    check: Check = None,
    check_timeout: CheckTimeout = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    preset: Annotated[
        Literal["adaptive", "paper"] | None,
        typer.Option(help="The coordination strategy.", show_default="adaptive"),
    ] = None,
    route: Annotated[
        Literal["auto", "direct", "team"] | None,
        typer.Option(help="Whether to answer directly or with a team.", show_default="auto"),
    ] = None,
    answer_format: Annotated[
        AnswerFormat | None,
        typer.Option("--format", help="The answer format. By default, the planner selects it."),
    ] = None,
    agents: Annotated[
        int | None, typer.Option(help="The initial number of agents.", show_default="3")
    ] = None,
    recruits: Annotated[
        int | None,
        typer.Option(
            help="The maximum number of agents that `adaptive` adds when the team disagrees.",
            show_default="2",
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="The steps per agent; `adaptive` may stop earlier.", show_default="5")
    ] = None,
    window: Annotated[
        int | None, typer.Option(help="The maximum number of peer findings in a prompt.", show_default="10")
    ] = None,
    no_programs: flags.NoPrograms = False,
    min_logprob: flags.MinLogprob = None,
    planner_model: flags.PlannerModel = None,
    judge_model: flags.JudgeModel = None,
    agent_models: flags.AgentModels = None,
    temperature: flags.Temperature = None,
    max_tokens: flags.MaxTokens = None,
    reasoning_effort: flags.ReasoningEffort = None,
    extra_body: flags.ExtraBody = None,
    concurrency: flags.Concurrency = None,
    call_timeout: flags.CallTimeout = None,
    budget: flags.Budget = None,
    timeout: flags.Timeout = None,
    tools: Annotated[
        Path | None, typer.Option(help="An mcpServers JSON file of tools for the agents.")
    ] = None,
    tool_calls: Annotated[
        int | None, typer.Option(help="The maximum number of tool calls per step.", show_default="8")
    ] = None,
    tool_timeout: Annotated[
        float | None, typer.Option(help="The timeout of a tool call, in seconds.", show_default="60")
    ] = None,
    tool_output_limit: Annotated[
        int | None,
        typer.Option(metavar="CHARACTERS", help="The limit on a tool call's output.", show_default="50000"),
    ] = None,
    board: Annotated[str | None, typer.Option(help="The board to use. Defaults to a new board.")] = None,
    server: Server = None,
    db: Database = None,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Run a team of agents on a task and print the answer."""
    start_time = time.monotonic()
    if (task is None) == (file is None):
        raise UsageError(
            "Give the task either as an argument (- for standard input) or with --file; "
            f"got {'neither' if task is None else 'both'}."
        )

    from muffin_client import api
    from muffin_client.attachments import decoding, files

    if task == "-":
        task = decoding.read_text_stream(sys.stdin.buffer, "Standard input")
    elif file:
        task, warning = files.read_file_text(file, str(file))
        if warning:
            print(warning, file=sys.stderr)
    start_run = partial(
        api.solve,
        task or "",
        attach=attach or (),
        start_time=start_time,
        board=board,
        server=server,
        db=db,
        model=model,
        base_url=base_url,
        preset=preset,
        route=route,
        format=answer_format,
        agents=agents,
        recruits=recruits,
        steps=steps,
        window=window,
        planner_model=planner_model,
        judge_model=judge_model,
        agent_models=agent_models or None,
        temperature=temperature,
        max_tokens=max_tokens,
        extra_body=flags.read_extra_body(extra_body),
        concurrency=concurrency,
        call_timeout=call_timeout,
        budget=budget,
        timeout=timeout,
        tools=tools,
        tool_calls=tool_calls,
        tool_timeout=tool_timeout,
        tool_output_limit=tool_output_limit,
        reasoning_effort=reasoning_effort,
        no_programs=no_programs,
        min_logprob=min_logprob,
        isolate_attachments=isolate_attachments or None,
        follow_up=follow_up,
        check=check,
        check_timeout=check_timeout,
    )
    _run_and_print_result(start_run, as_json, quiet)


def resume_run(
    board: Annotated[str, typer.Argument(help="The board of the run to resume.")],
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    max_tokens: flags.MaxTokens = None,
    reasoning_effort: flags.ReasoningEffort = None,
    budget: flags.Budget = None,
    timeout: flags.Timeout = None,
    check: Check = None,
    check_timeout: CheckTimeout = None,
    server: Server = None,
    db: Database = None,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Resume a stopped run, reusing its recorded model replies."""
    start_time = time.monotonic()

    from muffin_client import api

    overrides: dict[str, Any] = {
        "model": model,
        "base_url": base_url,
        "max_tokens": max_tokens,
        "budget": budget,
        "timeout": timeout,
        "reasoning_effort": reasoning_effort,
        "check": check,
        "check_timeout": check_timeout,
    }
    _run_and_print_result(
        partial(api.resume, board, server=server, db=db, start_time=start_time, **overrides), as_json, quiet
    )


def _run_and_print_result(start_run: "Callable[..., Awaitable[Result]]", as_json: bool, quiet: bool) -> None:
    """Execute a run with a progress display, print its result, and exit with the matching status."""
    import anyio

    from muffin_client.cli.result_output import print_result
    from muffin_client.events import Event, Started
    from muffin_client.runs.files import RunFiles
    from muffin_client.views.progress import ProgressView
    from muffin_client.views.screen import open_screen

    started: Started | None = None
    screen = open_screen(sys.stderr)
    progress = ProgressView(screen)

    def handle_event(event: Event) -> None:
        nonlocal started
        if isinstance(event, Started):
            started = event
        if not quiet:
            progress.handle_event(event)

    try:
        result = anyio.run(partial(start_run, on_event=handle_event))
    except KeyboardInterrupt:
        progress.mark_interrupted()
        recorded_result = started and RunFiles.for_board(started.board, started.store_id).read_result()
        if not recorded_result:
            raise
        result = recorded_result
    finally:
        screen.close()
    if result.answer is not None and not (as_json or quiet):
        screen.print_answer_label()
    raise typer.Exit(print_result(result, as_json, quiet))
