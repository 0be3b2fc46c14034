"""The Markdown export. Text that could parse as markup is wrapped as code, which keeps it readable."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from muffin_client.views.lines import list_finding_labels
from muffin_prompts import collapse_whitespace
from muffin_prompts.formats import DRAFT_FORMATS
from muffin_prompts.rendering import build_fence
from muffin_server.schemas import Candidate, Entry, Subtask
from muffin_server.text import escape_control_characters
from muffin_server.view_model import AgentLane, BoardView

_MARKUP_PATTERN = re.compile(r"[\\`*_\[\]<>&|~$@{\n]|^[\s#=+-]|^\d+[.)](\s|$)|#$|://|www\.", re.I)


def render_markdown(view: BoardView, pages: Iterable[list[Entry]]) -> Iterator[str]:
    yield "\n\n".join(_render_header(view)) + "\n"
    has_drafts = view["answer_format"] in DRAFT_FORMATS
    for page in pages:
        yield "".join("\n" + "\n\n".join(_render_entry(entry, has_drafts)) + "\n" for entry in page)


def _render_header(view: BoardView) -> Iterator[str]:
    yield f"# {_format_inline(view['board'])}"
    if view["task"]:
        yield _format_block(view["task"])
    if run := view["run"]:
        status = "unfinished when exported" if run["status"] == "running" else run["status"]
        yield f"Run: {status}. Model: {_format_inline(run['model'] or '')}. Cost: {run['spent']}."
        if run["error"]:
            yield _format_block(run["error"])
    if view["parent"]:
        yield f"Parent board: {_format_inline(view['parent'])}"
    if view["children"]:
        yield "Child boards: " + ", ".join(_format_inline(child["board"]) for child in view["children"])
    if view["answer"]:
        yield from (
            f"## Answer ({view['basis']})",
            _format_block(view["answer"]),
            *_format_reason(view["reason"]),
        )
    if view["candidates"]:
        yield "## Vote"
        yield "\n".join(map(_format_candidate, view["candidates"]))
    if view["agents"]:
        yield "## Team"
        yield "\n".join(map(_format_agent, view["agents"]))
    if view["subtasks"]:
        yield "## Subtasks"
        yield "\n".join(map(_format_subtask, view["subtasks"]))
    if view["subtasks_left_out"]:
        yield f"And {view['subtasks_left_out']:,} more, which `muffin-mcp claims` lists."
    if run and run["checks"]:
        yield "## Checks"
        for check in run["checks"]:
            result = "Passed" if check["passed"] else "Failed"
            yield f"{result} for {_format_inline(check['agent'])}: {_format_inline(check['status'])}"
            yield from [_format_block(check["output"])] if check["output"] else []
    yield "## Findings and steps" if view["entries"] else "No findings yet."


def _format_candidate(candidate: Candidate) -> str:
    guests = [f"{_format_inline(guest)} (guest)" for guest in candidate["guests"]]
    voters = ", ".join([*map(_format_inline, candidate["agents"]), *guests])
    return f"- {candidate['votes']} for {_format_inline(candidate['answer'])}: {voters}"


def _format_agent(lane: AgentLane) -> str:
    distinct_parts = dict.fromkeys((lane["agent"], lane["role"], lane["subtask"]))
    return "- " + ": ".join(_format_inline(part) for part in distinct_parts if part)


def _format_subtask(subtask: Subtask) -> str:
    holder = f" by {_format_inline(subtask['holder'])}" if subtask["holder"] else ""
    paths = "".join(f", {_format_inline(path)}" for path in subtask["paths"])
    dependencies = "".join(f", depends on {_format_inline(name)}" for name in subtask["depends_on"])
    description = f". {_format_inline(subtask['description'])}" if subtask["description"] else ""
    name = _format_inline(subtask["subtask"])
    return f"- {name}: {subtask['status']}{holder}{paths}{dependencies}{description}"


def _render_entry(entry: Mapping[str, Any], has_drafts: bool) -> list[str]:
    timestamp = f"{entry['at'][:19].replace('T', ' ')} UTC"
    if "finding" in entry:
        reference = f", answers #{entry['ref']}" if entry["ref"] else ""
        responses = "".join(
            f", {response['kind']} by {_format_inline(response['agent'])} in #{response['seq']}"
            for response in entry["responses"]
        )
        title = f"### #{entry['seq']} {entry['kind']} by {_format_inline(entry['agent'])}"
        branch = [f"branch {_format_inline(entry['branch'])}"] if entry["branch"] else []
        details = ", ".join(
            [timestamp, *list_finding_labels(entry), *branch, *map(_format_inline, entry["paths"])]
        )
        return [title, _format_block(entry["finding"]), f"{details}{reference}{responses}"]
    if "summary" in entry:
        is_block = entry["answer"] and (has_drafts or "\n" in entry["answer"])
        draft = ["Draft:" if has_drafts else "Candidate:", _format_block(entry["answer"])] if is_block else []
        candidate = f", candidate {_format_inline(entry['answer'])}" if entry["answer"] and not draft else ""
        title = f"### Step {entry['step']} by {_format_inline(entry['agent'])}{candidate}"
        return [title, _format_block(entry["summary"]), *draft, *_format_reason(entry["reason"]), timestamp]
    title = f"### Verdict by {_format_inline(entry['agent'])}" if entry["agent"] else "### Verdict"
    return [title, _format_block(entry["answer"]), *_format_reason(entry["reason"]), timestamp]


def _format_reason(text: str | None) -> list[str]:
    return ["Why:", _format_block(text)] if text else []


def _format_inline(text: str) -> str:
    text = escape_control_characters(collapse_whitespace(text))
    if not _MARKUP_PATTERN.search(text):
        return text
    fence = build_fence(text, min_length=1)
    return f"{fence} {text} {fence}"


def _format_block(text: str) -> str:
    text = escape_control_characters(text)
    if not _MARKUP_PATTERN.search(text):
        return f"> {text}"
    fence = build_fence(text)
    return "\n".join([f"{fence}text", text.removesuffix("\n"), fence])
