"""Finds the fenced code blocks of a reply in one pass."""

import re
from bisect import bisect_right
from dataclasses import dataclass

# A fence starts a line, or follows the colon of a header as in "ANSWER_CHOICE: ```python".
_FENCE = re.compile(
    r"(?:^(?P<indent>[ \t]*+)|[:：][*_]{0,3} {0,3})(?P<marker>`{3,}+|~{3,}+)(?P<info>[^`\n]{0,80}+)(?:\n|\Z)",
    re.MULTILINE,
)
_PYTHON_LANGUAGES = ("python", "python3", "py")
_PATCH_START = re.compile(r"diff --git |--- |Index: ")
_FIRST_HUNK_POSITION = re.compile(r"^@@ -\d+", re.MULTILINE)
# An import, a comment or a directive, with which an example can start as well as the code that it uses.
_PREAMBLE_LINE = re.compile(r"(?:import|from|using|use|package|require) |#|//|<\?")
_DEFINITION = re.compile(r"\b(?:def|class|function|fn|func) \w+")
_PATCH_HEADER = re.compile(r"diff --git |--- .+\n\+\+\+ .+\n@@ ")


@dataclass(frozen=True)
class CodeBlock:
    """A closed block. `start` and `end` include its fences; `content_start` and `content_end` do not."""

    start: int
    content_start: int
    content_end: int
    end: int
    language: str
    indent: str


class CodeBlocks:
    """The outermost closed blocks of `text`, from the index `start` on."""

    def __init__(self, text: str, start: int = 0) -> None:
        self._text = text
        self.blocks: list[CodeBlock] = []
        self.unclosed_fences: list[re.Match[str]] = []
        for fence in _FENCE.finditer(text, start):
            self._add_fence(fence)
        self._starts = [block.start for block in self.blocks]

    def find_enclosing(self, index: int) -> CodeBlock | None:
        position = bisect_right(self._starts, index)
        return self.blocks[position - 1] if position and index < self.blocks[position - 1].end else None

    def get_content(self, block: CodeBlock) -> str:
        """Return the lines between the fences, without the indentation of the opening fence."""
        lines = self._text[block.content_start : block.content_end].split("\n")
        return "\n".join(line.removeprefix(block.indent) for line in lines)

    def _add_fence(self, fence: re.Match[str]) -> None:
        if not self.unclosed_fences:
            self.unclosed_fences.append(fence)
            return
        opening = self.unclosed_fences[-1]
        indent = opening["indent"] or ""
        # A deeper fence is content: a patch's context line, or an example in a docstring.
        is_deeper = fence["indent"] is None or len(fence["indent"]) > len(indent)
        if is_deeper or not fence["marker"].startswith(opening["marker"]):
            return
        if fence["info"].strip():
            self.unclosed_fences.append(fence)
            return
        self.unclosed_fences.pop()
        start = opening.start("marker") - len(indent)
        while self.blocks and self.blocks[-1].start > start:
            self.blocks.pop()
        language = "".join(opening["info"].lower().split()[:1])
        self.blocks.append(CodeBlock(start, opening.end(), fence.start(), fence.end(), language, indent))


def extract_code_block(text: str) -> str | None:
    """Return the content of the main code block of `text`, verbatim, or None if there is no block.

    The main block is the last version of the longest one; the others are examples or output.
    A patch that is split into one block per file is joined.
    """
    code = CodeBlocks(text)
    if not code.blocks:
        if not code.unclosed_fences:
            return None
        return re.sub(r"(?:\n {1,3})?```\Z", "", text[code.unclosed_fences[0].end() :].rstrip("\n")) + "\n"
    contents = [code.get_content(block) for block in code.blocks]
    first, last = code.blocks[0], code.blocks[-1]
    if first.language in ("markdown", "md") or (contents[0].count('"""') % 2 and not last.language):
        # Bare fences in a document or in a string literal do not close the block.
        return text[first.content_start : last.content_end]
    longest = max(contents, key=len)
    patches = list(filter(_PATCH_START.match, contents))
    if patches == contents or is_patch(contents[0]) or is_patch(longest):
        return "".join({_get_patch_key(patch): patch for patch in patches}.values())
    return {_get_code_key(content): content for content in contents}[_get_code_key(longest)]


def _get_patch_key(patch: str) -> str:
    """Return the file header and the first hunk's position, which two versions of `patch` share."""
    position = _FIRST_HUNK_POSITION.search(patch)
    return patch[: position.end()] if position else patch


def _get_code_key(code: str) -> str:
    """Return the first line after the preamble, or the name it defines, which versions of `code` share."""
    line = next((line for line in code.split("\n") if line.strip() and not _PREAMBLE_LINE.match(line)), code)
    return definition[0] if (definition := _DEFINITION.search(line)) else line


def extract_python_block(text: str) -> str | None:
    """Return the last block that is marked as Python or, if there is none, the first unmarked block."""
    code = CodeBlocks(text)
    marked = [block for block in code.blocks if block.language in _PYTHON_LANGUAGES]
    blocks = marked[-1:] or [block for block in code.blocks if not block.language]
    return code.get_content(blocks[0]) if blocks else None


def is_patch(text: str) -> bool:
    """Return whether `text` starts with the header of a unified diff."""
    return bool(_PATCH_HEADER.match(text))


def trim_blank_lines(text: str) -> str:
    """Strip `text`, but keep the indentation of a first line that follows a line break."""
    content = text.strip()
    _, line_break, indent = text[: len(text) - len(text.lstrip())].rpartition("\n")
    return indent + content if content and (line_break or len(indent) > 3) else content
