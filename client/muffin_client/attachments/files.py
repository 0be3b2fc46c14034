"""Collects the files to attach, and reports what was attached and skipped."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from muffin_client.attachments.decoding import (
    MAX_DOCUMENT_BYTES,
    FileText,
    UnreadableFileError,
    read_text_stream,
)
from muffin_client.attachments.ignore_rules import IgnoreRules
from muffin_client.attachments.task_format import Attachment, format_attachment
from muffin_client.config.paths import get_config_path
from muffin_client.errors import UsageError
from muffin_server import limits

_IGNORED = "git-ignored"
_MAX_WARNING_COUNT = 10
# The terminal truncates a longer message.
_MAX_NOTE_LENGTH = 300


def read_file_text(path: Path, name: str) -> FileText:
    """Read a UTF-8, PDF or DOCX file. Errors refer to it as `name`."""
    try:
        with path.open("rb") as file:
            suffix = path.suffix.lower()
            if suffix not in (".pdf", ".docx"):
                return FileText(read_text_stream(file, name))
            if os.fstat(file.fileno()).st_size > MAX_DOCUMENT_BYTES:
                raise UsageError(f"{name} is larger than {MAX_DOCUMENT_BYTES:,} bytes.")
            if suffix == ".pdf":
                from muffin_client.attachments.pdf_text import read_pdf_text

                return read_pdf_text(file, name)
            from muffin_client.attachments.docx_text import read_docx_text

            return read_docx_text(file, name)
    except OSError as error:
        raise UnreadableFileError(f"Cannot read {name}: {error.strerror}.") from None


@dataclass
class AttachmentCollector:
    """Accumulates attachments. A file that is added twice is attached once."""

    attachments: list[Attachment] = field(default_factory=list)
    _warnings: list[str] = field(default_factory=list)
    _skipped_entries: list[str] = field(default_factory=list)
    _attached_paths: set[Path] = field(default_factory=set)
    _total_length: int = 0

    def add_paths(self, paths: Iterable[Path | str] | Path | str) -> None:
        """Add files and directories that the user named. A named file is attached even if it is ignored."""
        for name in [paths] if isinstance(paths, Path | str) else paths:
            # `Path("")` is the working directory, which an unset shell variable must not attach.
            if name == "" or not isinstance(name, str | os.PathLike):
                actual = "an empty string" if name == "" else type(name).__name__
                raise UsageError(f"Each item of `attach` must be a path; got {actual}.")
            path = _expand_home(Path(name))
            if path.is_dir():
                self._add_named_directory(_load_rules(path), _get_display_path(path))
            else:
                self._add_file(path, _get_display_path(path))

    def add_restricted_path(self, requested_path: str, roots: Sequence[Path]) -> None:
        """Add a path that a model named, only if attaching one of the directories `roots` would add it."""
        root, relative_path = _find_root(requested_path, roots)
        rules = _load_rules(root)
        for name in relative_path.parts:
            path = rules.directory / name
            if not os.path.lexists(path):
                raise UsageError(f"Cannot attach {requested_path!r}: {name!r} does not exist.")
            # On a case-insensitive file system, another spelling would not match the ignore rules.
            if name not in _list_entry_names(rules.directory):
                raise UsageError(
                    f"Cannot attach {requested_path!r}: {name!r} is spelled differently on disk."
                )
            if reason := _get_skip_reason(rules, name):
                raise UsageError(f"Cannot attach {requested_path!r}: {name!r} is {reason}.")
            if path.is_dir():
                rules = rules.enter_directory(name)
        path = root.resolve() / relative_path
        display_path = relative_path if root == roots[0] else root / relative_path
        if path.is_dir():
            self._add_named_directory(rules, display_path)
        else:
            self._add_file(path, display_path)

    def format_notes(self) -> list[str]:
        """Return short messages that together list every attached file and every skipped entry."""
        names = [attachment.name for attachment in self.attachments]
        return [*_format_list("Attached", names), *_format_list("Skipped", self._skipped_entries)]

    def format_warnings(self) -> list[str]:
        """Return the cause for each file or page that could not be read, or a count if there are many."""
        omitted_count = len(self._warnings) - _MAX_WARNING_COUNT
        if omitted_count <= 0:
            return list(self._warnings)
        summary = f"{omitted_count} more files were not fully read; the run's progress messages list them."
        return [*self._warnings[:_MAX_WARNING_COUNT], summary]

    def _add_named_directory(self, rules: IgnoreRules, display_path: Path) -> None:
        skipped_count = len(self._skipped_entries)
        if not self._add_directory(rules, display_path):
            skipped_lines = _format_list("Skipped", self._skipped_entries[skipped_count:])
            raise UsageError(
                "\n".join([f"Directory {display_path} contains no file to attach.", *skipped_lines])
            )

    def _add_directory(self, rules: IgnoreRules, display_path: Path) -> int:
        """Add the directory's files recursively, and return how many were readable."""
        file_count = 0
        for name in _list_entry_names(rules.directory):
            path, child_display_path = rules.directory / name, display_path / name
            if reason := _get_skip_reason(rules, name):
                self._skipped_entries.append(f"{_format_path(child_display_path)} ({reason})")
            elif not os.access(path, os.R_OK | (os.X_OK if path.is_dir() else 0)):
                cause = f"Cannot read {_format_path(child_display_path)}: permission denied."
                self._skip_unreadable_path(child_display_path, cause)
            elif path.is_dir():
                file_count += self._add_directory(rules.enter_directory(name), child_display_path)
            else:
                try:
                    self._add_file(path, child_display_path)
                    file_count += 1
                except UnreadableFileError as error:
                    self._skip_unreadable_path(child_display_path, str(error))
        return file_count

    def _skip_unreadable_path(self, display_path: Path, cause: str) -> None:
        self._skipped_entries.append(f"{_format_path(display_path)} (not readable as text)")
        self._warnings.append(f"{cause} It was not attached.")

    def _add_file(self, path: Path, display_path: Path) -> None:
        name = display_path.as_posix()
        if name != _format_path(display_path):
            raise UnreadableFileError(f"The file name {name!r} is not one line of UTF-8 text.")
        if (resolved_path := path.resolve()) in self._attached_paths:
            return
        text, warning = read_file_text(path, name)
        attachment = Attachment(name, text)
        self._total_length += len(format_attachment(attachment))
        if self._total_length > limits.MAX_TASK_LENGTH:
            raise UsageError(
                f"Attaching {name} makes the task more than {self._total_length:,} characters long; "
                f"the limit is {limits.MAX_TASK_LENGTH:,}."
            )
        self._attached_paths.add(resolved_path)
        self.attachments.append(attachment)
        if warning:
            self._skipped_entries.append(f"parts of {name} (no text)")
            self._warnings.append(warning)


