"""Parses the fields of an agent's reply, in time linear in its length.

Ambiguous text stays private: text outside a field is discarded, and only an unambiguous header
ends the private notes.
"""

import re
from dataclasses import dataclass

from muffin_prompts.formats import ANSWER_FORMATS, DRAFT_FORMATS
from muffin_prompts.parsers.candidates import get_max_candidate_length, parse_candidate
from muffin_prompts.parsers.code_blocks import (
    extract_code_block,
    extract_python_block,
    is_patch,
    trim_blank_lines,
)
from muffin_prompts.parsers.findings import SharedFinding, parse_findings
from muffin_prompts.parsers.headers import Header, find_headers, unwrap_reply
from muffin_prompts.parsers.placeholders import discard_empty_value
from muffin_prompts.parsers.thinking import remove_thinking, strip_thinking

# More field names than this outside code blocks indicate a repetition loop.
_MAX_HEADERS = 500
_REPEATED_HEADER = re.compile(rf"(?:[A-Z_]{{7,13}}: ){{{_MAX_HEADERS}}}")
# Before the fields, these blocks are thinking. In a free-form response they can be what the task requests.
_LEADING_ANALYSIS = re.compile(r"\A\s*(?:<analysis>.*?</analysis>|```think(?:ing)?\n.*?\n```\n)", re.DOTALL)
_SECTION_RULE = re.compile(r"\n(?:---|```)\Z")


@dataclass(frozen=True)
class StepResponse:
    """The parsed fields of an agent's reply."""

    summary: str = ""
    """The step's reasoning, for the summarizer."""
    finding: str = ""
    """The first finding to share with peers."""
    kind: str = "finding"
    """The first finding's kind."""
    ref: int | None = None
    """The seq that the first finding refers to."""
    notes: str = ""
    """The agent's private notes."""
    answer: str | None = None
    """The candidate: None if the reply names none, and `undecided` if it withdraws one."""
    reason: str = ""
    """The reason for the candidate."""
    more_findings: tuple[SharedFinding, ...] = ()
    """The findings after the first."""
    answer_format: str | None = None
    """The format that the reply declares in ANSWER_FORMAT."""
    warning: str = ""
    """Why the reply's candidate was rejected, if it was."""

    @property
    def findings(self) -> tuple[SharedFinding, ...]:
        """All findings, in order."""
        first = (SharedFinding(self.finding, self.kind, self.ref),) if self.finding else ()
        return first + self.more_findings


def parse_step_response(text: str, answer_format: str | None = "text") -> StepResponse | None:
    """Return the fields of a reply, or None if it has no summary, finding, candidate or format.

    If `answer_format` is None, the candidate is read in the format that the reply declares, or else whole.
    """
    text = _extract_public_text(text)
    sections = _split_sections(text)

    def get_field(field: str) -> str:
        return _clean_body(sections.get(field, [""])[-1])

    declared_format = "".join(re.findall(r"[a-z]+", get_field("format").lower())[:1])
    declared_format = declared_format if declared_format in ANSWER_FORMATS else ""
    answer_format = answer_format or declared_format or "open"
    answer, warning = _parse_answer(text, sections, answer_format)
    findings = [
        finding
        for body in sections.get("finding", [])
        for finding in parse_findings(_clean_body(body), split_lists=answer_format in DRAFT_FORMATS)
    ]
    first, *others = list(dict.fromkeys(findings)) or [SharedFinding("")]
    reason = get_field("reason")
    if list(sections)[-1:] == ["reason"]:
        reason = reason.partition("\n")[0].strip()  # A model may continue with private reasoning.
    response = StepResponse(
        summary=discard_empty_value(get_field("summary")),
        finding=first.finding,
        kind=first.kind,
        ref=first.ref,
        notes="\n".join(filter(discard_empty_value, map(_clean_body, sections.get("notes", [])))),
        answer=answer,
        reason=discard_empty_value(reason),
        more_findings=tuple(others),
        answer_format=declared_format or None,
        warning=warning,
    )
    return response if response.summary or response.finding or answer or declared_format else None


