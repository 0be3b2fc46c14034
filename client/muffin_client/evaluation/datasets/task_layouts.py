"""Convert rows of the HumanEval and HiddenBench layouts."""

import ast
import warnings

from muffin_client.errors import UsageError
from muffin_client.evaluation.datasets import fields
from muffin_client.evaluation.datasets.examples import extract_examples
from muffin_client.evaluation.datasets.questions import CodeTask, Question
from muffin_client.evaluation.datasets.tables import Row

_CODE_INSTRUCTION = (
    "Complete this Python function. Write the whole function, with its imports. It runs without `yield`, "
    "`del` and the modules fractions, heapq, operator, string and calendar."
)


def is_code_row(row: Row) -> bool:
    return "entrypoint" in row.fields


def build_code_question(question_id: str, row: Row) -> Question:
    """Return the question for a row with `prompt`, `entry_point` and `test`. No other field is read."""
    prompt, entry_point, tests = (
        fields.get_text_field(row, [name]) for name in ("prompt", "entrypoint", "test")
    )
    if not entry_point.isidentifier() or f"def {entry_point}(" not in prompt:
        raise UsageError(
            f"{row.location}: `entry_point` must name a function in `prompt`; got {entry_point[:80]!r}."
        )
    if "def check(" not in tests:
        raise UsageError(f"{row.location}: `test` must define the function `check(candidate)`.")
    _validate_source(row, "prompt", prompt, " It must end with the function's docstring.")
    _validate_source(row, "test", tests)
    task = f"{_CODE_INSTRUCTION}\n\n```python\n{prompt}\n```"
    code = CodeTask(prompt, entry_point, extract_examples(prompt, entry_point), tests)
    return Question(question_id, task, ("passes the hidden tests",), "code", code=code)


def _validate_source(row: Row, name: str, source: str, hint: str = "") -> None:
    """Reject source that would fail every answer."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Docstrings often have invalid escape sequences.
            ast.parse(source, name)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"{row.location}: `{name}` is not valid Python: {error}.{hint}") from None


def convert_hidden_profile_row(row: Row) -> Row:
    """Rename the fields of a HiddenBench row. Its `rationale` reveals the answer, so it is not copied."""
    if "hiddeninformation" not in row.fields:
        return row
    description = fields.get_text_field(row, ["description"])
    facts = [f"- {fact}" for fact in fields.read_text_list(row, "sharedinformation")]
    converted = {
        "id": row.fields.get("id"),
        "question": "\n".join([description, "", "Known to everyone:", *facts]) if description else "",
        "options": row.fields.get("possibleanswers"),
        "answer": row.fields.get("correctanswer"),
        "documents": row.fields["hiddeninformation"],
    }
    return Row(row.location, converted)
