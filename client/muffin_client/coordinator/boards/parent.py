"""What a run on a child board reads from its parent board, and posts there."""

from mcp import Client

from muffin_client.attachments import split_task
from muffin_client.coordinator.board_client import OBSERVER_NAME, BoardClient, BoardRefusedError
from muffin_client.errors import MuffinError
from muffin_client.events import Finding
from muffin_client.result import Result
from muffin_client.runs.privacy import hide_provider_errors
from muffin_client.runs.record import Run
from muffin_server import limits
from muffin_server.schemas import REDACTION_MARKER, VERDICT_PREFIX
from muffin_server.text import truncate_text

_STALE_LABEL = "(stale: a file that this finding names has changed since) "


async def copy_parent_findings(run: Run, client: Client, parent: str) -> None:
    """Copy the parent's latest findings, and those that best match the task, under their authors' names."""
    board, parent_board = BoardClient(client, run.board), BoardClient(client, parent)
    try:
        latest_page = await parent_board.read_peer_findings(OBSERVER_NAME, max(1, run.options.window))
        query = (split_task(run.task)[0] or run.task)[: limits.MAX_QUERY_LENGTH]
        matches, _ = await parent_board.search_findings(query)
    except BoardRefusedError as error:
        run.emit_warning(f"The findings of board {parent} were not read: {error}")
        return
    findings = {
        finding.seq: finding for finding in (*matches, *latest_page.findings) if _is_copyable(finding)
    }
    for seq, finding in sorted(findings.items()):
        kind = "warning" if finding.kind == "warning" else "finding"
        label = _STALE_LABEL if finding.stale else ""
        # Masking may have lengthened the stored text beyond the limit.
        text = truncate_text(label + finding.finding, limits.MAX_FINDING_LENGTH)
        await board.append_finding(finding.agent, f"parent/{seq}", text, kind, None)
    if findings:
        run.emit_note(f"Copied the {len(findings)} latest or most relevant findings of board {parent}.")


def _is_copyable(finding: Finding) -> bool:
    """A challenge, a resolution and a challenged finding would mislead without their counterparts."""
    if finding.corrected or finding.challenged or finding.finding == REDACTION_MARKER:
        return False
    is_revised_verdict = finding.finding.startswith(VERDICT_PREFIX)
    return is_revised_verdict or finding.kind not in ("challenge", "resolution")


async def post_answer_on_parent(run: Run, client: Client, parent: str, result: Result) -> None:
    """A board posts only a recorded verdict on its parent, and a decisive vote has none."""
    board = BoardClient(client, run.board)
    try:
        if (await board.summarize())["basis"] != "reviewed":
            # `result.reason` ends with the warnings, which may quote a provider's error.
            reason = truncate_text(hide_provider_errors(result).reason or "", limits.MAX_REASON_LENGTH)
            await board.summarize(answer=result.answer, reason=reason)
    except MuffinError as error:
        run.emit_note(f"The answer was not posted on board {parent}: {error}")
