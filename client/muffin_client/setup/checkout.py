"""Locates a repository, and the board that `init` recorded in it. `serve` and `hook` import this module."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from muffin_client.setup.instructions import find_board_name
from muffin_server.search.git import GitDirectory


class Checkout(NamedTuple):
    root: Path
    main_worktree: Path
    """The root of the main worktree, which is the same for all worktrees of a repository."""

    @classmethod
    def from_directory(cls, directory: Path) -> "Checkout":
        """Return the Git checkout that contains `directory`. Outside Git, `directory` is the root."""
        root = next((path for path in (directory, *directory.parents) if (path / ".git").exists()), directory)
        if not (root / ".git").is_file():
            return cls(root, root)
        git_directory = GitDirectory(root).common_directory
        return cls(root, git_directory.parent if git_directory.name == ".git" else git_directory)

    def read_board_name(self) -> str | None:
        """Return the board that an earlier `init` recorded in AGENTS.md, in this or the main worktree."""
        for directory in (self.root, self.main_worktree):
            with suppress(OSError):
                if board := find_board_name((directory / "AGENTS.md").read_text("utf-8-sig", "replace")):
                    return board
        return None

    def derive_board_name(self) -> str:
        """Return a name that all worktrees share, and that differs between same-named repositories."""
        stem = "-".join(re.findall(r"\w+", self.main_worktree.name.lower()))[:40] or "repository"
        return f"{stem}-{hashlib.sha256(os.fsencode(self.main_worktree)).hexdigest()[:6]}"


def find_initialized_root() -> Path | None:
    """Return the root of the checkout that contains the working directory, if `init` has set it up."""
    checkout = _find_current_checkout()
    return checkout.root if checkout and checkout.read_board_name() else None


def find_repository_board() -> str | None:
    """Return the board that `init` recorded in the checkout that contains the working directory."""
    checkout = _find_current_checkout()
    return checkout.read_board_name() if checkout else None


def _find_current_checkout() -> Checkout | None:
    try:
        return Checkout.from_directory(Path.cwd())
    except OSError:  # The working directory has been deleted, or a parent is not searchable.
        return None
