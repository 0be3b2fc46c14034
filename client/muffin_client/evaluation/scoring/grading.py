"""Grade an answer against a question's reference answers.

The vote's normalization is conservative and keeps answers distinct when in doubt. The grader must be lenient
and find the answer inside any sentence; otherwise it would measure formatting rather than correctness.
"""

import re
from fractions import Fraction

from muffin_client.evaluation.datasets.questions import Question
from muffin_client.evaluation.scoring.algebra import ExpressionComparator
from muffin_client.evaluation.scoring.extraction import (
    extract_choice,
    extract_final_answer,
    extract_numeric_values,
)
from muffin_client.evaluation.scoring.programs import passes_hidden_tests
from muffin_prompts.answers.dates import is_same_date
from muffin_prompts.answers.expressions import normalize_expression
from muffin_prompts.answers.markup import strip_inline_markup, strip_wrappers
from muffin_prompts.answers.numbers import parse_quantity
from muffin_prompts.answers.numerals import has_significant_zeros, is_numeral
from muffin_prompts.answers.phrases import contains_word, normalize_phrase
from muffin_prompts.answers.units import parse_unit

_MAX_EXPRESSION_LENGTH = 1_000
# A single letter is a case-sensitive symbol, unless the question lists options or asks for a letter.
_LETTER_QUESTION = re.compile(
    r"\bB[).:] |\b(?:letters?|vowel|consonant|option|grade|vitamin)\b", re.IGNORECASE
)
_ABBREVIATED_NUMBER = re.compile(r"[$€£]?[\d.,]+(?:[kKMB]|bn)|[$€£][\d.,]+m")
_CASE_TERM = re.compile(r"\b(?:(?:upper|lower)[- ]?case|capital letter|symbol|allele)", re.IGNORECASE)


def _is_any_close(values: set[Fraction], gold_values: set[Fraction]) -> bool:
    """Compare with a tolerance of 1e-6: relative for gold values below 1 in magnitude, otherwise absolute."""
    return any(
        abs(value - gold) <= min(Fraction(1), abs(gold)) / 10**6 for value in values for gold in gold_values
    )


def _is_same_quantity(text: str, gold: str) -> bool:
    """Match a gold answer such as `5 km` with `5.0km` or a unitless `5`. Units are not converted."""
    actual, expected = parse_quantity(text), parse_quantity(gold)
    if not (actual and expected) or has_significant_zeros(text) or has_significant_zeros(gold):
        return False
    # The suffix of `3d` is part of the value, so it cannot be omitted.
    omits_unit = not (actual.suffix or actual.currency) and bool(re.fullmatch(r" \S+", expected.suffix))
    is_same_unit = omits_unit or parse_unit(actual).name == parse_unit(expected).name
    return is_same_unit and _is_any_close({actual.value}, {expected.value})


def _is_percentage(values: set[Fraction]) -> bool:
    return any(value and value / 100 in values for value in values)


def _is_same_number(answer: str, gold: str, task: str) -> bool:
    values, gold_values = extract_numeric_values(answer, task), extract_numeric_values(gold)
    if _is_percentage(values) and _is_percentage(gold_values):  # 0.1% must not match 10%
        values, gold_values = {max(values, key=abs)}, {max(gold_values, key=abs)}
    return _is_any_close(values, gold_values)


def _is_same_phrase(text: str, gold: str) -> bool:
    if normalize_phrase(text) == normalize_phrase(gold):
        return True
    # Text that is typed in one case says nothing about case, unless it is a symbol such as `aa`.
    is_single_case = any(phrase.islower() or phrase.isupper() for phrase in (text, gold))
    return is_single_case and contains_word(gold) and text.casefold() == gold.casefold()


def _is_same_text(text: str, gold: str) -> bool:
    text, gold = (strip_wrappers(strip_inline_markup(phrase)).rstrip("!") for phrase in (text, gold))
    # Also try the text after the last copula, so that "The capital is Paris" matches "Paris".
    complement = re.split(r" (?:is|are|was|were) ", text)[-1]
    is_identifier = bool(re.fullmatch(r"__\w+__", text)) and text.islower()
    return any(
        _is_same_phrase(phrase, gold) or is_same_date(phrase, gold) or _is_same_quantity(phrase, gold)
        for phrase in (text, strip_wrappers(complement, is_symbol=not is_identifier))
    )


def _matches_gold(question: Question, gold: str, answer: str) -> bool:
    if question.kind == "choice":
        choice = extract_choice(answer, question.task)
        return choice is not None and choice == extract_choice(gold, question.task)
    text = extract_final_answer(answer)
    if question.kind == "square":
        return re.findall(r"[a-h][1-8]", text.lower())[-1:] == [gold]
    if question.kind == "expression":
        if is_numeral(gold) and is_numeral(text):
            return _is_same_number(answer, gold, question.task)
        is_short = max(len(text), len(gold)) <= _MAX_EXPRESSION_LENGTH
        return text == gold or (is_short and normalize_expression(text) == normalize_expression(gold))
    if question.kind == "number" and (is_numeral(gold) or _is_bare_quantity(gold)):
        return _is_same_number(answer, gold, question.task)
    if _ABBREVIATED_NUMBER.fullmatch(gold) and _is_same_number(answer, gold, ""):
        return True
    if is_numeral(gold):
        # In a column of text, `3.10` and `02134` are identifiers.
        last_numeral = "".join(re.findall(r"\d+(?:\.\d+)*", text)[-1:])
        is_identifier = has_significant_zeros(gold) or (
            has_significant_zeros(last_numeral) and "$" not in text
        )
        return _is_same_number(answer, gold, question.task) and (last_numeral == gold or not is_identifier)
    if gold.casefold() in ("yes", "no", "true", "false", "valid", "invalid"):
        text = re.split(r"[,.;:]", text)[0]
    if len(gold) == 1 and _LETTER_QUESTION.search(question.task) and not _CASE_TERM.search(question.task):
        text, gold = text.casefold(), gold.casefold()
    return _is_same_text(text, gold)


def _is_bare_quantity(text: str) -> bool:
    quantity = parse_quantity(text)
    return quantity is not None and not quantity.suffix


async def grade_answer(question: Question, answer: str | None, comparator: ExpressionComparator) -> bool:
    """Return whether `answer` matches any of `question.gold`."""
    if not answer:
        return False
    if question.code:
        return await passes_hidden_tests(question.code, answer)
    if any(_matches_gold(question, gold, answer) for gold in question.gold):
        return True
    if question.kind != "expression":
        return False
    return await comparator.matches_any(question.gold, extract_final_answer(answer))
