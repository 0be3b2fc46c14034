import json
import re
from string import ascii_uppercase

from hypothesis import given
from hypothesis import strategies as st

from muffin_client.evaluation.scoring.extraction import extract_choice, extract_numeric_values
from tests.support.dependencies import get_dataset_path

TASK = "Which is a fruit?\nOptions:\n(A) Oak\n(B) A pear\n(C) Slate\n(I) Iron"
REPLY_FRAGMENTS = [*"0123456789٣².,/-e% $(){}=A\n", r"\boxed{", r"\frac", "answer is "]


@given(st.integers(-(10**12), 10**12), st.sampled_from(["{}", "{:,}", "The answer is {:,}.", "x = {}.00 kg"]))
def test_formatted_integer_round_trips(value, template):
    assert extract_numeric_values(template.format(value)) == {value}


@given(st.lists(st.sampled_from(REPLY_FRAGMENTS)).map("".join) | st.text())
def test_extractors_accept_any_reply(reply):
    assert len(extract_numeric_values(reply)) <= 6, "at most three readings, each a possible percentage"
    assert extract_choice(reply, TASK) in (None, *ascii_uppercase)


def test_choice_matches_mmlu_pro_prediction_or_last_stated_letter():
    checked_count = 0
    for line in get_dataset_path("mmlu_pro/model_outputs.jsonl").read_text("utf-8").splitlines():
        row = json.loads(line)
        if letters := re.findall(r"answer is \(?([A-J])\b", row["text"]):
            expected = row["pred"] if len(set(letters)) == 1 else letters[-1]
            assert extract_choice(row["text"]) == expected, row["text"]
            checked_count += 1
    assert checked_count > 1300


def test_a_coefficient_is_not_a_numeric_answer():
    assert extract_numeric_values("2x") == set()
