"""Renders prompt templates, and quotes untrusted text for use in them."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

# A line that starts like a finding, a field or an agent's statement in one of the templates.
_IMITATED_LINE = re.compile(
    r"#\d+ \S.{0,120}:|(?:SUMMARY|SHARE_FINDING|LOCAL_NOTES|ANSWER_[A-Z]+|Task|Candidates|Protocol) ?:"
    r"|(?:Findings|Conclusions)(?: of peers)?:|Your (?:note|last candidate):|You shared #|Draft \d+ by "
    r"|\S{1,66} (?:\(assigned |answers [\"«]|is undecided:|wrote:)"
)


def collapse_whitespace(text: str) -> str:
    """Join `text` into one line, so that it cannot start a field or a finding in a prompt."""
    return " ".join(text.split())


def quote_text(text: str) -> str:
    """Enclose `text`, with every character unchanged, in delimiters that it does not contain.

    One line gets quotation marks, and anything else a code fence on lines of its own.
    """
    if "".join(text.splitlines()) == text:
        if '"' not in text:
            return f'"{text}"'
        if "«" not in text and "»" not in text:
            return f"«{text}»"
    lines = text.splitlines(keepends=True)
    if any(map(_IMITATED_LINE.match, lines)):
        # A model can lose track of a fence, so a block quote also marks each line of such a text.
        text = "".join(f"> {line}" for line in lines)
    return f"\n{fence_text(text)}\n"


def build_fence(text: str, min_length: int = 3) -> str:
    """Return at least `min_length` backticks, and more than any consecutive backticks in `text`."""
    if (fence := "`" * min_length) not in text:
        return fence
    return "`" * (max(map(len, re.findall("`+", text))) + 1)


def fence_text(text: str) -> str:
    """Return `text` as a code block whose fence is longer than any run of backticks in it."""
    fence = build_fence(text)
    content = text.removesuffix("\n")
    return f"{fence}\n{content}\n{fence}"


def excerpt_text(text: str, max_length: int) -> str:
    """Return the first `max_length` characters of `text`, followed by the number of omitted ones."""
    omitted_count = len(text) - max_length
    return f"{text[:max_length]}… [{omitted_count:,} more characters]" if omitted_count > 0 else text


def format_agent_name(name: str) -> str:
    """Return `name`, quoted unless it is a plain identifier."""
    return name if re.fullmatch(r"[\w.-]+", name) else quote_text(name)


@cache
def _create_environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("muffin_prompts"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        one_line=collapse_whitespace,
        cite=quote_text,
        fence=fence_text,
        excerpt=excerpt_text,
        name=format_agent_name,
    )
    return environment


def render_template(template_name: str, /, **variables: object) -> str:
    """Render `templates/<template_name>.txt`. Values are inserted as text, never as template syntax."""
    return _create_environment().get_template(f"{template_name}.txt").render(variables).strip()
