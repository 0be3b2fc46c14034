"""Claiming and releasing subtasks. Each change holds the board's row lock and uses the database's clock."""

import math
from collections.abc import Callable

from muffin_server import limits
from muffin_server.board import writes
from muffin_server.board.findings.paths import paths_overlap
from muffin_server.board.subtasks import definitions
from muffin_server.board.transactions import BoardTransactions
from muffin_server.board.validation import CredentialMasker, format_value, validate_name, validate_range
from muffin_server.errors import BoardError
from muffin_server.schemas import ClaimResult, ReleaseResult, Subtask
from muffin_server.store.base import Connection
from muffin_server.store.queries import findings, subtasks
from muffin_server.store.queries.boards import BoardRow
from muffin_server.store.queries.subtasks import SubtaskRow
from muffin_server.text import normalize_text

MAX_LISTED_BLOCKERS = 10


class ClaimService:
    def __init__(self, transactions: BoardTransactions) -> None:
        self._transactions = transactions

    def claim_subtask(
        self,
        board: str,
        agent: str,
        subtask: str | None = None,
        paths: list[str] | None = None,
        ttl: float | None = None,
    ) -> ClaimResult:
        """Claim, create or renew `subtask`, or claim the next open subtask if none is named."""
        masker = CredentialMasker()
        agent = validate_name("agent", agent)
        name = subtask and subtask.strip() and definitions.validate_subtask_name("subtask", subtask, masker)
        claimed_paths = list(dict.fromkeys(map(self._transactions.normalize_path, masker.mask_paths(paths))))
        if ttl and not 0 < ttl <= limits.MAX_LEASE_SECONDS:
            raise BoardError(
                f"`ttl` must be positive and at most {limits.MAX_LEASE_SECONDS:,} seconds; "
                f"got {format_value(ttl)}."
            )

        def claim(connection: Connection, row: BoardRow) -> ClaimResult:
            request = _ClaimRequest(connection, row.id, agent, claimed_paths, math.ceil((ttl or 0) * 1000))
            result = request.claim_named(name) if name else request.claim_next()
            return {**result, "masked": masker.masked_count}

        return self._transactions.run_write(board, claim)

    def release_subtask(
        self, board: str, agent: str, subtask: str, done: bool = False, result: str | None = None
    ) -> ReleaseResult:
        """End the agent's claim, and append `result` as a finding in the same transaction."""
        masker = CredentialMasker()
        agent = validate_name("agent", agent)
        agent_key = normalize_text(agent)
        name = definitions.validate_subtask_name("subtask", subtask, masker)
        text = masker.mask_optional_text("result", result, limits.MAX_FINDING_LENGTH)

        def release(connection: Connection, board_row: BoardRow) -> ReleaseResult:
            now_ms = subtasks.get_clock_ms(connection)
            row = subtasks.find_subtask(connection, board_row.id, normalize_text(name))
            if not row:
                raise BoardError(f"There is no subtask {name!r} on this board. open_board lists them.")
            status = definitions.get_status(row, now_ms)
            # An expired lease can still be released, unless another agent has claimed the subtask since.
            if row.holder_key != agent_key and (done or text or status in ("claimed", "done")):
                raise BoardError(_describe_unheld_subtask(row, agent, now_ms))
            if row.holder_key == agent_key and not _is_release_retry(connection, board_row.id, row, text):
                finding = writes.NewFinding(text, "finding", None, None, tuple(row.paths)) if text else None
                row.result_seq = self._append_result(connection, board_row, agent, finding)
                _end_lease(connection, board_row.id, row, done)
            return ReleaseResult(
                subtask=row.name,
                status=definitions.get_status(row, now_ms),
                seq=row.result_seq if text else None,
                masked=masker.masked_count,
            )

        return self._transactions.run_write(board, release)

    def list_subtasks(self, board: str, limit: int = limits.MAX_PAGE_SIZE, offset: int = 0) -> list[Subtask]:
        """Return a page of the subtasks that are not done, earliest first, followed by the done ones."""
        validate_range("limit", limit, 1, limits.MAX_STEP)
        validate_range("offset", offset, 0, limits.MAX_STEP)
        return self._transactions.run_read(
            board, lambda connection, row: definitions.list_subtasks(connection, row.id, limit, offset)
        )

    def list_claims(self, board: str, agent: str | None = None, path: str | None = None) -> list[Subtask]:
        """Return the unexpired claims: all, or only those by `agent` and those that overlap `path`."""
        path = path and self._transactions.normalize_path(path)

        def read_claims(connection: Connection, board_row: BoardRow) -> list[Subtask]:
            now_ms = subtasks.get_clock_ms(connection)
            return [
                definitions.describe_subtask(row, now_ms)
                for row in _list_leases(connection, board_row.id, now_ms, agent)
                if not path or any(paths_overlap(path, claimed_path) for claimed_path in row.paths)
            ]

        return self._transactions.run_read(board, read_claims)

    def renew_leases(self, board: str, agent: str) -> int:
        """Extend each of the agent's unexpired leases by its own `ttl`, and return how many there are."""

        def renew(connection: Connection, board_id: int, row: SubtaskRow, now_ms: int) -> None:
            row.expires_ms = now_ms + (row.ttl_ms or 0)
            subtasks.upsert_subtask(connection, board_id, row)

        return len(self._update_leases(board, agent, renew))

    def release_claims(self, board: str, agent: str) -> list[str]:
        """Reopen the subtasks that the agent holds, and return their names."""
        return self._update_leases(
            board, agent, lambda connection, board_id, row, _: _end_lease(connection, board_id, row, False)
        )

    def _update_leases(
        self, board: str, agent: str, update: Callable[[Connection, int, SubtaskRow, int], None]
    ) -> list[str]:
        def update_all(connection: Connection, board_row: BoardRow) -> list[str]:
            now_ms = subtasks.get_clock_ms(connection)
            rows = _list_leases(connection, board_row.id, now_ms, agent)
            for row in rows:
                update(connection, board_row.id, row, now_ms)
            return [row.name for row in rows]

        # Most agents hold no lease, and then the call takes no write lock.
        is_holder = self.list_claims(board, validate_name("agent", agent))
        return self._transactions.run_write(board, update_all) if is_holder else []

    def _append_result(
        self, connection: Connection, board: BoardRow, agent: str, finding: writes.NewFinding | None
    ) -> int | None:
        if not finding:
            return None
        context = writes.capture_context(self._transactions.working_tree, finding)
        return writes.Writer(connection, board, agent, context).append(finding, None)["seq"]


