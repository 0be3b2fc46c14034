"""The commands that read and modify boards: `boards`, `show`, `search`, `claims`, `post` and `redact`."""

import getpass
import json
import sys
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from muffin_client.cli.database import open_board_service
from muffin_client.cli.options import AsJson, Board, Database
from muffin_client.errors import MuffinError, UsageError
from muffin_server.text import normalize_text, quote_block, quote_inline

if TYPE_CHECKING:
    from muffin_server.schemas import BoardListItem, Entry, Finding, Step, Verdict


def list_boards(
    limit: Annotated[int, typer.Option(min=1, help="The maximum number of boards to list.")] = 100,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    """List the boards, most recently active first."""
    from muffin_server import limits
    from muffin_server.protocol import formatting

    items: list[BoardListItem] = []
    has_more = True
    with open_board_service(db) as boards:
        while has_more and len(items) < limit:
            page = boards.list_boards(min(limit - len(items), limits.MAX_K), len(items))
            items += page["boards"]
            has_more = page["more"]
    if as_json:
        print(json.dumps({"boards": items, "more": has_more}))
    else:
        print(formatting.format_board_list({"boards": items, "more": False}))
    if has_more:
        print(f"There are more than {limit} boards. Increase --limit to list them.", file=sys.stderr)


def _report_repository_board(board: str) -> None:
    """Report on standard error if `board` is `main`, which for a repository's agents means another board."""
    if normalize_text(board) != "main":
        return
    from muffin_client.setup.checkout import find_repository_board

    if normalize_text(repository_board := find_repository_board() or "main") != "main":
        print(
            f'This repository\'s agents use the board {quote_inline(repository_board)}, not "main".',
            file=sys.stderr,
        )


def show_board(
    board: Board,
    after: Annotated[int, typer.Option(min=0, help="Show only entries after this sequence number.")] = 0,
    query: Annotated[
        str | None, typer.Option(help="Show only findings that contain all of these words.")
    ] = None,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    """Print a board's task, findings, steps and current answer."""
    from muffin_server.protocol import formatting

    _report_repository_board(board)
    with open_board_service(db) as boards:
        metadata, outcome = boards.describe_board(board), boards.summarize(board)
        entries = boards.iterate_entries(board, after, query)
        if as_json:
            fields = {name: value for name, value in metadata.items() if name != "your_name"}
            print(json.dumps({**fields, "entries": list(entries), "outcome": outcome}))
            return
        print(formatting.format_board_metadata(metadata))
        for entry in entries:
            print(f"\n{entry['at'][:19]}Z {_format_entry(entry)}")
    if outcome["answer"]:
        print(f"\nAnswer ({outcome['basis']}):\n{quote_block(outcome['answer'])}")


def _format_entry(entry: "Entry") -> str:
    from muffin_server.protocol import formatting

    if entry["kind"] not in ("step", "verdict"):
        return formatting.format_finding(cast("Finding", entry))
    entry = cast("Step | Verdict", entry)
    if entry["kind"] == "step":
        candidate = f", candidate {quote_inline(entry['answer'])}" if entry["answer"] else ""
        header = f"step {entry['step']} by {quote_inline(entry['agent'])}{candidate}"
        text = entry["summary"]
    else:
        author = f" by {quote_inline(entry['agent'])}" if entry["agent"] else ""
        header, text = f"verdict{author}", entry["answer"]
    reason = f"\nReason:\n{quote_block(entry['reason'])}" if entry["reason"] else ""
    return f"#{entry['seq']} {header}\n{quote_block(text)}{reason}"


def search_board(
    board: Board,
    query: Annotated[str, typer.Argument(help="A question, words, an identifier or a path.")],
    k: Annotated[int, typer.Option("-k", "--limit", help="The maximum number of findings to print.")] = 10,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    """Print the findings that best match a query."""
    from muffin_server.board.search import search_findings
    from muffin_server.protocol import search_tool

    _report_repository_board(board)
    with open_board_service(db) as boards:
        result = search_findings(boards, board, query, k)
    print(
        json.dumps(search_tool.add_search_guidance(result))
        if as_json
        else search_tool.format_search_result(result)
    )


def list_claims(board: Board, db: Database = None, as_json: AsJson = False) -> None:
    """List a board's subtasks and the agents that hold them."""
    from muffin_server import limits
    from muffin_server.protocol import formatting

    _report_repository_board(board)
    with open_board_service(db) as boards:
        subtasks = boards.claims.list_subtasks(board, limits.MAX_STEP)
    if as_json:
        print(json.dumps({"subtasks": subtasks}))
    else:
        print("\n".join(map(formatting.format_subtask, subtasks)) or "No subtasks.")


def post_finding(
    board: Board,
    finding: Annotated[str, typer.Argument(help="The text, or - to read it from standard input.")],
    agent: Annotated[str | None, typer.Option(help="The author. Defaults to your user name.")] = None,
    kind: Annotated[
        Literal["finding", "challenge", "warning", "correction", "resolution"],
        typer.Option(help="The kind of finding."),
    ] = "finding",
    ref: Annotated[
        int | None, typer.Option(help="The sequence number of the finding that this one refers to.")
    ] = None,
    paths: Annotated[
        list[str] | None,
        typer.Option("--path", help="A file or directory that the finding is about. May be repeated."),
    ] = None,
    pin: Annotated[
        bool, typer.Option("--pin", help="Show the finding at the start of every session.")
    ] = False,
    request_id: Annotated[
        str | None, typer.Option(help="An idempotency key: a retry with the same ID is stored once.")
    ] = None,
    create: Annotated[bool, typer.Option("--create", help="Create the board if it does not exist.")] = False,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    """Post a finding on a board and print its sequence number."""
    if finding == "-":
        finding = _read_finding_from_stdin()
    _report_repository_board(board)
    with open_board_service(db) as boards:
        if create:
            boards.open_board(board)
        result = boards.append_finding(
            board, agent or _get_user_name(), finding, kind, ref, None, request_id, paths, pin
        )
    print(json.dumps(result) if as_json else result["seq"])
    if result["masked"]:
        print(f"Credentials that were masked before storing: {result['masked']}.", file=sys.stderr)


def _read_finding_from_stdin() -> str:
    from muffin_server.limits import MAX_FINDING_LENGTH

    # A character takes up to 4 bytes. The margin is for a byte order mark and final line breaks.
    max_bytes = 4 * MAX_FINDING_LENGTH + 1024
    content = sys.stdin.buffer.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise MuffinError(
            f"`finding` must be at most {MAX_FINDING_LENGTH:,} characters; "
            f"got more than {max_bytes:,} bytes on standard input."
        )
    try:
        return content.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeError as error:
        raise UsageError(f"Standard input is not UTF-8 text: {error}.") from error


def _get_user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # In a container, the user ID may have no passwd entry.
        return "human"


def redact_entry(
    board: Board,
    seq: Annotated[int, typer.Argument(help="The entry's sequence number.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not prompt for confirmation.")] = False,
    db: Database = None,
) -> None:
    """Remove an entry's text from the database and the run records, and leave a marker."""
    from muffin_client.runs.redaction import redact_run_records

    with open_board_service(db) as boards:
        description = f"#{seq} on {quote_inline(board)}"
        if not yes and sys.stdin.isatty():
            typer.confirm(f"Permanently remove the text of {description}?", abort=True, err=True)
        redaction = boards.redact_entry(board, seq)
        records = redact_run_records(boards, redaction)
    messages = [
        f"Redacted {description}.",
        *(
            f"Redacted its copy, #{parent_seq} on the parent board."
            for parent_seq in redaction["parent_seqs"]
        ),
        *(f"Removed it from the task of {quote_inline(name)}." for name in redaction["descendants"]),
        *(f"Removed it from the run record of {quote_inline(name)}." for name in records.changed_boards),
        *(
            f"Cancelled the run on {quote_inline(name)}. `muffin-mcp resume` continues it."
            for name in records.cancelled_boards
        ),
    ]
    print("\n".join(messages), file=sys.stderr)
    if redaction["erase_error"]:
        raise MuffinError(
            f"The database's files may still contain the text. {redaction['erase_error']} "
            "Run this command again to retry."
        )
