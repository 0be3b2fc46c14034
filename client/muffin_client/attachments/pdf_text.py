"""Extracts the text of a PDF file."""

import logging
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from sys import maxsize
from typing import Any, BinaryIO

from pypdf import PdfReader
from pypdf.errors import FileNotDecryptedError
from pypdf.generic import NameObject, StreamObject, create_string_object

from muffin_client.attachments.decoding import FileText, UnreadableFileError, create_length_error
from muffin_client.errors import UsageError
from muffin_server import limits

# The `/Contents` of these annotations repeats another's, or describes a link.
_SKIPPED_ANNOTATION_TYPES = ("/Popup", "/Link")


def read_pdf_text(file: BinaryIO, name: str) -> FileText:
    """Return each page's text after a `[Page N]` line, followed by its form fields and comments."""
    try:
        with _capture_log_records() as records:
            pages = list(_extract_pages(PdfReader(file), name))
    except FileNotDecryptedError:
        raise UnreadableFileError(f"{name} is an encrypted PDF. Save a copy without a password.") from None
    except UsageError:
        raise
    except Exception as error:  # pypdf raises many built-in exception types for malformed input.
        raise UnreadableFileError(f"{name} is damaged or is not a PDF file ({error}).") from None
    # pypdf only logs a stream that it cannot decompress, and returns the rest of the text.
    if stream_error := next((record for record in records if record.name == "pypdf.filters"), None):
        raise UnreadableFileError(f"{name} is a damaged PDF file ({stream_error.getMessage()}).")
    empty_pages = [str(number) for number, (has_text, _) in enumerate(pages, 1) if not has_text]
    if len(empty_pages) == len(pages):
        raise UnreadableFileError(f"{name} contains no text. If it is a scanned PDF, run OCR on it first.")
    return FileText(
        "\n".join(f"[Page {number}]\n{text}\n" for number, (_, text) in enumerate(pages, 1)),
        f"These pages of {name} are blank or scanned, and were not read: {', '.join(empty_pages)}."
        if empty_pages
        else None,
    )


def _extract_pages(reader: PdfReader, name: str) -> Iterator[tuple[bool, str]]:
    """Yield whether each page has text of its own, and that text with the page's annotations."""
    total_length = 0
    for page in reader.pages:
        content = page.extract_text().strip()
        text = "\n".join([content, *_format_annotations(page)])
        # A glyph without a Unicode mapping may be extracted as NUL or a surrogate, which a board rejects.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        total_length += len(text)
        if total_length > limits.MAX_TASK_LENGTH:
            raise create_length_error(name)
        yield bool(content), text.replace("\0", "\ufffd").strip()


def _format_annotations(page: Any) -> Iterator[str]:
    """Yield the values of form fields and the text of comments, which `extract_text` omits."""
    references, visited_field_ids = page.annotations, set()
    for reference in references if isinstance(references, list) else ():
        annotation = reference.get_object()
        if not isinstance(annotation, dict) or annotation.get("/Subtype") in _SKIPPED_ANNOTATION_TYPES:
            continue
        if annotation.get("/Subtype") == "/Widget":
            hierarchy = _list_field_hierarchy(annotation)
            # Widgets without a `/T` of their own, such as radio buttons, share their parent's field.
            field = next((node for node in hierarchy if "/T" in node or "/V" in node), annotation)
            value = _get_inherited_text(hierarchy, "/V")
            if value and id(field) not in visited_field_ids:
                visited_field_ids.add(id(field))
                yield f"[Field {_format_field_label(hierarchy)}] {value}"
        elif comment := _get_entry_text(annotation, "/Contents"):
            yield f"[Comment] {comment}"


def _list_field_hierarchy(widget: Any) -> list[Any]:
    """Return `widget` and its ancestors, up to a `/Parent` that is missing, dangling or cyclic."""
    nodes_by_id: dict[int, Any] = {}
    node = widget
    while isinstance(node, dict) and id(node) not in nodes_by_id:
        nodes_by_id[id(node)] = node
        node = _resolve_reference(node.get("/Parent"))
    return list(nodes_by_id.values())


def _format_field_label(hierarchy: list[Any]) -> str:
    """Return the qualified name, and the tooltip (`/TU`), which several fields may share."""
    name = ".".join(filter(None, (_get_entry_text(node, "/T") for node in reversed(hierarchy))))
    tooltip = _get_inherited_text(hierarchy, "/TU")
    return f"{tooltip} ({name})" if tooltip and name and tooltip != name else tooltip or name


def _get_inherited_text(hierarchy: list[Any], key: str) -> str:
    return next((_get_entry_text(node, key) for node in hierarchy if key in node), "")


def _get_entry_text(dictionary: Any, key: str) -> str:
    value = _resolve_reference(dictionary.get(key))
    items = map(_resolve_reference, value) if isinstance(value, list) else [value]
    return ", ".join(filter(None, map(_decode_text, items))).strip()


def _resolve_reference(value: Any) -> Any:
    """Return the object that `value` refers to, or None if the reference is dangling."""
    return None if value is None else value.get_object()


def _decode_text(value: Any) -> str:
    """Return the text of a name, a string or a text stream. Other objects, such as signatures, have none."""
    if isinstance(value, StreamObject):
        data = value.get_data()
        value = data if data.startswith(BOM_UTF8) else create_string_object(data)
    if isinstance(value, bytes):
        return value.decode("utf-8-sig", "replace")
    if isinstance(value, NameObject):
        return value[1:]
    return value if isinstance(value, str) else ""


@contextmanager
def _capture_log_records() -> Iterator[list[logging.LogRecord]]:
    handler, pypdf_logger = BufferingHandler(maxsize), logging.getLogger("pypdf")
    handler.setLevel(logging.WARNING)
    pypdf_logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        pypdf_logger.removeHandler(handler)
