"""Stores model requests in a run record without repeating text, and reads them back.

A request names the last message that it shares with an earlier conversation, so a tool loop stores each
message once. A new message refers to the lines of earlier text, so a task is stored once for all prompts.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import cast

from muffin_client.config.options import ReasoningEffort
from muffin_client.events import Calling, Event, Started, StoredMessage, StoredRequest
from muffin_client.models.base import Message, ModelRequest, ToolCall, ToolDefinition

_TextParts = list[str | tuple[int, int, int]]

# Shorter text is repeated, because a reference and the split of a block cost about as much.
_MIN_REFERENCE_LENGTH = 48


class RequestDecoder:
    """Must receive a run's `Started` and `Calling` events in order. Other events are ignored."""

    def __init__(self) -> None:
        self._blocks: list[list[str]] = []
        self._messages: list[tuple[int | None, Message]] = []

    def apply_event(self, event: Event) -> ModelRequest | None:
        """Return the request of a `Calling` event. Return None if `event` has no request."""
        if isinstance(event, Started):
            self._blocks, self._messages = [], []
        if not (isinstance(event, Calling) and (stored := event.request)):
            return None
        index = stored.parent
        for stored_message in stored.messages:
            self._messages.append((index, self._decode_message(stored_message)))
            index = len(self._messages) - 1
        messages = []
        while index is not None:
            index, message = self._messages[index]
            messages.append(message)
        tools = [ToolDefinition(**json.loads(line)) for line in self._decode_text(stored.tools).splitlines()]
        effort = cast(ReasoningEffort | None, stored.reasoning_effort)
        return ModelRequest(
            messages[::-1], stored.temperature, stored.max_tokens, tools, reasoning_effort=effort
        )

    def _decode_message(self, stored: StoredMessage) -> Message:
        tool_calls = tuple(ToolCall(**call) for call in stored.tool_calls)
        return Message(stored.role, self._decode_text(stored.content), tool_calls, stored.tool_call_id)

    def _decode_text(self, parts: _TextParts) -> str:
        lines = []
        for part in parts:
            if isinstance(part, str):
                self._blocks.append(part.splitlines(keepends=True))
                lines += self._blocks[-1]
            else:
                block_index, start, stop = part
                lines += self._blocks[block_index][start:stop]
        return "".join(lines)


class RequestEncoder:
    """Encodes the requests after one `Started` event. Each result must be recorded, in order."""

    def __init__(self) -> None:
        self._blocks: list[list[str]] = []
        self._line_positions: dict[str, tuple[int, int]] = {}
        self._message_indexes: dict[tuple[int | None, bytes], int] = {}
        self._has_failed = False

    @contextmanager
    def record_request(self, request: ModelRequest) -> Iterator[StoredRequest | None]:
        """Yield the request to record. After a failed write the numbering is unknown, so yield None."""
        try:
            yield None if self._has_failed else self.encode_request(request)
        except BaseException:
            self._has_failed = True
            raise

    def encode_request(self, request: ModelRequest) -> StoredRequest:
        parent, index, new_messages = None, None, []
        for message in request.messages:
            key = (index, message.get_digest())
            if key in self._message_indexes:
                parent = self._message_indexes[key]
            else:
                self._message_indexes[key] = len(self._message_indexes)
                new_messages.append(self._encode_message(message))
            index = self._message_indexes[key]
        return StoredRequest(
            parent=parent,
            messages=new_messages,
            tools=self._encode_text("".join(json.dumps(asdict(tool)) + "\n" for tool in request.tools)),
            temperature=request.temperature,
            reasoning_effort=request.reasoning_effort,
            max_tokens=request.max_tokens,
        )

    def _encode_message(self, message: Message) -> StoredMessage:
        return StoredMessage(
            role=message.role,
            content=self._encode_text(message.content),
            tool_calls=[
                {"id": call.id, "name": call.name, "arguments": call.arguments} for call in message.tool_calls
            ],
            tool_call_id=message.tool_call_id,
        )

    def _encode_text(self, text: str) -> _TextParts:
        lines = text.splitlines(keepends=True)
        parts: _TextParts = []
        literal_start = index = 0
        while index < len(lines):
            _, start, stop = reference = self._find_match(lines, index)
            match_end = index + stop - start
            if sum(map(len, lines[index:match_end])) < _MIN_REFERENCE_LENGTH:
                index += 1
                continue
            if literal_start < index:
                parts.append("".join(lines[literal_start:index]))
            parts.append(reference)
            literal_start = index = match_end
        if literal_start < len(lines):
            parts.append("".join(lines[literal_start:]))
        # Index the new blocks last, so that a text with repeated lines stays one block.
        for part in parts:
            if isinstance(part, str):
                self._add_block(part.splitlines(keepends=True))
        return parts

    def _find_match(self, lines: Sequence[str], index: int) -> tuple[int, int, int]:
        """Return a reference, possibly empty, to stored lines that equal those from `lines[index]` on."""
        if lines[index] not in self._line_positions:
            return 0, 0, 0
        block_index, start = self._line_positions[lines[index]]
        block = self._blocks[block_index]
        count, max_count = 1, min(len(block) - start, len(lines) - index)
        while count < max_count and block[start + count] == lines[index + count]:
            count += 1
        return block_index, start, start + count

    def _add_block(self, lines: list[str]) -> None:
        for line_index, line in enumerate(lines):
            self._line_positions.setdefault(line, (len(self._blocks), line_index))
        self._blocks.append(lines)