def _expand_home(path: Path) -> Path:
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _get_display_path(path: Path) -> Path:
    """Name a file in the working directory by its relative path, which a model then uses in a patch."""
    if not path.is_absolute() and ".." not in path.parts:
        return path
    real_path = Path(os.path.normpath(Path(os.path.realpath(path.parent), path.name)))
    return real_path.relative_to(Path.cwd()) if real_path.is_relative_to(Path.cwd()) else path


def _list_entry_names(directory: Path) -> list[str]:
    return sorted(path.name for path in directory.iterdir())


def _format_list(label: str, entries: list[str]) -> list[str]:
    lines: list[str] = []
    for entry in entries:
        if lines and len(lines[-1]) + len(entry) < _MAX_NOTE_LENGTH:
            lines[-1] += f", {entry}"
        else:
            lines.append(f"{label}: {entry}")
    return lines


def _format_path(path: Path) -> str:
    """Return the path as it is, or escaped if it has a line break or is not valid Unicode."""
    name = path.as_posix()
    is_one_line = name.splitlines() == [name]
    return name if is_one_line and name.encode(errors="replace").decode() == name else ascii(name)


def _load_rules(directory: Path) -> IgnoreRules:
    if rules := IgnoreRules.load(directory):
        return rules
    raise UsageError(
        f"Directory {directory} is {_IGNORED}, so it contains no file to attach. "
        "To send an ignored file, name that file with --attach."
    )


def _get_skip_reason(rules: IgnoreRules, name: str) -> str | None:
    """Hidden files, links and ignored files are skipped because they commonly contain credentials."""
    path = rules.directory / name
    if name.startswith("."):
        return "hidden"
    if path.is_symlink() or path.resolve() != path:  # The second test detects a Windows junction.
        return "a link"
    if rules.is_ignored(name, is_directory=path.is_dir()):
        return _IGNORED
    if name == "__pycache__":
        return "a bytecode cache"
    return None if path.is_dir() or path.is_file() else "not a regular file"


def _find_root(requested_path: str, roots: Sequence[Path]) -> tuple[Path, Path]:
    """Return the member of `roots` that contains `requested_path`, and the path relative to it."""
    if not roots:
        raise UsageError(
            "`attach` has no directory to read from. The user can list directories as "
            f"`attachment_directories` in {get_config_path()}, or start the server in a repository that "
            "`muffin-mcp init` has set up. Otherwise, put the text in `task`."
        )
    path = _expand_home(Path(requested_path))
    if not requested_path.strip() or "\0" in requested_path or ".." in path.parts:
        raise UsageError(f"Each item of `attach` must be a path without '..'; got {requested_path!r}.")
    if not path.anchor:
        return next((root for root in roots if os.path.lexists(root / path)), roots[0]), path
    for root in roots:
        for spelling in (root, root.resolve()):
            if path.is_relative_to(spelling):
                return root, path.relative_to(spelling)
    raise UsageError(f"Cannot attach {requested_path!r}: it is outside {', '.join(map(str, roots))}.")
