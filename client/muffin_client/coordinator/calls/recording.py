"""Converts between model replies and `Called` events, whose format is fixed by existing run records."""

import json
import re
import statistics
from typing import Any

from muffin_client.events import Called
from muffin_client.models.base import Message, ModelReply, ToolCall
from muffin_client.usage import LogProbabilities, Usage

_INVALID_CHARACTER_PATTERN = re.compile("[\x00\ud800-\udfff]")
_LOGPROBS_TAIL_LENGTH = 32


def build_reply_event(key: str, usage: Usage, reply: ModelReply) -> Called:
    tool_calls = [_serialize_tool_call(call) for call in reply.tool_calls]
    return Called(
        key=key,
        usage=usage,
        text=sanitize_text(reply.text),
        thinking=sanitize_text(reply.thinking),
        tool_calls=_sanitize_json(tool_calls) if tool_calls else [],
        echo=_sanitize_json(reply.provider_state) if tool_calls else {},
        cut=reply.truncated,
        logprobs=reply.logprobs or _summarize_logprobs(reply.token_logprobs),
    )


def build_failure_event(key: str, usage: Usage, error: BaseException) -> Called:
    message = sanitize_text(str(error)) if isinstance(error, Exception) else "cancelled"
    return Called(key=key, usage=usage, error=message)


def build_assistant_message(event: Called) -> Message:
    """Return the message that represents a recorded reply in later requests."""
    tool_calls = tuple(map(_deserialize_tool_call, event.tool_calls))
    return Message("assistant", event.text, tool_calls, provider_state=event.echo)


def _summarize_logprobs(token_logprobs: list[tuple[str, float]]) -> LogProbabilities | None:
    if not token_logprobs:
        return None
    values = [value for _, value in token_logprobs]
    tail = token_logprobs[-_LOGPROBS_TAIL_LENGTH:]
    return LogProbabilities(
        count=len(values),
        mean=round(statistics.fmean(values), 6),
        minimum=round(min(values), 6),
        tail=tuple((sanitize_text(token), round(value, 6)) for token, value in tail),
    )


def _serialize_tool_call(call: ToolCall) -> dict[str, Any]:
    state = call.provider_state
    leading_fields = {"index": state["index"]} if "index" in state else {}
    function = {"name": call.name, "arguments": call.arguments}
    return {**leading_fields, "id": call.id, "type": "function", "function": function, **state}


def _deserialize_tool_call(stored_call: dict[str, Any]) -> ToolCall:
    function = stored_call["function"]
    state = {name: value for name, value in stored_call.items() if name not in ("id", "type", "function")}
    return ToolCall(stored_call["id"], function["name"], function["arguments"], state)


def sanitize_text(text: str) -> str:
    """Replace NUL and lone surrogates. JSON can encode them, but run records and boards reject them."""
    return _INVALID_CHARACTER_PATTERN.sub("\N{REPLACEMENT CHARACTER}", text)


def _sanitize_json(value: object) -> Any:
    return json.loads(sanitize_text(json.dumps(value, ensure_ascii=False)))
