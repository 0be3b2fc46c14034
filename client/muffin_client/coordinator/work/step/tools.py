"""Executes the tools of `tool_definitions` for one agent's step."""

from collections.abc import Mapping
from typing import Any

from muffin_client.coordinator.board_client import BoardRefusedError
from muffin_client.coordinator.calls.recording import sanitize_text
from muffin_client.coordinator.tools.loop import ERROR_PREFIX, LocalTool
from muffin_client.coordinator.work import tool_definitions
from muffin_client.coordinator.work.context import WorkContext
from muffin_client.coordinator.work.step.posting import StepPoster
from muffin_client.sandbox import run_program
from muffin_prompts import render_template
from muffin_prompts.parsers.candidates import UNDECIDED, get_max_candidate_length, parse_candidate
from muffin_prompts.parsers.findings import SharedFinding, parse_finding, parse_findings
from muffin_prompts.parsers.replies import StepResponse

Arguments = Mapping[str, Any]


class AgentTools:
    def __init__(self, context: WorkContext, poster: StepPoster) -> None:
        self._context = context
        self._poster = poster

    def build_local_tools(self) -> list[LocalTool]:
        tools = [
            LocalTool(tool_definitions.APPEND_FINDING, self._append_finding, is_counted=False),
            LocalTool(tool_definitions.SEARCH_FINDINGS, self._search_findings),
            LocalTool(tool_definitions.SUBMIT_STEP, self._validate_step, is_counted=False, ends_step=True),
            LocalTool(tool_definitions.READ_ATTACHMENT, self._read_attachment),
            LocalTool(tool_definitions.RUN_PROGRAM, _run_program),
        ]
        return [tool for tool in tools if tool.definition in self._context.local_tools]

    async def _append_finding(self, arguments: Arguments) -> str:
        kind, ref, text = parse_finding(_get_text(arguments, "finding").strip())
        if not text:
            return f"{ERROR_PREFIX}`finding` is empty."
        if arguments.get("kind") in tool_definitions.FINDING_KINDS[1:]:
            kind = arguments["kind"]
        finding = SharedFinding(text, kind, _get_number(arguments, "ref") or ref)
        seq, citations = await self._poster.post_finding(finding)
        mark = render_template("work_unsupported", citations=citations) if citations else ""
        return f"Posted as #{seq}. {mark}".strip()

    async def _search_findings(self, arguments: Arguments) -> str:
        try:
            findings, match_count = await self._context.board.search_findings(_get_text(arguments, "query"))
        except BoardRefusedError as error:
            return f"{ERROR_PREFIX}{error}"
        lines = map(self._context.evidence.format_finding, findings)
        return "\n".join([f"The best {len(findings)} of {match_count} matching findings:", *lines])

    async def _validate_step(self, arguments: Arguments) -> str:
        answer_format = self._context.run.state.answer_format
        response, max_length = (
            parse_submission(arguments, answer_format),
            get_max_candidate_length(answer_format),
        )
        if len(response.answer or "") > max_length:
            return (
                f"{ERROR_PREFIX}`answer_choice` must have at most {max_length:,} characters; "
                f"got {len(response.answer or ''):,}."
            )
        return "Submitted."

    async def _read_attachment(self, arguments: Arguments) -> str:
        material, name = self._context.material, _get_text(arguments, "name")
        files = material.find_files(name)
        if len(files) != 1:
            names = ", ".join(file.name for file in files or material.files)
            return f"{ERROR_PREFIX}`name` must be one of {names}; got {name!r}."
        line_count, first_line = material.get_line_count(files[0]), _get_number(arguments, "first_line") or 1
        if first_line > line_count:
            return f"{ERROR_PREFIX}`first_line` must be at most {line_count}; got {first_line}."
        last_line = _get_number(arguments, "last_line") or line_count
        return material.format_range(material.select_lines(files[0], first_line, last_line))


async def _run_program(arguments: Arguments) -> str:
    result = await run_program(_get_text(arguments, "source"))
    error = f"\n{ERROR_PREFIX}{result.error}" if result.error else ""
    return (result.output + error).strip("\n") or "(no output; print the result)"


def parse_submission(arguments: Arguments, answer_format: str) -> StepResponse:
    """Convert the arguments of `submit_step` to the fields of a text reply."""
    text = _get_text(arguments, "answer_choice")
    answer = parse_candidate(text, answer_format)
    if answer_format == "code" and answer not in (None, UNDECIDED) and not text.lstrip().startswith("```"):
        answer = text  # An argument needs no fence, so any fence in it is part of the code.
    values = arguments.get("share_finding")
    findings = [
        finding
        for value in (values if isinstance(values, list) else [values])
        for finding in parse_findings(_convert_to_text(value).strip(), split_lists=True)
    ]
    return StepResponse(
        summary=_get_text(arguments, "summary").strip(),
        notes=_get_text(arguments, "local_notes").strip(),
        answer=answer,
        reason=_get_text(arguments, "answer_reason").strip(),
        more_findings=tuple(findings),
    )


def _get_text(arguments: Arguments, name: str) -> str:
    return _convert_to_text(arguments.get(name))


def _convert_to_text(value: object) -> str:
    return "" if value in (None, "null") else sanitize_text(str(value))


def _get_number(arguments: Arguments, name: str) -> int | None:
    text = _get_text(arguments, name).removeprefix("#")
    return int(text) if text.isdecimal() and len(text) < 13 else None
