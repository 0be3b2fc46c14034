import json

import pytest

from muffin_client import UsageError
from muffin_client.evaluation.datasets.examples import extract_examples
from muffin_client.evaluation.datasets.layouts import read_questions
from muffin_client.evaluation.scoring.grading import grade_answer
from muffin_client.evaluation.scoring.programs import check_examples
from tests.support.dependencies import get_dataset_path

pytestmark = pytest.mark.anyio

ROW = {
    "task_id": "Demo/0",
    "prompt": 'import math\n\ndef add_one(x):\n    return x + 1\n\ndef round_up(x):\n    """\n'
    '    >>> round_up(1.5)\n    2\n    """\n',
    "entry_point": "round_up",
    "canonical_solution": "    return math.ceil(x)  # SECRET\n",
    "test": "def check(candidate):\n    assert candidate(7.0) == 7, 'SECRET'\n",
}


@pytest.fixture
def question(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps(ROW))
    return read_questions(tmp_path / "a.jsonl")[0]


def test_task_has_the_prompt_but_no_solution_or_test(question):
    assert (question.id, question.format) == ("Demo/0", "code")
    assert ROW["prompt"] in question.task
    assert "SECRET" not in question.task


@pytest.mark.parametrize(
    ("candidate", "failure", "is_correct"),
    [
        ("def round_up(x):\n    return math.ceil(x)\n", None, True),
        ("    return math.ceil(x)\n", None, True),
        ("    return math.ceil(x)\nif __name__ == '__main__':\n    import doctest\n", None, True),
        ("    print('x' * 5000)\n    return math.ceil(x)\n", None, True),
        ("def round_up(x):\n    return add_one(int(x))\n", None, False),
        (
            "def round_up(x):\n    return int(x)\n",
            "AssertionError: round_up(1.5) returned 1; expected 2",
            True,
        ),
        ("def other(x):\n    return 2\n", "AssertionError: round_up(1.5) returned None; expected 2", False),
    ],
)
async def test_examples_and_hidden_tests_are_separate_checks(question, candidate, failure, is_correct):
    assert await check_examples(question.code, candidate) == failure
    assert await grade_answer(question, candidate, None) == is_correct


@pytest.mark.parametrize(
    ("prompt_prefix", "candidate_prefix"),
    [
        ("from __future__ import annotations\n", ""),
        ('"""Rounding."""\nfrom __future__ import (\n    annotations,\n)\n', ""),
        ("", "from __future__ import annotations\n"),
        ("from __future__ import annotations\n", "from __future__ import annotations\n"),
    ],
)
async def test_future_import_does_not_fail_a_candidate(tmp_path, prompt_prefix, candidate_prefix):
    (tmp_path / "a.jsonl").write_text(json.dumps(ROW | {"prompt": prompt_prefix + ROW["prompt"]}))
    (question,) = read_questions(tmp_path / "a.jsonl")
    candidate = f"{candidate_prefix}def round_up(x):\n    print('x' * 5000)\n    return math.ceil(x)\n"
    assert await check_examples(question.code, candidate) is None
    assert await grade_answer(question, candidate, None)


@pytest.mark.parametrize(
    ("docstring", "expected"),
    [
        ("f([1], ')') == 2", [("f([1], ')')", "2")]),
        ("* f(1) ➞ true", [("f(1)", "True")]),
        ("f(1) should return 16.", [("f(1)", "16")]),
        ("f(5) -> 19 - 11 = 8", [("f(5)", "8")]),
        ("Input: a = [1], k = 3\nOutput: [4]", [("f([1], 3)", "[4]")]),
        ("f(n) = 1 + n", []),
    ],
)
def test_examples_are_extracted_from_the_docstring(docstring, expected):
    assert list(extract_examples(f'def f(x):\n"""{docstring}\n"""', "f")) == expected


async def test_humaneval_reference_solutions_pass():
    path = get_dataset_path("humaneval/HumanEval.jsonl")
    rejected_ids = []
    for question, line in zip(read_questions(path), path.read_text("utf-8").splitlines(), strict=True):
        solution = json.loads(line)["canonical_solution"]
        assert await grade_answer(question, solution, None), question.id
        if await check_examples(question.code, solution):
            rejected_ids.append(question.id)
    assert rejected_ids == ["HumanEval/130", "HumanEval/148"], "only these docstrings have a wrong example"


@pytest.mark.parametrize(
    ("name", "source"), [("prompt", "def round_up(x):"), ("test", "def check(f):\nassert f(1)")]
)
def test_task_that_would_fail_every_answer_is_rejected(tmp_path, name, source):
    (tmp_path / "a.jsonl").write_text(json.dumps(ROW | {name: source}))
    with pytest.raises(UsageError, match=f"line 1: `{name}` is not valid Python"):
        read_questions(tmp_path / "a.jsonl")
