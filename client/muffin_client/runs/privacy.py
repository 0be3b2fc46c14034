"""Removes from a result what only the server's owner may read."""

from muffin_client.result import Result
from muffin_server.credentials import mask_credentials

_HIDDEN_ERROR = "The run failed. Only the server's owner can read the error."
_HIDDEN_DROP_REASON = "only the server's owner can read the reason"


def hide_provider_errors(result: Result) -> Result:
    """Return `result` for a limited token. A provider's error may name an account, a URL or part of a key.

    Warnings are free text that may quote such an error, so all of them are replaced by their count.
    Credentials in the models' text are masked, as on the board.
    """
    warning_count = len(result.warnings)
    warnings = [f"Warnings that only the server's owner can read: {warning_count}."] if warning_count else []
    reason, stop_reason = result.reason, result.stop_reason
    for private_text in [*result.warnings, result.error, *(agent.dropped for agent in result.agents)]:
        if private_text:
            reason = reason and reason.replace(private_text, "").strip()
            stop_reason = stop_reason and stop_reason.replace(private_text, _HIDDEN_DROP_REASON)
    agents = [
        agent.model_copy(
            update={"dropped": agent.dropped and _HIDDEN_DROP_REASON, "answer": _mask_text(agent.answer)}
        )
        for agent in result.agents
    ]
    return result.model_copy(
        update={
            "error": result.error and _HIDDEN_ERROR,
            "answer": _mask_text(result.answer),
            "reason": _mask_text(reason and " ".join([reason, *warnings])),
            "stop_reason": stop_reason,
            "warnings": warnings,
            "agents": agents,
        }
    )


def _mask_text(text: str | None) -> str | None:
    return text and mask_credentials(text)[0]
