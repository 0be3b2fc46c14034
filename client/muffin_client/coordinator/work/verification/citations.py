"""Checks a finding's quotations and `file:line` references against the attachments."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate
from pathlib import PurePosixPath

from muffin_client.coordinator.work.material import Material
from muffin_client.events import FileRange
from muffin_prompts.parsers.work_citations import Reference, find_quotations, find_references
from muffin_server.text import normalize_text

_Normalizer = Callable[[str], str]

# Line wrapping, markup, escaping and the style of quotation marks differ between a source and its quotation.
_IGNORED_CHARACTERS = re.compile(r"[\s\"'`‘’‚“”„«»*#\\\u00ad\u200b]+")
_DASHES = re.compile("[‐-―−]")
_OMISSION = re.compile(r"\.{3,}|…|\[[^\[\]]{0,40}\]|\\n")
_FILE_SUFFIX = re.compile(r"\.(?!(?:com|org|net|io|dev|local|internal|test|example)$)[a-z][a-z0-9]{0,4}")
# A quotation omits what interrupts a sentence: hyphenation, page breaks, comment prefixes and cell borders.
_LAYOUT = re.compile(
    r"(?<=[^\W\d_])[-‐](?=[^\W\d_]|\s*$)|^\[Page \d+\]$|^\s*(?://+|--|>+|;+)|<br>|(?<!\S)\|(?!\S)"
)


def _normalize_passage(text: str) -> str:
    return _DASHES.sub("-", _IGNORED_CHARACTERS.sub("", normalize_text(text)))


def _normalize_prose(text: str) -> str:
    return _normalize_passage(_LAYOUT.sub("", text))


class CitationVerifier:
    def __init__(self, material: Material) -> None:
        self._material = material
        # Every prompt that shows a finding checks its quotations again.
        self._find_quotation = cache(self._search_attachments)
        self._get_index = cache(self._build_index)
        self._suffixes = {PurePosixPath(file.name).suffix for file in material.files} - {""}

    def find_unsupported(self, text: str, other_sources: Iterable[str] = ()) -> list[str]:
        """Return the citations in `text` that are neither in the task nor in one of `other_sources`."""
        if not self._material.files:
            return []
        citations = [reference.text for reference in find_references(text) if self._is_invalid(reference)]
        citations += [quotation for quotation in find_quotations(text) if not self._find_quotation(quotation)]
        if not citations:
            return []
        names = [file.name for file in self._material.files]
        sources = list(map(_normalize_passage, [self._material.instruction, *names, *other_sources]))
        return [
            citation
            for citation in dict.fromkeys(citations)
            if not self._find_quotation(citation)
            and all(_find_passage(citation, source) is None for source in sources)
        ]

    def locate_quotations(self, text: str) -> list[FileRange]:
        """Return the line on which each quotation in `text` starts, if it occurs only once."""
        matches = map(self._find_quotation, find_quotations(text))
        return list(dict.fromkeys(lines[0] for lines in matches if len(lines) == 1))

    def locate_references(self, text: str) -> list[FileRange]:
        """Return the lines that the valid references in `text` point to."""
        return [
            self._material.select_lines(file, reference.first_line, reference.last_line)
            for reference in find_references(text)
            for file in self._material.find_files(reference.name)[:1]
            if not self._is_invalid(reference)
        ]

    def _is_invalid(self, reference: Reference) -> bool:
        if files := self._material.find_files(reference.name):
            line_count = max(map(self._material.get_line_count, files))
            return not (
                reference.first_line >= 1 and max(reference.first_line, reference.last_line) <= line_count
            )
        suffix = PurePosixPath(reference.name).suffix
        is_file_name = suffix in self._suffixes or _FILE_SUFFIX.fullmatch(suffix)
        return bool(is_file_name) and not reference.name.startswith("//")

    def _search_attachments(self, quotation: str) -> list[FileRange]:
        """Return the first lines of up to two occurrences in each attachment."""
        return self._search_index(quotation, _normalize_passage) or self._search_index(
            quotation, _normalize_prose
        )

    def _search_index(self, quotation: str, normalize: _Normalizer) -> list[FileRange]:
        lines = []
        for file, (text, line_ends) in zip(self._material.files, self._get_index(normalize), strict=True):
            first = _find_passage(quotation, text, 0, normalize)
            second = None if first is None else _find_passage(quotation, text, first + 1, normalize)
            numbers = [
                bisect_right(line_ends, offset) + 1 for offset in (first, second) if offset is not None
            ]
            lines += [self._material.select_lines(file, number, number) for number in numbers]
        return lines

    def _build_index(self, normalize: _Normalizer) -> list[tuple[str, list[int]]]:
        """Return each attachment's normalized text, and the offset at which each of its lines ends."""
        files = (list(map(normalize, text.split("\n"))) for _, text in self._material.attachments)
        return [("".join(lines), list(accumulate(map(len, lines)))) for lines in files]


def _find_passage(
    quotation: str, source: str, offset: int = 0, normalize: _Normalizer = _normalize_passage
) -> int | None:
    """Return where `quotation` starts in the normalized `source`. It may mark omissions with an ellipsis."""
    start = None
    for fragment in _OMISSION.split(quotation):
        if fragment := normalize(fragment).strip(".,;:!?。、"):
            if (index := source.find(fragment, offset)) < 0:
                return None
            start, offset = index if start is None else start, index + len(fragment)
    return start or 0
