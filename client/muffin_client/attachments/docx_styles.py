"""Resolves the properties that the paragraphs and runs of a DOCX file inherit from their styles."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from docx.oxml.ns import qn


class StyleSheet:
    """The styles of a document, which its body, headers, footers and notes share."""

    def __init__(self, document: Any) -> None:
        root = document.styles.element
        self.styles_by_id = index_children(root, "w:style", "w:styleId")
        self._run_defaults = root.xpath("w:docDefaults/w:rPrDefault")
        default_ids = root.xpath(
            "w:style[@w:type='paragraph'][@w:default='1' or @w:default='true' or @w:default='on']/@w:styleId"
        )
        self._default_paragraph_style_id = default_ids[-1] if default_ids else None
        self._fonts_by_style_ids: dict[tuple[str | None, str | None], str] = {}

    def iterate_hierarchy(self, style_id: str | None) -> Iterator[Any]:
        """Yield the style `style_id`, then the styles that it is based on, nearest first."""
        visited_ids = set()
        while style_id in self.styles_by_id and style_id not in visited_ids:
            visited_ids.add(style_id)
            yield (style := self.styles_by_id[style_id])
            style_id = get_value(style, "w:basedOn")

    def resolve_font(self, run: Any) -> str:
        """Return the font set by `run`, its character style, its paragraph's style or the defaults."""
        # An equation has its own default font, and inherits none from its paragraph.
        if (font := _get_own_font(run)) is not None or run.tag != qn("w:r"):
            return font or ""
        paragraph_style_id = get_value(next(run.iterancestors(qn("w:p")), None), "w:pPr", "w:pStyle")
        paragraph_style_id = paragraph_style_id or self._default_paragraph_style_id
        style_ids = get_value(run, "w:rPr", "w:rStyle"), paragraph_style_id
        if style_ids not in self._fonts_by_style_ids:
            fonts = map(_get_own_font, chain(*map(self.iterate_hierarchy, style_ids), self._run_defaults))
            self._fonts_by_style_ids[style_ids] = next((font for font in fonts if font is not None), "")
        return self._fonts_by_style_ids[style_ids]


def index_children(parent: Any, tag: str, attribute: str) -> dict[str | None, Any]:
    return {child.get(qn(attribute), ""): child for child in parent if child.tag == qn(tag)}


def get_value(element: Any, *tags: str) -> str | None:
    child = None if element is None else element.find("/".join(map(qn, tags)))
    return None if child is None else child.get(qn("w:val"))


def _get_own_font(element: Any) -> str | None:
    """Return the font that a run or a style sets, or None. A theme font overrides a named one."""
    fonts = element.find(f"{qn('w:rPr')}/{qn('w:rFonts')}")
    return None if fonts is None else fonts.get(qn("w:asciiTheme"), fonts.get(qn("w:ascii")))