def parse_written_response(text: str) -> str:
    """Return a free-form response. If the model used the step fields instead, omit its private notes."""
    response_text = strip_thinking(text)
    public_text = unwrap_reply(response_text) if response_text.startswith("```") else response_text
    headers = find_headers(public_text)
    has_step_fields = any(header.field != "notes" and not header.is_common_word for header in headers)
    for header in headers:
        is_notes = header.field == "notes" and (header.has_colon or header.starts_line)
        if is_notes and (has_step_fields or header.name.startswith("LOCAL")):
            if response := parse_step_response(text, "open"):
                return max(response.summary, response.answer or "", key=len) or response.finding
            return trim_blank_lines(public_text[: header.start])
    return response_text


def parse_program(text: str) -> str | None:
    """Return the fenced Python program of a reply, or None. Thinking and private notes are not searched."""
    text = _extract_public_text(text)
    headers = _select_section_headers(find_headers(text))
    starts = [0, *(header.start for header in headers)]
    fields = ["", *(header.field for header in headers)]
    spans = zip(fields, starts, [*starts[1:], len(text)], strict=True)
    return extract_python_block("".join(text[start:end] for field, start, end in spans if field != "notes"))


def _extract_public_text(text: str) -> str:
    text = _LEADING_ANALYSIS.sub("", remove_thinking(text))
    unwrapped = unwrap_reply(text)
    return text if unwrapped == text else remove_thinking(unwrapped)


def _parse_answer(text: str, sections: dict[str, list[str]], answer_format: str) -> tuple[str | None, str]:
    """Return the candidate and an empty string, or None and the reason for rejecting it."""
    if answer_format == "code" and sections.keys() <= {"summary", "format"}:
        code = extract_code_block(text)
        answer = code if code and code.strip() else None
    else:
        body = sections.get("answer", [""])[-1]
        is_verbatim = answer_format == "code" or (answer_format == "open" and is_patch(body.lstrip()))
        answer = parse_candidate(body if is_verbatim else _clean_body(body), answer_format)
    if answer and len(answer) > (max_length := get_max_candidate_length(answer_format)):
        return None, (
            f"ANSWER_CHOICE has {len(answer):,} characters; "
            f"the limit for the format `{answer_format}` is {max_length:,}."
        )
    return answer, ""


def _split_sections(text: str) -> dict[str, list[str]]:
    """Return the non-blank bodies of each field, with the fields in the order of their last appearance."""
    all_headers = find_headers(text)
    if len(all_headers) > _MAX_HEADERS or _REPEATED_HEADER.match(text):
        return {}
    headers = _select_section_headers(all_headers)
    sections: dict[str, list[str]] = {}
    ends = [*(header.start for header in headers[1:]), len(text)]
    replaceable_fields: set[str] = set()
    for header, end in zip(headers, ends, strict=False):
        if not (body := text[header.end : end]).strip():
            continue
        # If the model restarted its reply, each field that it writes again replaces the earlier version.
        if header.field == "summary" and "summary" in sections:
            replaceable_fields = set(sections)
        earlier_bodies = sections.pop(header.field, [])
        sections[header.field] = [body] if header.field in replaceable_fields else [*earlier_bodies, body]
        replaceable_fields.discard(header.field)
    return sections


def _select_section_headers(headers: list[Header]) -> list[Header]:
    selected: list[Header] = []
    seen_fields: set[str] = set()
    for index, header in enumerate(headers):
        if header.field != "notes" and selected:
            if selected[-1].field == "notes" and not _ends_notes(header, selected[-1], seen_fields):
                continue
            if header.field == "summary" and "summary" in seen_fields:
                next_field = headers[index + 1].field if index + 1 < len(headers) else "summary"
                if selected[-1].field != "reason" and next_field not in seen_fields - {"summary"}:
                    continue  # No other field is repeated after it, so this line does not restart the reply.
                seen_fields.clear()
            elif header.field in seen_fields and selected[-1].field == "reason":
                seen_fields.clear()
        seen_fields.add(header.field)
        selected.append(header)
    return selected


def _ends_notes(header: Header, notes: Header, seen_fields: set[str]) -> bool:
    """Notes may contain "summary:", so only a new field in the same style as `notes` ends them."""
    same_layout = header.starts_line or not notes.starts_line or header.field in ("answer", "reason")
    return header.field not in seen_fields and same_layout and (header.is_uppercase or not notes.is_uppercase)


def _clean_body(body: str) -> str:
    """Trim `body`, and remove a final horizontal rule or an unpaired final fence."""
    body = trim_blank_lines(body)
    rule = _SECTION_RULE.search(body[-4:])
    is_separator = rule and (rule[0] == "\n---" or body.count("```") == 1)
    return body[:-4].rstrip() if is_separator else body
