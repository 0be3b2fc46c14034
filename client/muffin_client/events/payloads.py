"""The values that events carry. Their field names are public and are stored in run records."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Finding(BaseModel):
    """A finding as it is shown to an agent."""

    model_config = ConfigDict(frozen=True)

    seq: int
    """The finding's sequence number on the board."""
    agent: str
    """The name of its author."""
    finding: str
    """Its text."""
    kind: str = "finding"
    """`finding`, `challenge`, `warning` or `correction`."""
    ref: int | None = None
    """The `seq` of the finding that it refers to, if any."""
    challenged: bool = False
    """Whether it had been challenged when it was read."""
    corrected: bool = False
    """Whether it had been corrected or resolved when it was read."""
    step: int = 0
    """The step of its author in which it was posted."""
    stale: bool = False
    """Whether a file that it names had changed when it was read."""


class FileRange(BaseModel):
    """An attachment, or a contiguous part of it."""

    model_config = ConfigDict(frozen=True)

    attachment: int
    """The attachment's index in the task, counted from 0."""
    name: str
    """The attachment's name."""
    start: int
    """The offset of the range's first character in the attachment's text."""
    stop: int
    """The offset after its last character."""


class Subtask(BaseModel):
    """A share of the work, which is also a subtask on the board."""

    model_config = ConfigDict(frozen=True)

    name: str
    """The subtask's name on the board."""
    agent: str
    """The agent that it is assigned to. Another agent takes it over if this one is dropped."""
    ranges: list[FileRange] = []
    """The attachments to read. Empty if every agent reads all of them."""


class StoredMessage(BaseModel):
    """One message of a `StoredRequest`."""

    model_config = ConfigDict(frozen=True)

    role: Literal["user", "assistant", "tool"]
    """The message's author."""
    content: list[str | tuple[int, int, int]]
    """Literal text blocks, and `[block, start, stop]` references to the lines of earlier blocks."""
    tool_calls: list[dict[str, Any]] = []
    """An assistant message's tool calls: `id`, `name` and `arguments`."""
    tool_call_id: str | None = None
    """The tool call whose output a tool message contains."""


class StoredRequest(BaseModel):
    """A model request. Messages and text blocks are numbered from 0 after each `Started` event."""

    model_config = ConfigDict(frozen=True)

    parent: int | None
    """The number of the earlier message whose conversation this request continues, if any."""
    messages: list[StoredMessage]
    """The messages after `parent`."""
    tools: list[str | tuple[int, int, int]]
    """The tool definitions, one JSON object per line, encoded like a message's `content`."""
    temperature: float
    """The sampling temperature."""
    reasoning_effort: str | None
    """The reasoning effort. Null for the model's default."""
    max_tokens: int
    """The reply's token limit."""
