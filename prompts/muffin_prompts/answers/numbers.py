"""Finds the numbers in an answer: signed, fractional, scaled, in scientific notation or in words."""

import re
from fractions import Fraction
from typing import NamedTuple

from muffin_prompts.answers.markup import normalize_characters, simplify_latex, strip_wrappers
from muffin_prompts.answers.numerals import parse_numeral

SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
SCALES |= {"trillion": 10**12, "lakh": 10**5, "crore": 10**7, "万": 10**4, "亿": 10**8, "億": 10**8}
SCALES |= dict.fromkeys(
    ("millions", "millionen", "millones", "millón", "milhões", "milioni", "miljoen"), 10**6
)
SCALES |= dict.fromkeys(("milliard", "milliards", "milliarde", "milliarden", "miliardi", "miljard"), 10**9)

_NUMERAL = (
    r"(?:[1-9]\d{0,2}(?:[ ']\d{3})++(?![\d/])(?:[.,]\d+)?|\d++(?:[.,]\d++)*+|\.\d++)(?:[eE][-+]?\d{1,3}\b)?"
)
_NUMBER = re.compile(
    r"(?<![A-Za-z\d.^])(?<!\^-)(?P<sign>[-+])?(?:(?P<currency>[$€£¥₹]) ?(?P<inner_sign>-)?)?"
    rf"(?:(?P<integer_part>\d{{1,9}}) (?=\d+/\d))?(?P<numerator>{_NUMERAL})"
    rf"(?: ?/ ?(?P<denominator>{_NUMERAL}))?"
    rf"(?P<scales>(?: ?(?i:{'|'.join(SCALES)})(?![a-z])){{0,2}})"
)
_POWER_OF_TEN = re.compile(
    r"(?:(?<=\d) ?(?:\\times|\\cdot|[×x*·⋅]) ?|(?P<alone>^))10 ?(?:\^|\*\*) ?"
    r"(?:[{(](?P<enclosed>[-+]?\d{1,3})[})]|(?P<bare>[-+]?\d{1,3})(?![\d.]\d|\d))"
)
_SIGN_WORD = re.compile(
    r"(?:\bnegative |(?:^|(?<= is )|(?<== ))(?:minus|menos|moins|meno|минус) "
    r"|(?<!正)[负負]|マイナス)(?=[$€£]?\d)",
    re.IGNORECASE,
)
_SMALL_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {word: value for value, word in enumerate(_SMALL_WORDS.split())}
_WORD_VALUES |= {word: 10 * value for value, word in enumerate(_TENS_WORDS.split(), 2)}
_BELOW_HUNDRED = (
    rf"(?:(?:{'|'.join(_TENS_WORDS.split())})(?:[- ](?:{'|'.join(_SMALL_WORDS.split()[1:10])})\b)?"
    rf"|{'|'.join(_SMALL_WORDS.split())})\b"
)
_BELOW_THOUSAND = rf"{_BELOW_HUNDRED}(?: hundred\b(?:(?: and)? {_BELOW_HUNDRED})?)?"
_NUMBER_IN_WORDS = re.compile(
    rf"(?<![\w-]){_BELOW_THOUSAND}(?: (?:thousand|million|billion),?(?: and)? {_BELOW_THOUSAND}){{0,3}}"
    r"(?: (?:thousand|million|billion)\b)?(?![\w-])",
    re.IGNORECASE,
)
# Only a clause that ends in one of these words states a number without modifying it.
_NEUTRAL_CLAUSE = re.compile(
    r"[A-Za-z ,'’]*\b(?:is|are|was|were|be|has|have|had|equals?|total of|needs?|needed|costs?|takes?|took"
    r"|gets?|got|makes?|made|pays?|paid|spends?|spent|earns?|earned|receives?|received|buys?|bought"
    r"|sells?|sold|uses?|used|weighs?|contains?|left with|ate|eats?) "
)
_QUALIFIER = re.compile(
    r"\b(?:not|no|never|least|most|than|under|over|below|above|about|minus|negative|half|twice|root|or"
    r"|cannot|neither|nor|loss|deficit|decrease|drop)\b|n['’]t\b",
    re.IGNORECASE,
)
_CALCULATION = re.compile(r"(?:(?:[-+*/×÷^()$%., \d]|x(?= ?\d))++= *)+")