class _ClaimRequest:
    """Decides one claim. The caller must hold the board's row lock."""

    def __init__(self, connection: Connection, board_id: int, agent: str, paths: list[str], ttl_ms: int):
        self._connection = connection
        self._board_id = board_id
        self._agent = agent
        self._agent_key = normalize_text(agent)
        self._paths = paths
        self._ttl_ms = ttl_ms
        self._now_ms = subtasks.get_clock_ms(connection)

    def claim_named(self, name: str) -> ClaimResult:
        connection, board_id, key = self._connection, self._board_id, normalize_text(name)
        row = subtasks.find_subtask(connection, board_id, key) or SubtaskRow(
            key, subtasks.count_subtasks(connection, board_id) + 1, name
        )
        if row.done:
            return self._build_result(row, row, "It is already done.")
        if row.is_leased(self._now_ms) and row.holder_key != self._agent_key:
            return self._build_result(row, row, "Another agent holds it.")
        if row.blocker_count:
            return self._build_result(
                row, None, f"It depends on unfinished work: {self._format_blockers(row)}."
            )
        return self._claim_unless_overlapping(row)

    def claim_next(self) -> ClaimResult:
        refusal = None
        for row in subtasks.iterate_available(self._connection, self._board_id, self._now_ms):
            result = self._claim_unless_overlapping(row)
            if result["granted"] or self._paths:
                return result
            refusal = refusal or result
        reason = "No subtask is open: any that exist are claimed, blocked or done. Name one to create it."
        return refusal or self._build_result(None, None, reason)

    def _claim_unless_overlapping(self, row: SubtaskRow) -> ClaimResult:
        paths = self._paths or row.paths
        for lease in subtasks.list_leases(self._connection, self._board_id, self._now_ms) if paths else []:
            if lease.holder_key == self._agent_key:
                continue
            for path in paths:
                if other := next((other for other in lease.paths if paths_overlap(path, other)), None):
                    reason = f"Path {path!r} overlaps {other!r} of the claimed subtask {lease.name!r}."
                    return self._build_result(row, lease, reason)
        previous_ttl_ms = row.ttl_ms if row.holder_key == self._agent_key else None
        row.ttl_ms = self._ttl_ms or previous_ttl_ms or limits.DEFAULT_LEASE_SECONDS * 1000
        row.holder_key, row.holder, row.paths = self._agent_key, self._agent, paths
        row.expires_ms = self._now_ms + row.ttl_ms
        subtasks.upsert_subtask(self._connection, self._board_id, row)
        return self._build_result(row, row, None)

    def _format_blockers(self, row: SubtaskRow) -> str:
        dependencies = (
            subtasks.find_subtask(self._connection, self._board_id, normalize_text(name))
            for name in row.depends_on
        )
        names = [repr(dependency.name) for dependency in dependencies if dependency and not dependency.done]
        omitted_count = len(names) - MAX_LISTED_BLOCKERS
        return ", ".join(names[:MAX_LISTED_BLOCKERS]) + (f" and {omitted_count} more" * (omitted_count > 0))

    def _build_result(
        self, row: SubtaskRow | None, lease: SubtaskRow | None, refusal_reason: str | None
    ) -> ClaimResult:
        return ClaimResult(
            granted=refusal_reason is None,
            subtask=row.name if row else None,
            holder=lease.holder if lease else None,
            expires_at=definitions.describe_subtask(lease, self._now_ms)["expires_at"] if lease else None,
            description=row.description if row else None,
            reason=refusal_reason,
            masked=0,
        )


