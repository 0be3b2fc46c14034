"""Removes the text of a redacted board entry from run records."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from muffin_client.errors import MuffinError
from muffin_client.runs.ownership import find_run_files, get_recorded_store_location
from muffin_client.runs.record import rewrite_record
from muffin_server import limits
from muffin_server.board.amendments import MIN_QUOTED_LENGTH
from muffin_server.credentials import MASK
from muffin_server.schemas import REDACTION_MARKER, Redaction

if TYPE_CHECKING:
    from muffin_server.board.service import BoardService

_Patterns = list[re.Pattern[str]]

_LOCK_TIMEOUT_SECONDS = 60
_TOKEN_PATTERN = re.compile(rf"({re.escape(MASK)}|\s+)")
# What a mask on the board stands for in a record: a private key, or one word.
_CREDENTIAL_REGEX = r"-----BEGIN(?s:.{1,8000}?)-----END[^-]*-----|\S{1,4000}"
# Between two words, a prompt may have a quotation prefix, and a tool call a JSON escape sequence.
_SEPARATOR_REGEX = r"(?:\s|\\[nrt]|(?<=\n)[>|](?=\s))+"
# The fields that a record needs in order to parse and to resume. They contain names, not entries' text.
_STRUCTURAL_FIELDS = frozenset(
    {"event", "key", "id", "board", "options", "url", "store", "store_id", "model", "agent", "tool"}
    | {"tool_call_id", "name", "type", "role", "kind", "route", "answer_format", "status", "basis"}
)


class RecordRedaction(NamedTuple):
    changed_boards: list[str]
    """The boards whose run record contained the text."""
    cancelled_boards: list[str]
    """The boards whose run was in progress. It was cancelled, and can be resumed."""


def redact_run_records(boards: "BoardService", redaction: Redaction) -> RecordRedaction:
    """Replace the removed texts in the records of all runs that could have read the entry.

    A run in progress is cancelled first, because it would write the text again from its memory.
    The copies of a finding that runs made on child boards are redacted too.
    """
    root = redaction["board"]
    if redaction["parent_seqs"]:
        root = boards.describe_board(root)["parent"] or root
    # A mask alone would match every word, and an answer that another entry still has may be the result.
    kept_texts = {"", MASK, *_iterate_current_answers(boards, redaction["board"])}
    texts = sorted({text.strip() for text in redaction["texts"]} - kept_texts, key=len, reverse=True)
    outcome, failures = RecordRedaction([], []), []
    for board in _iterate_board_tree(boards, root) if texts else ():
        if board not in (root, redaction["board"]):
            _redact_copied_findings(boards, board, redaction["texts"])
        description = boards.describe_board(board)
        files = find_run_files(description, get_recorded_store_location(boards.location))
        if not files.record_path.exists():
            continue
        try:
            if files.is_running():
                files.request_cancellation()
                outcome.cancelled_boards.append(board)
            with files.hold_lock(board, _LOCK_TIMEOUT_SECONDS):
                if rewrite_record(files.record_path, _build_redactor(texts, description["task"] or "")):
                    outcome.changed_boards.append(board)
        except (MuffinError, OSError) as error:
            failures.append(f"{files.record_path} (board {board!r}): {error}")
    if failures:
        summary = (
            "The entry was redacted, but these run records may still contain its text, which a second "
            "`redact` no longer knows. Delete each file, or run `muffin-mcp delete BOARD --erase`."
        )
        raise MuffinError("\n".join([summary, *failures]))
    return outcome


def _build_redactor(texts: list[str], task: str) -> Callable[[Any], Any]:
    """Return a function that redacts one event. `texts` must be sorted by descending length.

    A short text such as the candidate "7" occurs in `task` by coincidence. It stays there, as on the board,
    and in the requests that repeat the task.
    """
    patterns = list(map(_compile_pattern, texts))
    long_count = sum(len(text) >= MIN_QUOTED_LENGTH for text in texts)
    long_patterns, short_patterns = patterns[:long_count], patterns[long_count:]
    # A stored request refers to lines of earlier requests, so it may contain any subset of a text's lines.
    lines = {line.strip() for text in texts if "\n" in text for line in text.split("\n")}
    request_patterns = [
        *long_patterns,
        *(_compile_pattern(line) for line in lines - {MASK} if len(line) >= MIN_QUOTED_LENGTH),
        *(pattern for pattern in short_patterns if not pattern.search(task)),
    ]
    patterns_by_field = {"task": long_patterns, "request": request_patterns}
    return partial(_redact_value, patterns=patterns, patterns_by_field=patterns_by_field)


def _iterate_current_answers(boards: "BoardService", board: str) -> Iterator[str]:
    return (str(entry.get("answer") or "").strip() for entry in boards.iterate_entries(board))


def _redact_copied_findings(boards: "BoardService", board: str, texts: list[str]) -> None:
    for entry in list(boards.iterate_entries(board)):
        if entry.get("finding") in texts:
            boards.redact_entry(board, entry["seq"])


def _iterate_board_tree(boards: "BoardService", root: str) -> Iterator[str]:
    names = [root]
    for name in names:
        yield name
        offset, has_more = 0, True
        while has_more:
            page = boards.list_children(name, limits.MAX_K, offset)
            names += [item["board"] for item in page["boards"] if item["board"] not in names]
            offset, has_more = offset + limits.MAX_K, page["more"]


def _compile_pattern(text: str) -> re.Pattern[str]:
    """Match `text` as a reply or a prompt contains it: reflowed, quoted, JSON-escaped or not yet masked."""
    # The board's copy of a reply's field may have been truncated.
    regex = "".join(map(_build_token_regex, _TOKEN_PATTERN.split(text.removesuffix("…") or text)))
    # A short text, such as the candidate "4", is replaced only where it is a whole word.
    return re.compile(regex if len(text) >= MIN_QUOTED_LENGTH else rf"(?<!\w){regex}(?!\w)")


def _build_token_regex(token: str) -> str:
    if token == MASK:
        return f"(?:{re.escape(MASK)}|{_CREDENTIAL_REGEX})"
    if token.isspace():
        return _SEPARATOR_REGEX
    spellings = {token, json.dumps(token)[1:-1], json.dumps(token, ensure_ascii=False)[1:-1]}
    return f"(?:{'|'.join(map(re.escape, sorted(spellings, key=len, reverse=True)))})"


def _redact_value(value: Any, patterns: _Patterns, patterns_by_field: dict[str, _Patterns]) -> Any:
    """Apply `patterns` to every string in `value`, except in the fields that have their own patterns."""
    redact_item = partial(_redact_value, patterns=patterns, patterns_by_field=patterns_by_field)
    if isinstance(value, str):
        for pattern in patterns:
            # Preserve the line count, on which the references in stored requests depend.
            value = pattern.sub(lambda match: REDACTION_MARKER + "\n" * match[0].count("\n"), value)
        return value
    if isinstance(value, list):
        return list(map(redact_item, value))
    if not isinstance(value, dict):
        return value
    redacted = {}
    for name, item in value.items():
        if name in patterns_by_field:
            redacted[name] = _redact_value(item, patterns_by_field[name], {})
        elif name == "votes":  # Its keys are candidates.
            redacted[name] = {redact_item(candidate): count for candidate, count in item.items()}
        else:
            redacted[name] = item if name in _STRUCTURAL_FIELDS else redact_item(item)
    return redacted
