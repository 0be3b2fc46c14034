"""Extracts the text of a DOCX file.

python-docx's `paragraphs` omit content controls, text boxes, tracked insertions and footnotes, so this
module traverses the XML elements that python-docx parses.
"""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, BinaryIO
from zipfile import ZipFile

import docx
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import qn

from muffin_client.attachments.decoding import (
    MAX_DOCUMENT_BYTES,
    FileText,
    UnreadableFileError,
    create_length_error,
)
from muffin_client.attachments.docx_numbering import ParagraphNumbering
from muffin_client.attachments.docx_styles import StyleSheet
from muffin_client.attachments.docx_symbols import decode_run_text, decode_symbol

# An encrypted DOCX file and a Word 97 file are both compound files, not ZIP archives.
_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_SUPPLEMENTARY_PARTS = ("header", "footer", "footnotes", "endnotes", "comments")
_UNREAD_PARTS = ("image", "chart", "diagramData", "oleObject", "package", "aFChunk")
_FALLBACK_TAG = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_SKIPPED_TAGS = {qn("w:del"), qn("w:moveFrom"), qn("w:pPr"), _FALLBACK_TAG}
_TEXT_TAGS = {qn("w:t"), qn("m:t")}
_CHARACTERS_BY_TAG = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# Without these markers, 10^6 would read as 106, and the fraction 1/2 as 12.
_TEMPLATES_BY_VERTICAL_ALIGNMENT = {"superscript": "^({})", "subscript": "_({})"}
_TEMPLATES_BY_MATH_TAG = {
    qn("m:sup"): "^({})",
    qn("m:sub"): "_({})",
    qn("m:num"): "({})/",
    qn("m:den"): "({})",
    qn("m:deg"): "{}; ",
    qn("m:rad"): "root({})",
}


def read_docx_text(file: BinaryIO, name: str) -> FileText:
    """Return the body in document order, then the headers, footers, notes and comments."""
    if file.read(len(_COMPOUND_FILE_SIGNATURE)) == _COMPOUND_FILE_SIGNATURE:
        raise UnreadableFileError(
            f"{name} is encrypted or in the Word 97 format. Save it as DOCX without a password."
        )
    try:
        members = ZipFile(file).infolist()
        is_too_large = sum(member.file_size for member in members) > MAX_DOCUMENT_BYTES
        document = None if is_too_large else docx.Document(file)
        sections = list(_format_sections(document)) if document else []
    except Exception as error:  # Raised by zipfile, zlib, lxml or python-docx, with no common base class.
        raise UnreadableFileError(f"{name} is damaged or is not a DOCX file ({error}).") from None
    if not document:
        raise create_length_error(name)
    if not (text := "\n\n".join(filter(None, sections))):
        raise UnreadableFileError(f"{name} contains no text. If it contains scanned pages, run OCR first.")
    has_unread_parts = any(_get_part_type(item) in _UNREAD_PARTS for item in document.part.rels.values())
    warning = f"The images, charts and embedded files in {name} were not read." if has_unread_parts else None
    return FileText(f"{text}\n", warning)


def _get_part_type(relationship: Any) -> str:
    return str(relationship.reltype.rpartition("/")[2])


def _decode_symbol_fonts(root: Any, styles: StyleSheet) -> None:
    """Replace the text of each run with the characters that its font draws."""
    for element in root.iter(*_TEXT_TAGS):
        element.text = decode_run_text(element.text or "", styles.resolve_font(element.getparent()))


def _apply_character_styles(root: Any, styles: StyleSheet) -> None:
    """Copy the formatting that `_format_run` marks from each run's style, unless the run overrides it."""
    for properties in root.iterfind(f".//{qn('w:r')}[{qn('w:t')}]/{qn('w:rPr')}"):
        for style in styles.iterate_hierarchy(properties.style):
            for inherited in style.xpath("w:rPr/w:vertAlign | w:rPr/w:strike | w:rPr/w:dstrike"):
                if properties.find(inherited.tag) is None:
                    properties.append(deepcopy(inherited))


def _insert_list_labels(root: Any, numbering: ParagraphNumbering) -> None:
    """Start each list item with its label, as a text element."""
    for paragraph in list(root.iter(qn("w:p"))):
        is_skipped = any(ancestor.tag in _SKIPPED_TAGS for ancestor in paragraph.iterancestors())
        if is_skipped or paragraph.xpath("w:pPr/w:rPr/w:del | w:pPr/w:rPr/w:moveFrom"):
            continue
        if label := numbering.generate_label(paragraph):
            paragraph.insert(0, OxmlElement("w:t"))
            paragraph[0].text = f"{label} "


