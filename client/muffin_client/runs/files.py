"""Each board's run files in MUFFIN_HOME, through which any process can inspect, cancel or resume a run."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from filelock import AsyncFileLock, FileLock, Timeout

from muffin_client.attachments import split_task
from muffin_client.attachments.follow_up import remove_earlier_work
from muffin_client.config.paths import get_home_directory
from muffin_client.errors import MuffinError
from muffin_client.result import Result
from muffin_client.runs.record import read_state
from muffin_client.runs.state import RunState
from muffin_server.credentials import MASK, mask_credentials
from muffin_server.schemas import BoardDescription
from muffin_server.text import normalize_text

_MARKER_DIRECTORY = "begun"


def _get_runs_subdirectory(name: str) -> Path:
    return get_home_directory() / "runs" / name


def _create_runs_subdirectories() -> None:
    """Only writers call this, so that records can be read on a full disk."""
    for name in ("", "records", "locks", _MARKER_DIRECTORY):
        _get_runs_subdirectory(name).mkdir(mode=0o700, exist_ok=True)


def _compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _get_board_stem(board: str) -> str:
    """A board name may be any text, so a file name has its safe characters and a hash."""
    key = normalize_text(board.strip())
    return f"{re.sub(r'[^a-z0-9-]', '', key)[:40]}-{_compute_digest(key)}"


@dataclass(frozen=True)
class RunFiles:
    """The record, lock and marker files of one board's run."""

    stem: str
    """`NAME.STORE.BOARD`: the board's name, and digests of the two ids. In version 1, only `NAME`."""

    @classmethod
    def for_description(cls, description: BoardDescription) -> Self:
        digests = [_compute_digest(description["store_id"]), _compute_digest(description["board_id"])]
        return cls(".".join([_get_board_stem(description["board"]), *digests]))

    @classmethod
    def for_v1_record(cls, board: str) -> Self:
        return cls(_get_board_stem(board))

    @classmethod
    def list_for_board(cls, board: str) -> list[Self]:
        """Return the runs on boards named `board` in all stores, the most recently written first."""
        paths = _get_runs_subdirectory("records").glob(f"{_get_board_stem(board)}*.jsonl")
        return [cls(path.stem) for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns)]

    @classmethod
    def for_board(cls, board: str, store_id: str | None = None) -> Self:
        """Return the most recently written run on a board named `board`, in the given store or in any.

        Use `ownership.find_run_files` instead wherever the board's description is available.
        """
        runs = (run for run in cls.list_for_board(board) if not store_id or run.is_named_for_store(store_id))
        return next(runs, cls.for_v1_record(board))

    @cached_property
    def record_path(self) -> Path:
        return _get_runs_subdirectory("records") / f"{self.stem}.jsonl"

    @cached_property
    def _lock_path(self) -> Path:
        return _get_runs_subdirectory("locks") / f"{self.stem}.lock"

    @cached_property
    def _marker_path(self) -> Path:
        """Exists while the run executes, so that active runs can be listed without probing every lock."""
        return _get_runs_subdirectory(_MARKER_DIRECTORY) / self.stem

    @cached_property
    def _cancellation_path(self) -> Path:
        return self._lock_path.with_suffix(".stop")

    def is_named_for_store(self, store_id: str) -> bool:
        return f".{_compute_digest(store_id)}." in self.stem

    def read_state(self) -> RunState | None:
        return read_state(self.record_path)

    def is_running(self) -> bool:
        if not self._marker_path.exists():
            return False
        try:
            # The timeout covers another process that holds the lock briefly for this same check.
            with FileLock(self._lock_path, timeout=0.004, poll_interval=0.001):
                return False
        except Timeout:
            return True

    def read_result(self) -> Result | None:
        # Check the lock first: a run writes its result before releasing it, so the read cannot miss it.
        is_running = self.is_running()
        state = self.read_state()
        return state.get_result(is_running) if state else None

    @contextmanager
    def hold_lock(self, board: str, timeout_seconds: float = 0.25) -> Iterator[None]:
        """Hold the run's exclusive lock. The operating system releases it if the process dies."""
        _create_runs_subdirectories()
        lock = FileLock(self._lock_path, timeout=timeout_seconds, poll_interval=0.005, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise MuffinError(f"The run on board {board!r} is in progress: its lock is held.") from None
        try:
            self._cancellation_path.unlink(missing_ok=True)
            self._marker_path.touch()
            yield
        finally:
            self._marker_path.unlink(missing_ok=True)
            self._cancellation_path.unlink(missing_ok=True)
            lock.release()

    def request_cancellation(self) -> None:
        self._cancellation_path.touch()

    def is_cancellation_requested(self) -> bool:
        return self._cancellation_path.exists()


def list_active_runs() -> list[RunState]:
    """Return the state of every run that any process is executing."""
    marked_runs = (RunFiles(path.name) for path in _get_runs_subdirectory(_MARKER_DIRECTORY).glob("*"))
    return [state for files in marked_runs if files.is_running() and (state := files.read_state())]


def create_start_lock() -> AsyncFileLock:
    """Hold this lock from listing the active runs until a new run starts, so that servers do not race."""
    _create_runs_subdirectories()
    path = _get_runs_subdirectory("locks") / "starting"
    return AsyncFileLock(path, timeout=10, poll_interval=0.005, run_in_executor=False)


def create_board_name_prefix(task: str) -> str:
    """Return up to three words of the instruction, without credentials: a board's name is not masked."""
    instruction, _ = split_task(remove_earlier_work(task))
    text = mask_credentials(instruction[:1000])[0].replace(MASK, "")
    words = [word for word in re.findall(r"[^\W\d_]+", text[:300].lower()) if len(word) > 3]
    return "-".join(words[:3])[:24].strip("-") or "run"


def generate_board_name(task: str) -> str:
    return f"{create_board_name_prefix(task)}-{secrets.token_hex(4)}"
