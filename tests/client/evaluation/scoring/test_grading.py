import json

import pytest

from muffin_client.evaluation.datasets.questions import Question
from muffin_client.evaluation.scoring.algebra import ExpressionComparator
from muffin_client.evaluation.scoring.grading import grade_answer
from tests.support.cases import read_case_rows
from tests.support.dependencies import get_dataset_path

pytestmark = pytest.mark.anyio

TASK = "Which is a fruit?\nOptions:\n(A) Oak\n(B) A pear\n(C) Slate\n(I) Iron"


async def grade_reply(kind, gold, reply, task=TASK):
    """Grade without an expression comparator. `gold` separates alternative answers with `|`."""
    return await grade_answer(Question("1", task, tuple(gold.split("|")), kind), reply, None)


# Replies keyed by question kind and gold answer.
CORRECT_REPLIES = {
    ("number", "1000"): ["1,000", "1000.0", "$1000", "1000 apples", "1 000", "1e3", "1 thousand", "**1000**"],
    ("number", "17"): [
        "Paco has 17 cookies left.",
        "26 - 9 = 17",
        "17 cookies (26 less 9)",
        "After eating 9 he has 17.",
        "It is 16.\nThe answer is: 17\nCheck: 9 more make 26",
        r"so $\boxed{17}$ of 26",
        r"\(17\)",
        r"\$17",
        "17 m^2",
        "He has 17, which is a third of the total.",
    ],
    ("number", "-3.5"): ["-3.5", "−3,5", "-7/2", "-3 1/2", r"-\frac{7}{2}", "-$3.50"],
    ("number", "10"): ["10%", "ten", "Ten apples"],
    ("number", "10%"): ["10", "0.1", "10 percent"],
    ("choice", "(B)"): [
        "B",
        "b",
        "(b)",
        "B.",
        "B) A pear",
        "a pear",
        "Option B",
        r"\boxed{\text{B}}",
        "It is (B).",
    ],
    ("choice", "B"): ["The answer is (A). No, the answer is (B).", "**Answer:** B", "The answer is A pear"],
    ("square", "f8|e8"): ["f8", "E8", "f7e8", "The queen goes from f7 to f8."],
    ("text", "Paris|Lutetia"): ["paris.", '"Lutetia"', "The answer is Paris"],
    ("text", "No"): ["no", "No, you end two steps away."],
    ("text", "São Tomé"): ["Sa\u0303o\u00a0Tome\u0301"],
    ("text", "42"): ["42.0"],
    ("text", "Côte d'Ivoire"): ["Côte d’Ivoire", "*Côte d'Ivoire*", "The largest grower is Côte d'Ivoire."],
    ("text", "2024-03-05"): ["March 5, 2024", "Tuesday, the 5th of March 2024", "5.3.2024", "2024年3月5日"],
    ("text", "2024-03-05 00:00:00"): ["It was on 5 Mar 2024."],
    ("text", "05/03/2024"): ["5/3/2024", "2024-03-05"],
    ("text", "5-Mar-24"): ["2024-03-05"],
    ("number", "125"): ["one hundred and twenty-five", "It is 125, not 120.", "1.25 * 10**2", "125 (5 * 25)"],
    ("choice", "C"): ["It is (C), not (A).", "答案是C", "The answer is C because it is a rock"],
    ("number", "6"): ["half a dozen", "2 × 3 ≈ 6", "USD6"],
    ("text", "2024-09-25"): ["Sept 25, 2024", "9/25/24"],
    ("text", "3.10"): ["3.10", "Python 3.10"],
    ("text", "New York, NY"): ["new york, ny"],
    ("text", "5 miles"): ["5", "5.0 mile", "5miles"],
    ("text", "5 km"): ["It is 5 kilometres."],
    ("number", "-9"): ["﹣9", "负9", "menos 9"],
    ("number", "2.5"): ["two and a half"],
    ("number", "2000000"): ["2 Millionen", "2 millones"],
    ("number", "0.75"): ["three quarters", "Three-quarters of it", "3 fourths", "3 out of 4", "3 over 4"],
    ("number", "0.125"): ["one eighth", "one-eighth", "It is one eighth of a mile.", "1 in 8"],
    ("number", "3.25"): ["three and a quarter", "3 and 1/4", "three point two five"],
    ("number", "9000"): ["9k", "9K", "$9k", "It has 9k users.", "nine grand", "9千", r"\boxed{9\text{k}}"],
    ("number", "2500000"): ["2.5M", "$2.5m", "2.5 mn", "2,5 Mio.", "0.0025B", "$0.0025 bn"],
    ("number", "500000"): ["half a million"],
    ("number", "3"): ["3 out of 4", "3 times", "3m", "3 K", "3 kg", "3 grand prizes", "3 fourth graders"],
    ("text", "$9k"): ["9,000", "9 thousand dollars", "$9K"],
    ("choice", "I"): ["The correct option is I.", "I choose I", "Die Antwort ist I"],
}
INCORRECT_REPLIES = {
    ("number", "5"): [
        "5 million",
        "-5",
        "5 or 6",
        "4 or 5",
        "It is 4 or 5.",
        "He has 2 + 5",
        "4-5",
        "5 + 2",
        "2 + 5",
        "50",
        "5.01",
        "5/0",
        "",
        None,
    ],
    ("number", "2"): [r"\sqrt{2}", r"2\pi", "3^2", "twenty-two", "2/3", "two hundred"],
    ("number", "3"): [
        *("three quarters", "3 quarters", "three eighths", "three point five", "three and a quarter"),
        *("3K", "$3m", "$3 B", "3bn", "3 grand", "3 thousands", "3 Mio.", "3百万"),
        *("3 over 4", "3 times 4", "3 divided by 4", "3 to the power of 2", "3 pi", "a quarter of 3"),
    ],
    ("number", "3000"): ["3 km", "3kg", "3 kΩ", "3千米", "3 grand prizes"],
    ("number", "1000000"): ["half a million", "a quarter of a million", "1m"],
    ("text", "9k"): ["9", "9M"],
    ("number", "801730806"): ["801730807"],
    ("choice", "A"): ["A pear", "A or B", "(A), (B)", "The answer is a matter of taste", "B"],
    ("choice", "I"): ["I think so", "The answer is I don't know"],
    ("square", "f8|e8"): ["f7", "f8f7"],
    ("text", "Paris"): ["not Paris", "Paris, Texas", "It is not Paris", "It is Lyon or Paris"],
    ("text", "2024-03-05"): ["May 3, 2024", "March 2024", "2024-03-05 or 2024-03-06"],
    ("text", "05/03/2024"): ["03/05/2024"],
    ("text", "5 m"): ["5 km", "5 ms", "6 m", "6"],
    ("text", "5 million"): ["5"],
    ("number", "10%"): ["0.1%", "1000%"],
    ("number", "12"): ["12:30"],
    ("number", "7"): [
        "isn't 7",
        "more than 7",
        "at least 7",
        "> 7",
        ">= 7",
        "7 or more",
        "ln 7",
        "±7",
        "7k",
        "7²",
        "7M",
        "- 7",
        "7 - x",
    ],
    ("choice", "C"): ["The answer is C or A", "The answer is (C), (A)", "(C) is wrong", "C. Slate, A. Oak"],
    ("choice", "B"): ["B is wrong", "B oder C", "B, or maybe C", "It can't be (B)"],
    ("number", "9"): [
        "﹣9",
        "负9",
        "moins 9",
        "cannot be 9",
        "no es 9",
        "weniger als 9",
        "half of 9",
        "9+",
        "9i",
        "9 Millionen",
        "9 and a half",
        "9 thousandths",
    ],
    ("text", "3.1"): ["3.10"],
    ("text", "Aa"): ["aa", "AA"],
    ("text", "5 mW"): ["5 MW"],
    ("text", "No"): ["Not sure", "Yes"],
}