def _format_sections(document: Any) -> Iterator[str]:
    styles = StyleSheet(document)

    def format_part(root: Any) -> str:
        _decode_symbol_fonts(root, styles)
        _apply_character_styles(root, styles)
        # Each part has its own counters, so that a header's list does not continue the body's.
        _insert_list_labels(root, ParagraphNumbering(document, styles))
        return _format_content(root)

    yield format_part(document.element.body).strip("\n")
    for relationship in document.part.rels.values():
        part_type = _get_part_type(relationship)
        if part_type in _SUPPLEMENTARY_PARTS and (
            text := format_part(parse_xml(relationship.target_part.blob)).strip()
        ):
            yield f"[{part_type.capitalize()}]\n{text}"


def _format_content(parent: Any) -> str:
    return "".join(_format_element(child) for child in parent if child.tag not in _SKIPPED_TAGS)


def _format_element(element: Any) -> str:
    if element.tag in _TEXT_TAGS:
        return element.text or ""
    if element.tag == qn("w:sym"):
        return decode_symbol(int(element.get(qn("w:char"), "0"), 16), element.get(qn("w:font"), ""))
    if element.tag in (qn("w:checkBox"), qn("w:ddList")):
        return _format_form_field(element)
    if element.tag in _CHARACTERS_BY_TAG:
        return _CHARACTERS_BY_TAG[element.tag]
    content = _format_content(element)
    if element.tag == qn("w:r"):
        return _format_run(element, content)
    if element.tag in _TEMPLATES_BY_MATH_TAG:
        return content and _TEMPLATES_BY_MATH_TAG[element.tag].format(content)
    if element.tag == qn("m:d"):
        arguments = map(_format_content, element.iterfind(qn("m:e")))
        return (
            _get_math_character(element, "begChr", "(")
            + _get_math_character(element, "sepChr", "|").join(arguments)
            + _get_math_character(element, "endChr", ")")
        )
    if element.tag == qn("m:nary"):
        return _get_math_character(element, "chr", "∫") + content
    if element.tag == qn("w:p"):
        return f"{_get_paragraph_prefix(element)}{content}\n"
    if element.tag == qn("w:tc"):
        cell_text = content.strip().replace("|", r"\|").replace("\n", "<br>")
        # A merged cell is followed by empty cells, so that every value stays in its column.
        return " " + cell_text + " |" * int(element.grid_span)
    if element.tag == qn("w:tr"):
        return f"|{' |' * element.grid_before}{content}\n"
    if element.tag in (qn("w:footnoteReference"), qn("w:footnote")) and element.get(qn("w:type")) is None:
        return f"[^{element.get(qn('w:id'))}]{content}"
    return content


def _format_run(run: Any, content: str) -> str:
    """Mark the character formatting that changes the meaning of `content`."""
    if not content.strip():
        return content
    for alignment in run.xpath("w:rPr/w:vertAlign/@w:val"):
        content = _TEMPLATES_BY_VERTICAL_ALIGNMENT.get(alignment, "{}").format(content)
    is_struck = any(toggle.val for toggle in run.xpath("w:rPr/w:strike | w:rPr/w:dstrike"))
    return f"~~{content}~~" if is_struck else content


def _format_form_field(field: Any) -> str:
    """Return the state of a check box or a drop-down list, neither of which has a text element."""
    states = [field.find(qn(tag)) for tag in ("w:checked", "w:result", "w:default")]
    value = next((state.get(qn("w:val"), "1") for state in states if state is not None), "0")
    if field.tag == qn("w:checkBox"):
        return "☐" if value in ("0", "false", "off") else "☒"
    entries = [entry.get(qn("w:val"), "") for entry in field.iterfind(qn("w:listEntry"))]
    return "".join(entries[int(value) :][:1])


def _get_math_character(element: Any, property_name: str, default: str) -> str:
    math_property = element.find(f"{element.tag}Pr/{qn(f'm:{property_name}')}")
    return default if math_property is None else str(math_property.get(qn("m:val"), ""))


def _get_paragraph_prefix(paragraph: Any) -> str:
    heading = re.fullmatch(r"Heading(\d)", paragraph.style or "")
    return "#" * int(heading[1]) + " " if heading else ""
