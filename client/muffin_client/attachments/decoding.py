"""Converts a file's bytes to text: UTF-8 verbatim, and PDF and DOCX through their libraries."""

import codecs
from typing import BinaryIO, NamedTuple

from muffin_client.errors import UsageError
from muffin_server import limits

# A UTF-8 character takes at most 4 bytes, so a larger file always exceeds the task length limit.
MAX_TEXT_BYTES = 4 * limits.MAX_TASK_LENGTH
MAX_DOCUMENT_BYTES = 100 * 1024 * 1024


class UnreadableFileError(UsageError):
    """A file has no text that can be read. Such a file is skipped if it was found in a directory."""


class FileText(NamedTuple):
    text: str
    warning: str | None = None
    """Describes content of the file that `text` lacks."""


def create_length_error(source_name: str) -> UsageError:
    return UsageError(
        f"{source_name} is too large: a task is limited to {limits.MAX_TASK_LENGTH:,} characters."
    )


def read_text_stream(stream: BinaryIO, source_name: str) -> str:
    """Decode UTF-8 from a bounded read of `stream`. Only a byte order mark is removed."""
    data = stream.read(MAX_TEXT_BYTES + 1)
    is_complete = len(data) <= MAX_TEXT_BYTES
    try:
        text, _ = codecs.utf_8_decode(data, "strict", is_complete)
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise UnreadableFileError(
            f"{source_name} is not UTF-8 text: line {line_number} contains an invalid byte sequence. "
            "Save it as UTF-8, PDF or DOCX."
        ) from None
    if "\0" in text:
        raise UnreadableFileError(f"{source_name} is not UTF-8 text: it contains a NUL byte.")
    if not is_complete:
        raise create_length_error(source_name)
    return text.removeprefix("\ufeff")
