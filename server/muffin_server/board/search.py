"""Ranked search of a board: by query, and by relevance to an agent's prompt or files."""

from collections.abc import Collection, Sequence
from typing import TypedDict

from muffin_server import limits
from muffin_server.board.findings.loader import FindingLoader, measure_finding
from muffin_server.board.service import BoardService
from muffin_server.board.validation import validate_range, validate_text
from muffin_server.schemas import Finding
from muffin_server.search.ranking import rank_findings
from muffin_server.search.relevance import select_relevant_seqs
from muffin_server.store.base import Connection
from muffin_server.store.queries.boards import BoardRow
from muffin_server.store.queries.findings import find_finding
from muffin_server.store.search.terms import extract_query_terms
from muffin_server.text import normalize_text

_LOAD_BATCH_SIZE = 10


class SearchResult(TypedDict):
    findings: list[Finding]
    """Best first."""
    total_matches: int
    """The number of findings that contain any word of the query."""
    total_is_lower_bound: bool
    dropped: int
    """How many of the best `k` findings were omitted, worst first, to fit the result size limit."""


def search_findings(
    boards: BoardService,
    board: str,
    query: str,
    k: int = 10,
    max_length: int | None = limits.MAX_RESULT_FINDINGS_LENGTH,
) -> SearchResult:
    """Return the `k` findings that best match `query`, within `max_length` characters unless it is None."""
    terms = extract_query_terms(validate_text("query", query, limits.MAX_QUERY_LENGTH))
    validate_range("k", k, 1, limits.MAX_K)

    def read_result(connection: Connection, row: BoardRow) -> SearchResult:
        ranking = rank_findings(connection, row, terms, k)
        loader = FindingLoader(connection, row.id, boards.working_tree)
        findings = loader.load_findings([match.seq for match in ranking.matches[:k]])
        loaded_count, total_length = len(findings), sum(map(measure_finding, findings))
        while max_length is not None and total_length > max_length and len(findings) > 1:
            total_length -= measure_finding(findings.pop())
        return SearchResult(
            findings=findings,
            total_matches=ranking.total_matches,
            total_is_lower_bound=ranking.total_is_lower_bound,
            dropped=loaded_count - len(findings),
        )

    return boards.run_read_transaction(board, read_result)


def find_relevant_findings(
    boards: BoardService,
    board: str,
    prompt: str = "",
    paths: Sequence[str] = (),
    excluded_seqs: Collection[int] = (),
    excluded_agent: str | None = None,
    k: int = 3,
) -> list[Finding]:
    """Return up to `k` findings that name one of `paths` or fit `prompt`, best first.

    Resolved findings are omitted, as are resolutions other than a child board's revised verdict.
    A corrected finding includes its correction.
    """
    relative_paths = list(map(boards.transactions.normalize_path, paths))
    excluded_seq_set = set(excluded_seqs)
    excluded_key = excluded_agent and normalize_text(excluded_agent)

    def read_findings(connection: Connection, row: BoardRow) -> list[Finding]:
        relevant_seqs = select_relevant_seqs(connection, row, prompt, relative_paths)
        seqs = [seq for seq in relevant_seqs if seq not in excluded_seq_set][: limits.MAX_K]
        loader = FindingLoader(connection, row.id, boards.working_tree)
        findings: list[Finding] = []
        while seqs and len(findings) < k:
            findings += [
                finding
                for finding in loader.load_findings(seqs[:_LOAD_BATCH_SIZE])
                if "resolution" not in finding
                and (finding["kind"] != "resolution" or _is_child_verdict(connection, row, finding["seq"]))
                and normalize_text(finding["agent"]) != excluded_key
            ]
            del seqs[:_LOAD_BATCH_SIZE]
        return findings[:k]

    return boards.run_read_transaction(board, read_findings)


def _is_child_verdict(connection: Connection, board: BoardRow, seq: int) -> bool:
    finding = find_finding(connection, board.id, seq)
    return bool(finding and finding.origin)
