"""`eval` on code tasks and on questions whose facts are divided among the agents."""

import json

import pytest

from tests.support.cli import run_muffin
from tests.support.mock_model import format_step_reply

CODE_TASK = {
    "task_id": "Sample/0",
    "prompt": 'def double(n):\n    """Double n.\n    >>> double(2)\n    4\n    """\n',
    "entry_point": "double",
    "canonical_solution": "    return 2 * n\n",
    "test": "def check(candidate):\n    assert candidate(5) == 10\n",
}
FACTS = ["The red crate has 17 apples.", "The blue crate has 25 apples."]
DIVIDED_QUESTION = {"question": "How many apples are in both crates?", "answer": "42", "documents": FACTS}


@pytest.fixture
def evaluate_row(endpoint, tmp_path):
    def run_evaluation(row, *flags, status=0):
        (data_path := tmp_path / "questions.jsonl").write_text(json.dumps(row) + "\n")
        return json.loads(
            run_muffin("eval", data_path, "--json", *flags, *endpoint.flags, status=status).stdout
        )

    return run_evaluation


@pytest.mark.parametrize(
    ("method", "expressions", "expected_correct", "expected_calls"),
    [
        ("single", ["n + 1"], 0, 1),
        ("retry", ["n + 1", "2 * n"], 1, 2),
        ("retry", ["n + 2"], 0, 1),  # It passes the example and fails the hidden test.
        ("adaptive", ["n + 1", "2 * n"], 1, 2),
    ],
)
def test_code_is_checked_by_examples_and_graded_by_hidden_tests(
    evaluate_row, endpoint, method, expressions, expected_correct, expected_calls
):
    replies = (f"```python\ndef double(n):\n    return {expression}\n```" for expression in expressions)
    endpoint.script = lambda _: next(replies)
    metrics = evaluate_row(CODE_TASK, "--methods", method)["methods"][method]
    assert (metrics["correct"], metrics["calls"]) == (expected_correct, expected_calls)
    assert not any("candidate(5)" in call.prompt for call in endpoint.calls)


@pytest.mark.parametrize(("method", "expected_correct"), [("single", 1), ("vote", 0), ("adaptive", 1)])
def test_divided_facts_meet_only_in_single_and_on_the_board(evaluate_row, endpoint, method, expected_correct):
    def generate_reply(call):
        known_facts = [fact for fact in FACTS if fact in call.prompt]
        return format_step_reply("42" if known_facts == FACTS else "17", " ".join(known_facts))

    endpoint.script = generate_reply
    assert (
        evaluate_row(DIVIDED_QUESTION, "--methods", method)["methods"][method]["correct"] == expected_correct
    )


@pytest.mark.parametrize(("row", "method"), [(CODE_TASK, "paper"), (DIVIDED_QUESTION, "retry")])
def test_an_unsupported_method_is_a_usage_error(evaluate_row, row, method):
    assert method in evaluate_row(row, "--methods", method, status=2)["error"]


def test_team_size_is_rejected_for_divided_questions(evaluate_row):
    assert "--agents has no effect" in evaluate_row(DIVIDED_QUESTION, "--agents", "2,3", status=2)["error"]
