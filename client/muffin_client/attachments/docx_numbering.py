"""Computes the automatic numbers of paragraphs, such as `4.2` or `(b)`, which Word does not store."""

import re
from collections import defaultdict
from itertools import chain
from string import ascii_lowercase
from typing import Any

from docx.oxml.ns import qn

from muffin_client.attachments.docx_styles import StyleSheet, get_value, index_children

_ROMAN_DIGITS = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN_DIGITS |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
# Letters and Roman numerals grow with the number, which a file can set to any value.
_MAX_SPELLED_NUMBER = 4000


class ParagraphNumbering:
    """Counts the paragraphs of a document's lists. They must be passed in document order."""

    def __init__(self, document: Any, styles: StyleSheet) -> None:
        self._styles = styles
        relationships = document.part.rels.values()
        roots = [item.target_part.element for item in relationships if item.reltype.endswith("/numbering")]
        root = roots[0] if roots else []
        self._lists = index_children(root, "w:num", "w:numId")
        self._definitions = index_children(root, "w:abstractNum", "w:abstractNumId")
        # Lists that share a definition continue each other's numbers, unless one overrides its start.
        self._counters: dict[str | None, dict[int, int]] = defaultdict(dict)
        self._started_levels: set[tuple[str | None, int]] = set()

    def generate_label(self, paragraph: Any) -> str | None:
        """Return the next label for `paragraph`, `-` for a bullet, or None if it is in no list."""
        list_id = self._get_numbering_property(paragraph, "w:numId")
        if list_id not in self._lists:
            return None
        definition_id = self._get_definition_id(list_id)
        levels = index_children(self._definitions.get(definition_id, []), "w:lvl", "w:ilvl")
        overrides = index_children(self._lists[list_id], "w:lvlOverride", "w:ilvl")
        for override in overrides.values():
            levels |= index_children(override, "w:lvl", "w:ilvl")
        depth = int(self._get_numbering_property(paragraph, "w:ilvl") or 0)
        if (level := levels.get(str(depth))) is None:
            return "-"

        def get_start(index: int) -> int:
            start = get_value(overrides.get(str(index)), "w:startOverride")
            return int(start or get_value(levels.get(str(index)), "w:start") or 0)

        counters = self._counters[definition_id]
        has_own_start = get_value(overrides.get(str(depth)), "w:startOverride") is not None
        if has_own_start and (list_id, depth) not in self._started_levels:
            counters.pop(depth, None)
        self._started_levels.add((list_id, depth))
        counters[depth] = counters[depth] + 1 if depth in counters else get_start(depth)
        for index in [index for index in counters if index > depth]:
            if depth < int(get_value(levels.get(str(index)), "w:lvlRestart") or index):
                del counters[index]

        def format_placeholder(placeholder: re.Match[str]) -> str:
            index = int(placeholder[1]) - 1
            number_format = get_value(levels.get(str(index)), "w:numFmt")
            is_decimal = level.find(qn("w:isLgl")) is not None
            return _format_number(
                counters.setdefault(index, get_start(index)), None if is_decimal else number_format
            )

        if get_value(level, "w:numFmt") == "bullet":
            return "-"
        return re.sub(r"%([1-9])", format_placeholder, get_value(level, "w:lvlText") or "")

    def _get_numbering_property(self, paragraph: Any, tag: str) -> str | None:
        """Return the paragraph's own value, or that of its nearest style."""
        elements = chain([paragraph], self._styles.iterate_hierarchy(paragraph.style))
        values = (get_value(element, "w:pPr", "w:numPr", tag) for element in elements)
        return next((value for value in values if value is not None), None)

    def _get_definition_id(self, list_id: str | None) -> str | None:
        """A definition may only name a list style, whose own list has the levels."""
        definition_id = get_value(self._lists[list_id], "w:abstractNumId")
        style_id = get_value(self._definitions.get(definition_id), "w:numStyleLink")
        style = self._styles.styles_by_id.get(style_id)
        linked_list = self._lists.get(get_value(style, "w:pPr", "w:numPr", "w:numId"))
        return get_value(linked_list, "w:abstractNumId") or definition_id


def _format_number(number: int, number_format: str | None) -> str:
    """Any format that is not listed here is written in decimal digits."""
    if number_format in ("none", "bullet"):
        return ""
    if number_format == "decimalZero":
        return f"{number:02}"
    if not number_format or not 0 < number < _MAX_SPELLED_NUMBER:
        return str(number)
    text = str(number)
    if number_format in ("lowerLetter", "upperLetter"):
        repeat_count, index = divmod(number - 1, len(ascii_lowercase))
        text = ascii_lowercase[index] * (repeat_count + 1)
    elif number_format in ("lowerRoman", "upperRoman"):
        text = ""
        for digit, value in _ROMAN_DIGITS.items():
            count, number = divmod(number, value)
            text += digit * count
    return text.upper() if number_format.startswith("upper") else text
