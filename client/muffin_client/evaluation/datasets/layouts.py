"""Convert the rows of a data file to questions. Handles published benchmark layouts and custom files."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

from muffin_client.errors import UsageError
from muffin_client.evaluation.datasets import fields
from muffin_client.evaluation.datasets.decimals import is_zero_padded_code, normalize_numeric_answers
from muffin_client.evaluation.datasets.options import (
    OPTION_LETTER,
    ChoiceRow,
    convert_answers_to_letters,
    shuffle_gpqa_options,
)
from muffin_client.evaluation.datasets.questions import (
    Question,
    QuestionKind,
    append_options,
)
from muffin_client.evaluation.datasets.serial_dates import reject_serial_dates
from muffin_client.evaluation.datasets.tables import Row, Table, read_table
from muffin_client.evaluation.datasets.task_layouts import (
    build_code_question,
    convert_hidden_profile_row,
    is_code_row,
)
from muffin_client.evaluation.datasets.versions import is_version_column
from muffin_prompts.answers.numerals import is_numeral
from muffin_prompts.formats import ShortAnswerFormat
from muffin_server.limits import MAX_TASK_LENGTH

_SECOND_OPTION = re.compile(r"\bB[).:]", re.IGNORECASE)
_MATH_NOTATION = re.compile(r"\\[A-Za-z]|[\^√π]|sqrt|^-?\d+ ?/ ?\d+$")


def read_questions(
    path: Path, seed: int = 0, answer_format: ShortAnswerFormat | Literal["code"] | None = None
) -> list[Question]:
    """Read the questions of a data file.

    `seed` shuffles the options of rows in GPQA's layout. `answer_format` overrides the inferred kind.
    """
    try:
        table = read_table(path, fields.is_header)
        rows = [row for row in table.rows if any(map(fields.convert_to_text, row.fields.values()))]
        if rows and fields.get_text_field(rows[-1], fields.QUESTION_FIELDS).lower() in ("total", "sum"):
            rows.pop()
        if not rows:
            raise UsageError("the file contains no questions.")
        if is_code_row(rows[0]):
            if answer_format not in (None, "code"):
                raise UsageError(f"--format must be `code` for tasks with tests; got {answer_format!r}.")
            return list(map(build_code_question, _read_question_ids(rows), rows))
        if answer_format == "code":
            raise UsageError("--format code requires the fields `prompt`, `entry_point` and `test`.")
        questions = _build_questions(
            replace(table, rows=list(map(convert_hidden_profile_row, rows))), seed, answer_format
        )
    except UsageError as error:
        raise UsageError(f"{path.name}: {error}") from None
    return [replace(question, kind=answer_format) for question in questions] if answer_format else questions


def _infer_kind(table: Table, tasks: list[str], answers_by_row: list[list[str]]) -> QuestionKind:
    """Infer one kind for the whole file, so that the format leaks nothing about an individual answer."""
    answers = [answer for row_answers in answers_by_row for answer in row_answers]
    if table.metadata.get("output_regex") == "[a-h][1-8]":
        return "square"
    non_numerals = [answer for answer in answers if not is_numeral(answer)]
    if not non_numerals:
        return "text" if any(map(is_zero_padded_code, answers)) else "number"
    # A few rows of BIG-Bench Hard have the option's text instead of its letter, or only one option.
    has_letters = _is_true_with_few_exceptions([bool(OPTION_LETTER.fullmatch(answer)) for answer in answers])
    if has_letters and _is_true_with_few_exceptions([bool(_SECOND_OPTION.search(task)) for task in tasks]):
        return "choice"
    expression_count = sum(bool(_MATH_NOTATION.search(answer)) for answer in non_numerals)
    return "expression" if 2 * expression_count >= len(non_numerals) else "text"


def _is_true_with_few_exceptions(values: list[bool]) -> bool:
    """Tolerate 5% of exceptions, or one if most values are true."""
    exception_count = values.count(False)
    return exception_count <= max(1, len(values) // 20) and 2 * exception_count < len(values)


def _read_question_ids(rows: list[Row]) -> list[str]:
    """Return the rows' ids, or their one-based numbers if any id is missing or duplicated."""
    ids = [fields.get_text_field(row, fields.ID_FIELDS) for row in rows]
    if all(ids) and len(set(ids)) == len(ids):
        return ids
    return [str(index + 1) for index in range(len(rows))]


def _build_questions(table: Table, seed: int, answer_format: str | None) -> list[Question]:
    rows = table.rows
    prefix = fields.convert_to_text(table.metadata.get("task_prefix"))
    tasks = [f"{prefix}\n{fields.read_task(row)}".strip() for row in rows]
    answers = [fields.read_gold_answers(row) for row in rows]
    options = [fields.read_options(row) for row in rows]
    for index, row in enumerate(rows):
        if "incorrectanswer1" in row.fields:
            options[index], answers[index] = shuffle_gpqa_options(row, seed)

    if choice_indices := [index for index in range(len(rows)) if options[index]]:
        choice_rows = [ChoiceRow(rows[index], options[index], answers[index]) for index in choice_indices]
        for index, letters in zip(choice_indices, convert_answers_to_letters(choice_rows), strict=True):
            tasks[index], answers[index] = append_options(tasks[index], options[index]), letters

    if answer_format != "number":
        reject_serial_dates(rows, answers)
    has_versions = not answer_format and is_version_column(tasks, [answer for answer, *_ in answers])
    answers = normalize_numeric_answers(table, answers, is_text=answer_format == "text" or has_versions)
    free_form_indices = [index for index in range(len(rows)) if not options[index]]
    kind = _infer_kind(
        table, [tasks[index] for index in free_form_indices], [answers[index] for index in free_form_indices]
    )
    if has_versions and kind == "number":
        kind = "text"

    questions = []
    for index, (question_id, task) in enumerate(zip(_read_question_ids(rows), tasks, strict=True)):
        documents = tuple(fields.read_documents(rows[index]))
        if (length := len(task) + sum(map(len, documents))) > MAX_TASK_LENGTH:
            raise UsageError(
                f"{rows[index].location}: the question must be at most {MAX_TASK_LENGTH:,} characters; "
                f"got {length:,}."
            )
        if any("\0" in text for text in (task, *documents)):
            raise UsageError(f"{rows[index].location}: the question contains a NUL character. Remove it.")
        if kind == "square":
            task += "\nAnswer with one destination square."
        row_kind: QuestionKind = "choice" if options[index] else kind
        questions.append(Question(question_id, task, tuple(answers[index]), row_kind, documents))
    return questions
