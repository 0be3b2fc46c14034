"""The tool-calling loop of an agent's step. Tool output is private to the agent."""

import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from muffin_client.coordinator.calls.recording import build_assistant_message, sanitize_text
from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.coordinator.model_client import ModelClient
from muffin_client.coordinator.tools.toolbox import Toolbox
from muffin_client.events import Called, UsedTool
from muffin_client.models.base import Message, ToolCall, ToolDefinition
from muffin_client.runs.call_key import CallKey
from muffin_prompts import render_template
from muffin_prompts.parsers.findings import parse_finding

ERROR_PREFIX = "Error: "
_SHARE_FINDING_NAME = "share_finding"
_MIN_OUTPUT_LENGTH = 250
# These two limits end a step whose calls do not count toward `Options.tool_calls`.
_MAX_UNCOUNTED_CALLS = 200
_MAX_REPEATED_TURNS = 2


@dataclass(frozen=True)
class LocalTool:
    """A tool that the coordinator executes itself."""

    definition: ToolDefinition
    execute: Callable[[dict[str, Any]], Awaitable[str]]
    is_counted: bool = True
    """Whether its calls count toward `Options.tool_calls`."""
    ends_step: bool = False
    """Whether the loop ends after a reply in which it was called without an error."""


class ToolLoop:
    """`share_finding` posts a finding, given the tool call's key and the finding's kind, ref and text."""

    def __init__(
        self,
        model_client: ModelClient,
        toolbox: Toolbox | None,
        share_finding: Callable[[str, str, int | None, str], Awaitable[None]] | None = None,
        local_tools: Sequence[LocalTool] = (),
    ) -> None:
        self._model_client = model_client
        self._run = model_client.run
        self._toolbox = toolbox
        self._share_finding = share_finding
        self._local_tools = {tool.definition.name: tool for tool in local_tools}
        self._definitions = [
            *([_build_share_definition()] if share_finding else []),
            *(tool.definition for tool in local_tools),
            *(toolbox.definitions if toolbox else []),
        ]
        self._history: list[Message] = []
        self._call_count = self._counted_call_count = self._repeated_turn_count = 0
        self._uncounted_outputs: set[str] = set()
        self.final_arguments: dict[str, Any] | None = None
        """The arguments of the call that ended the step, if a tool with `ends_step` was called."""

    async def run_until_reply(self, step_spec: CallSpec) -> tuple[CallSpec, Called]:
        """Run tool calls until the model replies without one. Return the last call's spec and its reply."""
        while True:
            spec = replace(
                step_spec,
                key=step_spec.key.with_tool_turn(self._call_count),
                build_prompts=lambda: _build_prompts(step_spec, self._history),
                tools=self._definitions,
            )
            reply = await self._model_client.call_model(spec)
            # One turn beyond a limit informs the model of it, and may still end the step. A truncated
            # reply may end in an incomplete tool call.
            is_last_turn = self._is_exhausted()
            if not reply.tool_calls or reply.cut or (is_last_turn and not self._local_tools):
                return spec, reply
            await self.execute_calls(step_spec, reply)
            if is_last_turn or self.final_arguments is not None:
                return spec, reply

    async def execute_calls(self, step_spec: CallSpec, reply: Called) -> None:
        """Run the tool calls of `reply` in order, and add it and their output to the conversation."""
        message, distinct_count = build_assistant_message(reply), len(self._uncounted_outputs)
        counted_call_count = self._counted_call_count
        self._history.append(message)
        for call in message.tool_calls:
            tool = self._local_tools.get(call.name)
            is_counted = tool is None or tool.is_counted
            self._call_count += 1
            self._counted_call_count += is_counted
            if is_counted and self._counted_call_count > self._run.options.tool_calls:
                output = render_template("tools_spent")
            else:
                key = step_spec.key.with_tool_call(self._call_count)
                output = (await self.replay_or_execute(key, step_spec, call)).output
            if not is_counted:
                self._uncounted_outputs.add(output)
            if tool and tool.ends_step and not output.startswith(ERROR_PREFIX):
                self.final_arguments = _parse_arguments(call)
            self._history.append(Message("tool", output, tool_call_id=call.id))
        if (distinct_count, counted_call_count) == (len(self._uncounted_outputs), self._counted_call_count):
            self._repeated_turn_count += 1

    async def replay_or_execute(self, key: CallKey, step_spec: CallSpec, call: ToolCall) -> UsedTool:
        """Return the recorded result for `key`, executing `call` only if there is none."""
        results = self._run.state.tool_results
        if str(key) not in results:
            output = await self._execute_call(str(key), call)
            output = _truncate_output(output, self._run.options.tool_output_limit)
            agent = step_spec.agent or ""
            self._run.emit(
                UsedTool(key=str(key), agent=agent, tool=call.name, arguments=call.arguments, output=output)
            )
        return results[str(key)]

    def _is_exhausted(self) -> bool:
        return (
            self._counted_call_count > self._run.options.tool_calls
            or self._call_count - self._counted_call_count > _MAX_UNCOUNTED_CALLS
            or self._repeated_turn_count >= _MAX_REPEATED_TURNS
        )

    async def _execute_call(self, key: str, call: ToolCall) -> str:
        names = [definition.name for definition in self._definitions]
        if (arguments := _parse_arguments(call)) is None:
            return f"{ERROR_PREFIX}the arguments must be one JSON object."
        if call.name not in names:
            return f"{ERROR_PREFIX}there is no tool {call.name[:64]!r}. The tools are: {', '.join(names)}."
        if tool := self._local_tools.get(call.name):
            return await tool.execute(arguments)
        if call.name != _SHARE_FINDING_NAME:
            assert self._toolbox
            return await self._toolbox.call_tool(call.name, arguments)
        kind, ref, finding = parse_finding(sanitize_text(str(arguments.get("finding") or "")).strip())
        if not finding:
            return f"{ERROR_PREFIX}`finding` is empty."
        assert self._share_finding
        await self._share_finding(key, kind, ref, finding)
        return "Shared."


def _truncate_output(text: str, max_length: int) -> str:
    text = sanitize_text(text)
    if len(text) <= max_length:
        return text
    return f"{text[:max_length]}\n[cut: {len(text) - max_length:,} more characters]"


def _parse_arguments(call: ToolCall) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call.arguments or "{}", strict=False)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _build_share_definition() -> ToolDefinition:
    schema = {"type": "object", "properties": {"finding": {"type": "string"}}, "required": ["finding"]}
    return ToolDefinition(_SHARE_FINDING_NAME, render_template("share_tool"), schema)


def _build_prompts(step_spec: CallSpec, history: list[Message]) -> Iterator[list[Message]]:
    """Yield each of the step's prompts with `history`, then the shortest with ever shorter tool output."""
    for prompt in step_spec.build_prompts():
        yield [*prompt, *history]
    max_length = max((len(message.content) for message in history if message.role == "tool"), default=0)
    while (max_length := max_length // 2) >= _MIN_OUTPUT_LENGTH:
        yield [*prompt, *(_truncate_tool_message(message, max_length) for message in history)]


def _truncate_tool_message(message: Message, max_length: int) -> Message:
    if message.role != "tool":
        return message
    return replace(message, content=_truncate_output(message.content, max_length))
