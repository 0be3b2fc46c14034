"""Builds the second request after a truncated or unparsable reply."""

from dataclasses import replace

from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.events import Called
from muffin_client.models.base import Message
from muffin_prompts import render_template
from muffin_prompts.parsers.thinking import strip_thinking

_MAX_EXCERPT_LENGTH = 1000
# A truncated reply is often a repetition loop, which the model continues if it sees too much of it.
_MAX_TRUNCATED_EXCERPT_LENGTH = 150


def build_repair_spec(spec: CallSpec, reply: Called) -> CallSpec:
    """Extend the conversation of `spec` with an excerpt of `reply` and a request to reply again."""
    max_length = _MAX_TRUNCATED_EXCERPT_LENGTH if reply.cut else _MAX_EXCERPT_LENGTH
    repair_messages = []
    if excerpt := strip_thinking(reply.text)[:max_length]:
        repair_messages = [
            Message("assistant", excerpt),
            Message("user", render_template("repair", cut=reply.cut)),
        ]
    return replace(
        spec,
        key=spec.key.with_repair(),
        build_prompts=lambda: ([*prompt, *repair_messages] for prompt in spec.build_prompts()),
    )


def is_truncated_by_thinking(reply: Called) -> bool:
    """Return whether `reply` reached its token limit after spending tokens on reasoning."""
    return reply.cut and bool(reply.thinking or not strip_thinking(reply.text))
