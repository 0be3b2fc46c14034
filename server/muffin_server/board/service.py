"""`BoardService`, the entry point for all board operations. It delegates to the other modules here."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, ParamSpec, Self

from muffin_server import limits
from muffin_server.board import amendments, metadata, reads, verdicts, writes
from muffin_server.board.catalog import FindingCatalog
from muffin_server.board.polling import LongPoller
from muffin_server.board.subtasks.claims import ClaimService
from muffin_server.board.transactions import MAIN_ALIAS, BoardTransactions
from muffin_server.board.validation import (
    CredentialMasker,
    validate_name,
    validate_range,
)
from muffin_server.errors import StoreError
from muffin_server.schemas import (
    AppendResult,
    BoardDescription,
    BoardList,
    Entry,
    EntryPage,
    FindingPage,
    Outcome,
    Redaction,
    RosterMember,
    SubmitResult,
    SubtaskDefinition,
)
from muffin_server.store import open_store
from muffin_server.store.base import Connection, T, run_in_thread
from muffin_server.store.queries import boards
from muffin_server.store.queries.boards import BoardRow
from muffin_server.text import normalize_text

if TYPE_CHECKING:
    from muffin_server.search.repository import WorkingTree

P = ParamSpec("P")


class BoardService:
    """The boards of one store. All methods are thread-safe.

    `location` is an SQLite path or a postgresql:// URL. The board named by `main` always exists, and
    "main" is an alias for it. With a `working_tree`, findings record the branch and can become stale.
    """

    def __init__(
        self,
        location: str,
        main: str = MAIN_ALIAS,
        working_tree: "WorkingTree | None" = None,
        *,
        lock_timeout_seconds: float = limits.LOCK_TIMEOUT_SECONDS,
    ) -> None:
        self.main_board = validate_name("board", main)
        self.location = location
        self.store = open_store(location, lock_timeout_seconds)
        self.transactions = BoardTransactions(self.store, self.main_board, working_tree)
        self.working_tree = working_tree
        self.findings = FindingCatalog(self.transactions)
        self.claims = ClaimService(self.transactions)
        self._poller = LongPoller(self.transactions)
        try:
            self.open_board(self.main_board)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._poller.close()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def waiter_count(self) -> int:
        return self._poller.waiter_count

    @property
    def store_id(self) -> str:
        """A random id that is stored in the database."""
        return self.store.read(boards.get_store_id)

    def check_writable(self) -> None:
        """Raise `StoreError` unless the database accepts writes. No data is changed."""
        self.store.write(boards.check_writable)

    def get_board_key(self, board: str) -> str:
        """Return the normalized key that all spellings and aliases of a board's name share."""
        return self.transactions.get_board_key(board)

    def open_board(
        self,
        board: str,
        task: str | None = None,
        answer_format: str | None = None,
        agents: list[RosterMember] | None = None,
        protocol: str | None = None,
        subtasks: list[SubtaskDefinition] | None = None,
        parent: str | None = None,
        offset: int = 0,
        *,
        may_write: bool = True,
        may_set_vote_rules: bool = True,
    ) -> BoardDescription:
        """Create a board, or set the unset fields of an existing one, and return its description."""
        request = metadata.validate_request(board, task, answer_format, agents, protocol, subtasks, parent)
        validate_range("offset", offset, 0, limits.MAX_STEP)
        return metadata.open_board(self.transactions, request, offset, may_write, may_set_vote_rules)

    def describe_board(self, board: str) -> BoardDescription:
        """Return the description of an existing board, or raise `UnknownBoardError`."""
        return self.transactions.run_read(board, metadata.describe_board)

    def list_boards(self, k: int = 20, offset: int = 0, *, only: str | None = None) -> BoardList:
        """List boards, most recently updated first. `only` restricts the list to one board."""
        return reads.list_boards(self.transactions, k, offset, only)

    def list_children(self, board: str, k: int = limits.MAX_K, offset: int = 0) -> BoardList:
        """List the boards whose `parent` is `board`, most recently updated first."""
        return reads.list_children(self.transactions, board, k, offset)

    def append_finding(
        self,
        board: str,
        agent: str,
        finding: str,
        kind: str | None = None,
        ref: int | None = None,
        step: int | None = None,
        request_id: str | None = None,
        paths: list[str] | None = None,
        pinned: bool = False,
    ) -> AppendResult:
        agent, masker = validate_name("agent", agent), CredentialMasker()
        new_finding = writes.validate_finding("finding", finding, kind, ref, masker)
        if step is not None or paths or pinned:
            step = step and validate_range("step", step, 0, limits.MAX_STEP)
            new_finding = new_finding._replace(step=step, paths=masker.mask_paths(paths), pinned=pinned)
        append = partial(writes.Writer.append, finding=new_finding, request_id=request_id)
        return writes.run_writer(self.transactions, board, agent, new_finding, masker, append)

    def submit_step(
        self,
        board: str,
        agent: str,
        summary: str,
        share_finding: str | None = None,
        answer_choice: str | None = None,
        answer_reason: str | None = None,
        request_id: str | None = None,
        kind: str | None = None,
        ref: int | None = None,
    ) -> SubmitResult:
        agent, masker = validate_name("agent", agent), CredentialMasker()
        new_finding = writes.validate_shared_finding(share_finding, kind, ref, masker)
        new_step = writes.validate_step(summary, answer_choice, answer_reason, new_finding, masker)
        submit = partial(writes.Writer.submit, step=new_step, request_id=request_id)
        return writes.run_writer(self.transactions, board, agent, new_finding, masker, submit)

    def read_peer_findings(
        self,
        board: str,
        agent: str,
        k: int = 10,
        after: int | None = None,
        query: str | None = None,
        include_own: bool = False,
    ) -> FindingPage:
        agent = validate_name("agent", agent)
        reader_key = None if include_own else normalize_text(agent)
        validate_range("k", k, 1, limits.MAX_K)
        words = reads.parse_query(query)
        return self.transactions.run_read(
            board,
            lambda connection, row: reads.read_finding_page(
                self.transactions.create_loader(connection, row), row, reader_key, k, after, words
            ),
        )

    def summarize(
        self,
        board: str,
        answer: str | None = None,
        reason: str | None = None,
        as_of: int | None = None,
        agent: str | None = None,
        draft: str | None = None,
    ) -> Outcome:
        """Return the board's outcome, after recording `answer` as the verdict by `agent` if it is provided.

        `draft` names an agent whose summary and draft are returned whole.
        """
        return verdicts.summarize_board(self.transactions, board, answer, reason, as_of, agent, draft)

    def list_entries(
        self,
        board: str,
        after: int | None = None,
        before: int | None = None,
        limit: int = 200,
        query: str | None = None,
    ) -> EntryPage:
        """Return findings, steps and verdicts in seq order: the first `limit` after `after`, or the latest.

        `before` is an exclusive upper bound on seq. With `query`, only matching findings are returned.
        """
        validate_range("limit", limit, 1, limits.MAX_PAGE_SIZE)
        words = reads.parse_query(query)
        return self.transactions.run_read(
            board,
            lambda connection, row: reads.read_entry_page(
                self.transactions.create_loader(connection, row), row, after, before, limit, words
            ),
        )

    def iterate_entries(self, board: str, after: int = 0, query: str | None = None) -> Iterator[Entry]:
        """Yield every entry that `list_entries` selects after `after`, with one transaction per page."""
        has_more = True
        while has_more:
            page = self.list_entries(board, after, limit=limits.MAX_PAGE_SIZE, query=query)
            yield from page["entries"]
            after, has_more = page["cursor"], page["more"]

    def get_latest_seq(self, board: str) -> int:
        return self.transactions.run_read(board, lambda _, row: row.seq)

    def pin_finding(self, board: str, seq: int, pinned: bool = True) -> None:
        self.transactions.run_write(board, partial(amendments.pin_finding, seq=seq, pinned=pinned))

    def redact_entry(self, board: str, seq: int) -> Redaction:
        """Replace an entry's text with a marker, and rewrite the database's files without it."""
        redact = partial(amendments.redact_entry, key=self.get_board_key(board), seq=seq)
        redaction = self.transactions.run_write(board, redact)
        try:
            self.store.erase_deleted_data()
        except StoreError as error:
            redaction["erase_error"] = str(error)
        return redaction

    def delete_board(self, board: str) -> None:
        """Delete a board and its contents. The main board is emptied instead."""
        self.transactions.run_write(board, self.transactions.delete_board)

    def run_read_transaction(self, board: str, operation: Callable[[Connection, BoardRow], T]) -> T:
        """Run `operation` on a consistent snapshot of the board."""
        return self.transactions.run_read(board, operation)

    def run_write_transaction(self, board: str, operation: Callable[[Connection, BoardRow], T]) -> T:
        """Run `operation` atomically, with the board's row locked."""
        return self.transactions.run_write(board, operation)

    async def call_async(self, method: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a synchronous method of this class without blocking the event loop."""
        function = partial(method, *args, **kwargs)
        # These calls take time proportional to the board's size, so they always use a thread.
        if kwargs.get("query") or method in (self.delete_board, self.redact_entry):
            return await run_in_thread(function)
        return await self.store.run_async(function)

    async def wait_for_change(self, board: str, after: int, timeout_seconds: float) -> bool:
        """Wait until the board's seq exceeds `after`. Return False on timeout."""
        return await self._poller.wait_for_change(board, after, timeout_seconds)

    async def wait_for_findings(
        self,
        board: str,
        agent: str,
        wait: float = 0,
        k: int = 10,
        after: int | None = None,
        query: str | None = None,
        include_own: bool = False,
    ) -> FindingPage:
        """Like `read_peer_findings`, but wait up to `wait` seconds while the result is empty."""

        def read_page(cursor: int | None) -> Awaitable[FindingPage]:
            return self.call_async(
                self.read_peer_findings, board, agent, k, cursor, query=query, include_own=include_own
            )

        return await self._poller.wait_for_findings(board, read_page, after, wait, reads.parse_query(query))

    def release_waiters(self) -> None:
        """End all current and future waits, so that the server can shut down immediately."""
        self._poller.release_waiters()
