"""Find the task, reference answers and options of a row under their many possible field names."""

import ast
import io
import json
import re
import tokenize
from collections.abc import Iterable
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from muffin_client.errors import UsageError
from muffin_client.evaluation.datasets.tables import Row

# In priority order. `solution` is late because it is often the derivation rather than the answer.
QUESTION_FIELDS = ["question", "questions", "questiontext", "problem", "prompt", "input", "inputs", "query"]
QUESTION_FIELDS += ["task", "q"]
ANSWER_FIELDS = ["correctanswer", "finalanswer", "goldanswer", "expectedanswer", "referenceanswer"]
ANSWER_FIELDS += ["groundtruth", "gold", "expected", "expectedoutput", "answerkey", "answer", "answers"]
ANSWER_FIELDS += ["target", "targets", "ideal", "reference", "correct", "label", "output", "solution", "a"]
CONTEXT_FIELDS = ("body", "context", "passage")
ID_FIELDS = ("id", "questionid", "uniqueid", "recordid", "taskid")

_OPTION_COLUMN = re.compile(r"(?:option|choice|answer)?([a-j])|(?:option|choice)(\d\d?)")
_DOCUMENT_COLUMN = re.compile(r"documents|document(\d{1,3})")
_PYTHON_LIST = re.compile(r"""\s*\[(?:(?:None|nan),?\s+)*['"].*(?:['"]|None|nan)\]\s*""", re.DOTALL)
_DOCUMENT_FILE_NAME = re.compile(r"\S+\.(?:pdf|docx?|txt|md)", re.IGNORECASE)


def is_header(names: Iterable[str]) -> bool:
    present = set(names)
    return not present.isdisjoint(QUESTION_FIELDS) and not present.isdisjoint(ANSWER_FIELDS)


def convert_to_text(value: object) -> str:
    if isinstance(value, float) and value != value:  # pandas writes an empty cell as NaN
        return ""
    # A lone surrogate is valid in JSON but cannot be encoded as UTF-8 for a request or a result file.
    return "" if value is None else str(value).encode(errors="replace").decode().strip()


def _get_field(row: Row, names: Iterable[str]) -> Any:
    """Return the value of the first of `names` that `row` has, or None."""
    return next((row.fields[name] for name in names if name in row.fields), None)


def get_text_field(row: Row, names: Iterable[str]) -> str:
    return convert_to_text(_get_field(row, names))


def _parse_text_list(row: Row, label: str, value: object) -> list[str]:
    """Convert a scalar, a list or a JSON-encoded list of strings to a list of strings.

    The string `[7, 47]` is an interval, so only a JSON list that starts with a string is decoded.
    """
    if isinstance(value, str) and re.match(r'\s*\[\s*"', value):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise UsageError(
                f"{row.location}: the {label} is not a valid JSON list; got {str(value)[:80]!r}."
            ) from None
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise UsageError(
            f"{row.location}: the {label} must be a string, a number or a list of them; got a nested value."
        )
    return [convert_to_text(item) for item in items]


def _decode_python_list(row: Row, label: str, value: object) -> object:
    """Decode `['a', 'b']` and `['a' 'b']`, which is how pandas writes a list and a NumPy array to a cell."""
    if not (isinstance(value, str) and _PYTHON_LIST.fullmatch(value)):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    try:
        items = ast.literal_eval(_separate_list_items(value))
    except (tokenize.TokenError, SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return value
    if not isinstance(items, list):
        return value
    if ... in items:
        raise UsageError(
            f"{row.location}: the {label} is a NumPy array whose middle items were replaced by `...`. "
            "Export it as a JSON list."
        )
    return items


def _separate_list_items(source: str) -> str:
    """Insert the commas that NumPy omits. Without them, Python concatenates adjacent string literals."""
    parts, follows_item = [], False
    for token in tokenize.generate_tokens(io.StringIO(source.strip()).readline):
        if not token.string.strip():
            continue
        is_item = token.type == tokenize.STRING or token.string in ("None", "nan", "...")
        if is_item and follows_item:
            parts.append(",")
        parts.append("None" if token.string == "nan" else token.string)
        follows_item = is_item
    return " ".join(parts)


def _build_missing_field_error(row: Row, names: Iterable[str], label: str) -> UsageError:
    if any(name in row.fields for name in names):
        return UsageError(f"{row.location} has an empty `{label}`. Enter a value or remove the row.")
    return UsageError(f"{row.location} has no `{label}` field. Its fields: {', '.join(row.fields)[:200]}.")


def read_task(row: Row) -> str:
    value = _get_field(row, QUESTION_FIELDS)
    if isinstance(value, dict | list):
        raise UsageError(f"{row.location}: the question must be a string; got a nested value.")
    if not (question := convert_to_text(value)):
        raise _build_missing_field_error(row, QUESTION_FIELDS, "question")
    context = get_text_field(row, CONTEXT_FIELDS)
    if "body" in row.fields and "equation" in row.fields:  # SVAMP splits one sentence across two fields
        return f"{context}{'' if context.endswith(('.', '?', '!')) else ','} {question}"
    return f"{context}\n\n{question}".strip()


def has_numeric_answer(row: Row) -> bool:
    """Return whether the file stores the answer as a number, whose separator is then unambiguous."""
    return isinstance(_get_field(row, ANSWER_FIELDS), float)


def read_gold_answers(row: Row) -> list[str]:
    # If there is a column `B`, column `A` is the first option rather than the answer.
    names = ANSWER_FIELDS[:-1] if "b" in row.fields else ANSWER_FIELDS
    values = _parse_text_list(row, "answer", _get_field(row, names))
    # GSM8K stores the derivation followed by `####` and the answer.
    if not (answers := [value.rpartition("\n#### ")[2] for value in values if value]):
        raise _build_missing_field_error(row, names, "answer")
    return answers


def read_text_list(row: Row, name: str) -> list[str]:
    """Return the non-empty strings of the field `name`, which holds a string or a list of strings."""
    label = f"field `{name}`"
    value = _decode_python_list(row, label, row.fields.get(name))
    return list(filter(None, _parse_text_list(row, label, value)))


def read_documents(row: Row) -> list[str]:
    """Return the items of `documents`, or the cells of the columns `document 1`, `document 2` and so on."""
    columns = sorted(
        filter(None, map(_DOCUMENT_COLUMN.fullmatch, row.fields)), key=lambda match: int(match[1] or 0)
    )
    documents = [document for column in columns for document in read_text_list(row, column[0])]
    if documents and all(map(_DOCUMENT_FILE_NAME.fullmatch, documents)):
        raise UsageError(
            f"{row.location}: a document must be text, not a file name; got {documents[0][:80]!r}. "
            "Replace it with the file's content."
        )
    return documents


def read_options(row: Row) -> list[str]:
    if value := _get_field(row, ("options", "choices")):
        label = "list of options"
        options = _parse_text_list(row, label, _decode_python_list(row, label, value))
        if len(options) < 2:
            raise UsageError(
                f'{row.location}: `options` must be a list of at least 2 items, such as ["red", "blue"]; '
                f"got {str(value)[:80]!r}."
            )
    else:
        columns = [match for name in row.fields if (match := _OPTION_COLUMN.fullmatch(name))]
        columns.sort(key=lambda match: (match[1] or "", int(match[2] or 0)))
        options = [convert_to_text(row.fields[match[0]]) for match in columns] if len(columns) > 1 else []
    while options and not options[-1]:
        options.pop()
    if len(options) > len(ascii_uppercase):
        raise UsageError(
            f"{row.location} must have at most {len(ascii_uppercase)} options; got {len(options)}."
        )
    return options
