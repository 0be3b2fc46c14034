"""The `muffin-mcp` command. Imports are deferred so that each command loads only what it uses."""

import atexit
import gc
import io
import json
import sys
from typing import TYPE_CHECKING, NoReturn

from muffin_client.errors import MuffinError, UsageError

if TYPE_CHECKING:
    import typer

_GC_THRESHOLD = 50_000


def build_app() -> "typer.Typer":
    """Return the application, with its commands in the order that --help lists them."""
    import typer

    from muffin_client.cli import boards, delete, evaluate, move, serve, setup, solve, tokens, verbose, views

    app = typer.Typer(
        cls=verbose.GlobalOptionsGroup,
        callback=verbose.declare_global_options,
        help="A shared board of short findings for AI agents, and a team that works on it.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.command("solve")(solve.solve_task)
    app.command("resume")(solve.resume_run)
    app.command("serve")(serve.run_server)
    app.command("install")(setup.install_in_client)
    app.command("init")(setup.initialize_repository)
    app.command("doctor")(setup.diagnose_setup)
    app.command("hook")(setup.run_hook)
    app.command("token")(tokens.manage_tokens)
    app.command("boards")(boards.list_boards)
    app.command("show")(boards.show_board)
    app.command("search")(boards.search_board)
    app.command("claims")(boards.list_claims)
    app.command("post")(boards.post_finding)
    app.command("redact")(boards.redact_entry)
    app.command("watch")(views.watch_board)
    app.command("ui")(views.serve_web_ui)
    app.command("export")(views.export_board)
    app.command("transcript")(views.print_transcript)
    app.command("delete")(delete.delete_board)
    app.command("move")(move.move_boards)
    app.command("eval")(evaluate.evaluate)
    return app


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and {"--help", "--verbose"}.isdisjoint(arguments):
        # The hook runs after every batch of an agent's tool calls, so it skips importing Typer.
        # The process is too short-lived to gain from garbage collection, which slows the imports.
        gc.disable()
        from muffin_client.setup import hook

        hook.main(arguments[1:])
    else:
        # The SDKs create many long-lived objects. Scanning them during the imports and again
        # at exit would be a fifth of the start-up time of `solve`.
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)
        _run_app(arguments)


def _run_app(arguments: list[str]) -> NoReturn:
    import typer

    from muffin_server.errors import BoardError

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # On Windows, a pipe defaults to the ANSI code page.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app = build_app()
    try:
        sys.exit(app(prog_name="muffin-mcp", standalone_mode=False))
    except typer.TyperException as error:
        _exit_with_error(error.format_message(), error.exit_code, arguments)
    except (MuffinError, BoardError, OSError) as error:
        _exit_with_error(str(error), 2 if isinstance(error, UsageError) else 1, arguments)
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)


def _exit_with_error(message: str, exit_status: int, arguments: list[str]) -> NoReturn:
    """Print `message` to standard error and, with --json, an error object to standard output."""
    from muffin_server.text import escape_control_characters

    print(escape_control_characters(message), file=sys.stderr)
    if "--json" in arguments:
        error_object: dict[str, object] = {"error": message}
        command_name = next(argument for argument in arguments if argument != "--verbose")
        if command_name in ("solve", "resume"):
            from muffin_client.result import Result

            error_object = Result(board=None, status="failed", error=message).model_dump()
        print(json.dumps(error_object))
    sys.exit(exit_status)