@pytest.mark.parametrize(("kind", "gold"), CORRECT_REPLIES)
async def test_correct_replies_are_accepted(kind, gold):
    assert [reply for reply in CORRECT_REPLIES[kind, gold] if not await grade_reply(kind, gold, reply)] == []


@pytest.mark.parametrize(("kind", "gold"), INCORRECT_REPLIES)
async def test_incorrect_replies_are_rejected(kind, gold):
    assert [reply for reply in INCORRECT_REPLIES[kind, gold] if await grade_reply(kind, gold, reply)] == []


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Which allele is dominant?", False),
        ("What does the program print?", False),
        ("Which uppercase letter follows A?", False),
        ("What is the first letter of banana?", True),
        ("Which is a fruit? a) Oak b) Pear", True),
    ],
)
async def test_single_letter_is_case_sensitive_unless_it_is_a_label(task, expected):
    assert await grade_answer(Question("1", task, ("B",), "text"), "b", None) == expected


@pytest.mark.parametrize(
    ("task", "reply"),
    [
        ("How many quarters are in the jar?", "three quarters"),
        ("How many dozens of eggs does she need?", "3 dozen"),
        ("What is the revenue, in millions?", "$3 million"),
        ("How many more quarters does Ann have?", "3 quarters"),
        ("Find the number of dimes and quarters.", "3 quarters"),
        ("How many dozen eggs are left?", "3 dozen"),
        ("Sales double from $1.5 million. Give the answer in millions of dollars.", "$3 million"),
        ("Revenue (in $ millions)?", "3 million"),
        ("Wie viele Millionen sind es?", "3 Millionen"),
        ("What is the temperature of the background radiation?", "3K"),
    ],
)
async def test_scale_is_a_unit_if_the_question_asks_for_it(task, reply):
    assert await grade_reply("number", "3", reply, task)
    assert not await grade_reply("number", "3", reply)


@pytest.mark.parametrize(
    ("task", "reply", "value"),
    [
        ("A quarter of the cake is eaten. What fraction is left?", "three quarters", "0.75"),
        ("What fraction is left if a cake is cut in quarters and one is eaten?", "three quarters", "0.75"),
        ("Hens lay a dozen eggs a day. How many eggs in 3 days?", "3 dozen", "36"),
        ("If eggs are sold in dozens, how many eggs are in 3 boxes?", "3 dozen", "36"),
        ("How many people live in 3 cities of a million?", "3 million", "3000000"),
        ("What is 0.26 to the nearest tenth?", "3 tenths", "0.3"),
    ],
)
async def test_scale_is_applied_if_the_question_only_mentions_it(task, reply, value):
    assert await grade_reply("number", value, reply, task)
    assert not await grade_reply("number", "3", reply, task)


async def test_grades_match_the_labelled_cases():
    async with ExpressionComparator(timeout=30) as comparator:
        for case in read_case_rows("grading.jsonl"):
            question = Question("1", "Answer.", (case["gold"],), case["format"])
            assert await grade_answer(question, case["reply"], comparator) == case["correct"], case


async def test_grades_match_gsm8k_labels():
    lines = get_dataset_path("gsm8k/example_model_solutions.jsonl").read_text("utf-8").splitlines()
    agreements = [
        await grade_reply(
            "number", row["ground_truth"].rpartition("A: ")[2], attempt["solution"], row["question"]
        )
        == attempt["is_correct"]
        for row in map(json.loads, lines)
        for attempt in row.values()
        if isinstance(attempt, dict)
    ]
    assert (sum(agreements), len(agreements)) == (1200, 1200)
