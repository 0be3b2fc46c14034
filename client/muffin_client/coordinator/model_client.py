"""The entry point for all model calls of a run. The components are in `muffin_client.coordinator.calls`."""

import logging
import math
from collections.abc import Callable
from typing import TypeVar

from muffin_client.coordinator.calls.billing import BilledCall
from muffin_client.coordinator.calls.budget import TokenBudget
from muffin_client.coordinator.calls.caching import mark_task_prefix
from muffin_client.coordinator.calls.repair import build_repair_spec, is_truncated_by_thinking
from muffin_client.coordinator.calls.retry import RetryPolicy, call_with_retries
from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.errors import ContextLengthError, ProviderError, ReplyError, TransientError
from muffin_client.events import Called
from muffin_client.models.base import RunContext
from muffin_client.models.handle import ModelHandles
from muffin_client.models.tokens import estimate_prompt_tokens
from muffin_client.runs.record import Run
from muffin_client.runs.requests import RequestEncoder

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_ATTEMPTS = 7
INITIAL_BACKOFF_SECONDS = 0.25
RETRY_DEADLINE_SECONDS = 180
_MAX_REASONING_TOKEN_LIMIT = 65_536


class ModelClient:
    """With `allow_degraded`, a call that exhausts its retries raises `TransientError`, and the team
    continues without that agent or the summarizer. Otherwise it raises `ProviderError`, which ends the run.
    """

    def __init__(self, run: Run, models: ModelHandles, allow_degraded: bool = True) -> None:
        self.run = run
        self.budget = TokenBudget(run)
        self._models = models
        self._allow_degraded = allow_degraded
        self._retry_policy = RetryPolicy(MAX_ATTEMPTS, INITIAL_BACKOFF_SECONDS, RETRY_DEADLINE_SECONDS)
        self._request_encoder = RequestEncoder()
        earlier_replies = [(reply.text, reply.usage) for reply in run.state.replies.values()]
        self._run_context = RunContext(run.board, earlier_replies)
        # The estimated size of the shortest prompt that each model rejected. It is kept per run,
        # because handles are shared by an evaluation, whose other questions must still be sent.
        self._min_rejected_estimates: dict[str, int] = {}

    def supports_tools(self, model: str) -> bool:
        """False if `model` is known not to call tools, as after a `ToolsUnsupportedError`."""
        return self._models[model].backend.capabilities.supports_tools

    async def call_and_parse(
        self, spec: CallSpec, parse_reply: Callable[[str], T | None], first_reply: Called | None = None
    ) -> T:
        """Return the parsed reply. A truncated or unparsable reply is requested once more.

        `first_reply` is the reply to `spec`, if the caller already has it.
        """
        reply = first_reply or await self.call_model(spec)
        if not reply.cut and (parsed := parse_reply(reply.text)):
            return parsed
        logger.info("The reply to call %s is %s", spec.key, "truncated" if reply.cut else "unparsable")
        handle = self._models[spec.model]
        if is_truncated_by_thinking(reply) and self.run.options.max_tokens is None:
            handle.max_tokens = min(2 * handle.max_tokens, _MAX_REASONING_TOKEN_LIMIT)
        reply = await self.call_model(build_repair_spec(spec, reply))
        if reply.cut:
            raise ReplyError(
                f"its reply was truncated after {reply.usage.completion_tokens:,} tokens (--max-tokens)"
            )
        if parsed := parse_reply(reply.text):
            return parsed
        raise ReplyError("its reply could not be parsed in two attempts")

    async def call_model(self, spec: CallSpec) -> Called:
        """Return the recorded reply for `spec.key`, or call the model with the longest prompt that fits."""
        if recorded_reply := self.run.state.replies.get(str(spec.key)):
            logger.debug("Replaying call %s from the run record", spec.key)
            return recorded_reply
        handle = self._models[spec.model]
        cause = "the model already rejected a shorter prompt"
        for messages in spec.build_prompts():
            prompt_estimate = estimate_prompt_tokens(messages, spec.tools)
            if prompt_estimate >= self._min_rejected_estimates.get(spec.model, math.inf):
                continue
            if spec.agent:
                messages = mark_task_prefix(messages, self.run.task)
            call = BilledCall(
                self.run,
                self.budget,
                self._request_encoder,
                self._run_context,
                handle,
                spec,
                messages,
                prompt_estimate,
            )
            try:
                return await self._send_with_retries(call)
            except ContextLengthError as error:
                logger.info(
                    "Call %s exceeds the context length at about %d tokens", spec.key, prompt_estimate
                )
                self._min_rejected_estimates[spec.model] = min(
                    prompt_estimate, self._min_rejected_estimates.get(spec.model, prompt_estimate)
                )
                cause = str(error)
        raise ContextLengthError(
            f"The task does not fit in the context of {spec.model}: {cause}\n"
            "Shorten the task, or use a model with a longer context."
        )

    async def _send_with_retries(self, call: BilledCall) -> Called:
        try:
            return await call_with_retries(
                call.send_request, self._retry_policy, call.handle.throttle, self.run.emit_note
            )
        except TransientError as error:
            if self._allow_degraded:
                raise
            raise ProviderError(str(error)) from None