class Number(NamedTuple):
    value: Fraction | None
    """None if the digits are malformed or the denominator is 0."""
    currency: str
    start: int
    end: int


class Quantity(NamedTuple):
    value: Fraction
    currency: str
    suffix: str
    """The text after the number, including any space that separates them."""


def normalize_notation(text: str) -> str:
    """Rewrite the numbers of `text` in the notation that `find_numbers` reads."""
    text = simplify_latex(normalize_characters(text))
    if not re.search(r"\d", text):
        text = re.sub(r"(?i)^(?:one[- ]|a )?half(?: a(?= dozen| [mb]illion)|$)", "1/2", text)
        text = re.sub(r"(?i)\ba (?=dozen|hundred|thousand|million)", "one ", text)
        text = _NUMBER_IN_WORDS.sub(lambda words: str(_evaluate_words(words[0])), text)
    text = re.sub(r"(?<![\d.,/])(\d+) and a half\b", r"\1.5", text)
    text = re.sub(r"[–—](?=[$€£]?\d|\\frac)|^[-–—] (?=[\d.]+$)", "-", text)
    text = re.sub(r"(?<=\d) ?(?=\\frac\{\d)", " ", text)
    text = re.sub(r"(?:(?<=^-) )?\\frac\{(-?[\d.,]+)\}\{([\d.,]+)\}", r"\1/\2", text)
    text = _POWER_OF_TEN.sub(_convert_power_of_ten, text)
    text = re.sub(r"\^\{(-?\d+)\}(?!\d)", r"^\1", re.sub(r"\^\{?\\circ\}?", "°", text))
    text = _SIGN_WORD.sub("-", text)
    return re.sub(r"\bUS(?:\$|D ?(?=\d))", "$", re.sub(r"\bRs\.? ?(?=\d)", "₹", text))


def find_numbers(text: str) -> list[Number]:
    """Return the numbers in `text`, except exponents and digits that are part of a word."""
    return [
        Number(_evaluate_match(match), match["currency"] or "", *match.span())
        for match in _NUMBER.finditer(text)
    ]


def parse_quantity(answer: str) -> Quantity | None:
    """Return the value of an answer that is one number, optionally followed by a unit or a noun."""
    text = re.sub(r"^\*\*([^*]+)\*\*(?= )", r"\1", strip_wrappers(answer, is_symbol=True))
    text = normalize_notation(text)
    numbers = find_numbers(text)
    if len(numbers) != 1 or numbers[0].start or numbers[0].value is None:
        return None
    return Quantity(numbers[0].value, numbers[0].currency, text[numbers[0].end :])


def strip_text_before_number(text: str) -> str:
    """Reduce `Paco has 17 cookies.` and `26 - 9 = 17 cookies` to `17 cookies`, but keep `ln 2`."""
    if calculation := _CALCULATION.match(text):
        text = text[calculation.end() :]
    numbers = find_numbers(text)
    if len(numbers) == 1:
        clause = text[: numbers[0].start]
        if _NEUTRAL_CLAUSE.fullmatch(clause) and not _QUALIFIER.search(clause):
            return text[len(clause) :].rstrip(".")
    return text


def _convert_power_of_ten(match: re.Match[str]) -> str:
    return f"{'' if match['alone'] is None else '1'}e{match['enclosed'] or match['bare']}"


def _evaluate_words(words: str) -> int:
    total = group = 0
    for word in re.findall(r"[a-z]+", words.lower()):
        if word == "hundred":
            group *= SCALES[word]
        elif word in SCALES:
            total, group = total + group * SCALES[word], 0
        else:
            group += _WORD_VALUES.get(word, 0)
    return total + group


def _evaluate_match(match: re.Match[str]) -> Fraction | None:
    numerator, denominator = parse_numeral(match["numerator"]), parse_numeral(match["denominator"] or "1")
    if numerator is None or not denominator:
        return None
    value = int(match["integer_part"] or 0) + numerator / denominator
    for scale in re.findall("|".join(SCALES), match["scales"].lower()):
        value *= SCALES[scale]
    return -value if (match["sign"] == "-") != bool(match["inner_sign"]) else value
