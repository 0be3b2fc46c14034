"""The identifier of a model call or tool call within a run.

Run records store `str(key)`, and a resumed run looks up billed replies by it, so the format is fixed:

    plan                 the planner; `plan/outline` if it sees the attachments' names only
    direct               the direct answer; `direct/check` confirms it
    AGENT/STEP           an agent's step
    AGENT/STEP/COUNT     a model call of that step, after COUNT tool calls
    AGENT/STEP/tool-N    the Nth tool call of that step
    verdict/SEQ          the summarizer selects a candidate, with the board as of SEQ
    response/SEQ         the summarizer writes the response to an open task
    sample/N             the Nth sample of an evaluation baseline

A model call that is repeated after an unreadable reply has the suffix `/again`. A call whose input
exceeds the context is replaced by two with the suffixes `/half-1` and `/half-2`.
"""

from dataclasses import dataclass, replace
from typing import Self

_REPAIR_SUFFIX = "again"
_CHECK_SUFFIX = "check"
_SUMMARIZER_NAMES = ("verdict", "response")
COORDINATOR_NAMES = ("plan", "direct", "sample", *_SUMMARIZER_NAMES)
"""An agent with one of these names would share its keys with the coordinator's calls."""


@dataclass(frozen=True)
class CallKey:
    name: str
    """An agent's name, or `plan`, `direct`, `verdict`, `response` or `sample`."""
    number: int | None = None
    """The step number, the sample number or the board's `seq`."""
    suffixes: tuple[str, ...] = ()

    def __str__(self) -> str:
        prefix = self.name if self.number is None else f"{self.name}/{self.number}"
        return "/".join((prefix, *self.suffixes))

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`. The number is the first decimal segment after the name."""
        segments = text.split("/")
        for index, segment in enumerate(segments[1:], 1):
            if segment.isdecimal():
                return cls("/".join(segments[:index]), int(segment), tuple(segments[index + 1 :]))
        return cls(segments[0], None, tuple(segments[1:]))

    @classmethod
    def for_plan(cls) -> Self:
        return cls("plan")

    @classmethod
    def for_direct_answer(cls) -> Self:
        return cls("direct")

    @classmethod
    def for_direct_check(cls) -> Self:
        return cls("direct", None, (_CHECK_SUFFIX,))

    @classmethod
    def for_step(cls, agent: str, step: int) -> Self:
        return cls(agent, step)

    @classmethod
    def for_verdict(cls, as_of: int) -> Self:
        return cls("verdict", as_of)

    @classmethod
    def for_response(cls, as_of: int) -> Self:
        return cls("response", as_of)

    @classmethod
    def for_sample(cls, sample_number: int) -> Self:
        return cls("sample", sample_number)

    def with_suffix(self, suffix: str) -> Self:
        return replace(self, suffixes=(*self.suffixes, suffix))

    def with_repair(self) -> Self:
        """The key of the call that repeats this one after an unreadable or truncated reply."""
        return self.with_suffix(_REPAIR_SUFFIX)

    def with_half(self, half_number: int) -> Self:
        """The key of the call that gets the first or the second half of this call's input."""
        return self.with_suffix(f"half-{half_number}")

    def with_tool_turn(self, tool_call_count: int) -> Self:
        """The key of this step's model call after `tool_call_count` tool calls."""
        return self.with_suffix(str(tool_call_count))

    def with_tool_call(self, tool_call_number: int) -> Self:
        """The key of one of this step's tool calls, numbered from 1."""
        return self.with_suffix(f"tool-{tool_call_number}")

    @property
    def is_repair(self) -> bool:
        return self.suffixes[-1:] == (_REPAIR_SUFFIX,)

    @property
    def is_check(self) -> bool:
        return _CHECK_SUFFIX in self.suffixes

    @property
    def is_summarizer(self) -> bool:
        return self.number is not None and self.name in _SUMMARIZER_NAMES

    @property
    def step(self) -> int | None:
        """The number of an agent's step or of a baseline's sample. None for every other call."""
        return None if self.is_summarizer else self.number
