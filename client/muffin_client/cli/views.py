"""The commands that display boards and runs: `watch`, `ui`, `export` and `transcript`."""

import gc
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from muffin_client.cli.database import open_board_service
from muffin_client.cli.options import Board, Database
from muffin_client.cli.tokens import get_owner_token
from muffin_client.errors import MuffinError
from muffin_client.server_factory import create_run_view_provider, register_web_views
from muffin_server.errors import UnknownBoardError
from muffin_server.text import quote_block

if TYPE_CHECKING:
    from muffin_server.board.service import BoardService


def watch_board(
    board: Board,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep watching after the board's run ends.")
    ] = False,
    db: Database = None,
) -> None:
    """Print a board's findings as they arrive, until its run ends or Ctrl-C."""
    import anyio

    from muffin_client.views import watching
    from muffin_client.views.screen import open_screen
    from muffin_server import limits
    from muffin_server.view_model import BoardViewer

    with open_board_service(db) as boards, open_screen(sys.stdout, limits.MAX_DRAFT_LENGTH) as screen:
        view = anyio.run(
            watching.watch_board, BoardViewer(boards, create_run_view_provider(boards)), board, screen, follow
        )
    assert view["run"]
    if view["run"]["status"] == "done":
        print(f"Answer ({view['basis']}):\n{quote_block(view['answer'] or '')}")
    print(f"Cost: {view['run']['spent']}")
    if view["run"]["status"] != "done":
        raise MuffinError(view["run"]["error"] or f"The run was {view['run']['status']}.")


def serve_web_ui(
    board: Annotated[
        str | None, typer.Argument(help="The board to open initially. Defaults to the repository's.")
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on; 0 selects a free port.")
    ] = 8766,
    open_browser: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the page in a browser.")
    ] = True,
    db: Database = None,
) -> None:
    """Serve a live web view of the boards on localhost."""
    import threading
    import webbrowser
    from urllib.parse import urlencode

    from muffin_client.config.settings import Settings
    from muffin_server.protocol.server import build_server
    from muffin_server.transport import http
    from muffin_server.web.routes import create_ticket

    token = get_owner_token(Settings(db=db))
    with open_board_service(db) as boards, http.create_listener("127.0.0.1", port) as listener:
        board_parameter = _select_initial_board(boards, board)
        server = build_server(boards)
        register_web_views(server)
        page_url = f"{http.get_listener_url(listener)}/#"
        print(page_url + urlencode({**board_parameter, "token": token}), flush=True)
        print(
            "This URL contains your token; do not share it. Press Ctrl-C to stop.",
            file=sys.stderr,
            flush=True,
        )
        if open_browser:
            ticket_url = page_url + urlencode({**board_parameter, "ticket": create_ticket(server, token)})
            # With some browsers, `webbrowser.open` blocks until the browser exits.
            threading.Thread(target=webbrowser.open, args=(ticket_url,), daemon=True).start()
        http.serve_http(server, listener, token)


def _select_initial_board(boards: "BoardService", board: str | None) -> dict[str, str]:
    """Return the URL parameter for `board`, or for the repository's board if this store has it."""
    from muffin_client.setup.checkout import find_repository_board

    if board:
        return {"board": boards.describe_board(board)["board"]}
    if repository_board := find_repository_board():
        with suppress(UnknownBoardError):
            return {"board": boards.describe_board(repository_board)["board"]}
    return {}


def export_board(
    board: Board,
    export_format: Annotated[
        Literal["html", "md", "jsonl", "csv"] | None,
        typer.Option("--format", help="The output format. Defaults to the extension of --output, or md."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "--out", "-o", help="The output file. Defaults to standard output."),
    ] = None,
    db: Database = None,
) -> None:
    """Export a board as HTML, Markdown, JSON Lines or CSV."""
    from muffin_client.views import exports
    from muffin_server.view_model import BoardViewer

    selected_format = export_format or exports.infer_export_format(output)
    with open_board_service(db) as boards:
        viewer = BoardViewer(boards, create_run_view_provider(boards))
        chunks = exports.export_board(viewer, board, selected_format)
        gc.freeze()  # Otherwise each full collection during the export rescans every imported module.
        _write_output(chunks, output)


def print_transcript(
    board: Board,
    agent: Annotated[
        str | None, typer.Option(help="Show only this agent's inputs, replies and actions.")
    ] = None,
    prompts: Annotated[bool, typer.Option(help="Print each call's prompt.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as a line of JSON.")] = False,
    db: Database = None,
) -> None:
    """Print every prompt and model reply of a local run, including private notes."""
    from muffin_client.runs.files import RunFiles
    from muffin_client.runs.ownership import find_run_files, get_recorded_store_location
    from muffin_client.runs.record import read_events
    from muffin_client.views import transcript

    run_files = RunFiles.for_board(board)
    # Boards in different stores may have the same name. Otherwise the store need not be reachable.
    if db or len(RunFiles.list_for_board(board)) > 1:
        with open_board_service(db) as boards:
            store_location = get_recorded_store_location(boards.location)
            run_files = find_run_files(boards.describe_board(board), store_location)
    if not (state := run_files.read_state()):
        raise MuffinError(f"There is no run on board {board!r}. `muffin-mcp show` prints any board.")
    events = transcript.select_events(read_events(run_files.record_path), agent)
    if agent is not None:
        agent_events = list(events)
        if not agent_events:
            raise MuffinError(
                f"--agent must be an agent of this run ({', '.join(state.agents)}); got {agent!r}."
            )
        events = iter(agent_events)
    blocks = (
        transcript.render_json_lines(events) if as_json else transcript.render_transcript(events, prompts)
    )
    _write_output(block + "\n" for block in blocks)


def _write_output(chunks: Iterable[str], path: Path | None = None) -> None:
    """Write to `path` or standard output as UTF-8, without newline translation."""
    from muffin_client.atomic_write import open_atomically

    encoded_chunks = (chunk.encode() for chunk in chunks)
    if not path:
        sys.stdout.buffer.writelines(encoded_chunks)
        sys.stdout.buffer.flush()
        return
    try:
        # A device or a pipe, such as /dev/stdout, cannot be replaced.
        is_special_file = path.exists() and not path.is_file()
        with path.open("wb") if is_special_file else open_atomically(path) as file:
            file.writelines(encoded_chunks)
    except OSError as error:
        raise MuffinError(f"Cannot write --output {str(path)!r}: {error.strerror}.") from error