def _list_leases(connection: Connection, board_id: int, now_ms: int, agent: str | None) -> list[SubtaskRow]:
    agent_key = agent and normalize_text(agent.strip())
    rows = subtasks.list_leases(connection, board_id, now_ms)
    return sorted((row for row in rows if agent_key in (None, row.holder_key)), key=lambda row: row.position)


def _is_release_retry(connection: Connection, board_id: int, row: SubtaskRow, text: str | None) -> bool:
    """Return whether the subtask is already done, and the result `text` is absent or already posted."""
    if not (row.done and text):
        return bool(row.done)
    posted = findings.find_finding(connection, board_id, row.result_seq) if row.result_seq else None
    if posted and posted.redacted:  # A retry must not restore the text, and cannot be told from a new result.
        raise BoardError(f"The result of {row.name!r} was redacted. Post a new one with append_finding.")
    return bool(posted and posted.finding == text)


def _end_lease(connection: Connection, board_id: int, row: SubtaskRow, done: bool) -> None:
    row.expires_ms = row.ttl_ms = None
    if done and not row.done:
        # The holder is kept, so that a retry of the release is recognized.
        row.done = 1
        subtasks.unblock_dependents(connection, board_id, row.key)
    elif not row.done:
        row.holder_key = row.holder = None
    subtasks.upsert_subtask(connection, board_id, row)


def _describe_unheld_subtask(row: SubtaskRow, agent: str, now_ms: int) -> str:
    if row.done:
        cause = f"{row.holder!r} has finished it"
    else:
        cause = f"{row.holder!r} holds it" if row.is_leased(now_ms) else "call claim_subtask first"
    return (
        f"Agent {agent!r} does not hold subtask {row.name!r}: {cause}. "
        "Nothing was stored; share any result with append_finding."
    )
