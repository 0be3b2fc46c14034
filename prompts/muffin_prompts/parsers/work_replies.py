"""Parses what only replies on real work contain: file assignments, read requests, selections, patches."""

import re
from typing import NamedTuple

from muffin_prompts.formats import ANSWER_FORMATS
from muffin_prompts.parsers.code_blocks import CodeBlocks, is_patch
from muffin_prompts.parsers.plans import Plan, list_planned_agents, load_plan_object, parse_plan
from muffin_prompts.parsers.thinking import strip_thinking

_READ_REQUEST = re.compile(
    r"^[*` ]{0,4}READ_ATTACHMENT[*`]{0,2}:[*` \"]{0,6}(?P<name>[^\n]{1,300}?)"
    r"(?::(?P<first>\d{1,9})-(?P<last>\d{1,9}))?[*` \"\r]{0,6}$",
    re.MULTILINE,
)
_SELECTION = re.compile(r"[*`\s]{0,8}SELECT[*`]{0,2}:[*`\s]{0,8}(?:draft ?)?#?(\d{1,4})\b", re.IGNORECASE)


class ReadRequest(NamedTuple):
    name: str
    first_line: int | None
    last_line: int | None


def parse_work_plan(text: str, default_format: str) -> Plan | None:
    """Like `parse_plan`, but a plan may consist of the format alone."""
    if plan := parse_plan(text, default_format):
        return plan
    answer_format = str(load_plan_object(text).get("format")).lower()
    return Plan(answer_format=answer_format) if answer_format in ANSWER_FORMATS else None


def parse_planned_files(text: str) -> list[list[str]]:
    """Return the names in `files` for each agent of the plan that has a role and a subtask."""
    names = [agent.get("files") or [] for agent in list_planned_agents(load_plan_object(text))]
    return [list(map(str, value)) if isinstance(value, list) else [str(value)] for value in names]


def parse_read_requests(text: str) -> list[ReadRequest]:
    """Return the `READ_ATTACHMENT: NAME[:FIRST-LAST]` lines of a model that cannot call tools."""
    return [
        ReadRequest(match["name"], *(int(line) if line else None for line in match.group("first", "last")))
        for match in _READ_REQUEST.finditer(strip_thinking(text))
    ]


def parse_selection(text: str) -> int | None:
    """Return N if the summarizer's reply starts with `SELECT: N`."""
    match = _SELECTION.match(strip_thinking(text))
    return int(match[1]) if match else None


def parse_patch(text: str) -> str | None:
    """Return the unified diff that `text` consists of, without its code fence, or None for any other text."""
    code = CodeBlocks(text)
    if code.blocks and not (text[: code.blocks[0].start] + text[code.blocks[0].end :]).strip():
        text = code.get_content(code.blocks[0])
    return text if is_patch(text) else None
