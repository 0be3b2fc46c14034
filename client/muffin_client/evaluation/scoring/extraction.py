"""Locate the final answer, option letter or number in a free-form reply."""

import re
from fractions import Fraction

from muffin_client.evaluation.scoring.magnitudes import list_readings
from muffin_prompts.answers.choices import find_option
from muffin_prompts.answers.markup import strip_inline_markup, strip_wrappers
from muffin_prompts.answers.numbers import Number, find_numbers

# The answer is at the end of a reply, so searching only a suffix bounds the work on very long replies.
_MAX_SUFFIX_LENGTH = 8000
_MAX_CONTEXT_LENGTH = 30
_MAX_BARE_ANSWER_LENGTH = 200
_ANSWER_MARKER = re.compile(
    r"\banswer(?: is\b:?|\s?[:：])|答案(?:是|为)?[:：]?|^A:|^####", re.I | re.MULTILINE
)
_LETTER_AFTER_MARKER = re.compile(
    r"(?:(?i:\b(?:answer|(?:correct|right|best) (?:option|choice))(?: is\b:?|\s?:))"
    r"|答案(?:是|为)?:?)\s*(?i:option |choice )?"
    r"(?:\(([A-Za-z])\)|\(?([A-Z])\b(?!'| (?!or |and |because )[a-z]{2}))"
    r"(\)?(?:,| or| and|/) ?\(?[A-Z]\b(?! [a-z]))?"
)
_LETTER_MENTION = re.compile(
    r"(?<!\w)\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b|^([A-Z])[).,:] |^([B-HJ])(?= )"
    r"|\b(?i:choose|pick|select|it's|it is|antwort (?:ist|lautet)|respuesta es|réponse est) ([A-Z])\.?$"
)
_ALTERNATIVE = re.compile(
    r"(?:[,;/&或和]|\b(?:or|and|oder|und|ou|et|o|y|или|и|maybe|perhaps|possibly)) ?\(?[A-Z](?:[).]|$)"
)
_NEGATION = re.compile(
    r"(?:(?:\b(?:not|cannot|never)|n't)(?: be| equal(?: to)?)?|≠|\\neq?|不是|不等于"
    r"|\b(?:neither|nor|except|than|anything but|nicht|pas|no (?:es|son)|não é|non è|не)) ?$",
    re.IGNORECASE,
)
_REJECTION = re.compile(r" is(?: not|n't| wrong| incorrect| false)")

_REMARK = re.compile(r"(?<=\S) \((?:[^()]|\([^()]*\))*\)")
_PERCENT = re.compile(r" ?%| percent")
_OPERATOR_AFTER = re.compile(
    r"\s*(?:[-+*×÷^·]|\bor\b|\bto\b|\\times|\\cdot)\s*[${]?-?\d|:\d|\s*(?:\\sqrt|\\pi|[π√])|[ixy]\b|\+$"
    r"| [-+] [a-z]\b(?! [a-z])"
    r"| (?:or (?:more|less|fewer)|squared|cubed|factorial|pi|to the (?:power|\d+[a-z]{2}))\b"
    r"| (?:half|third|fourth|fifth|tenth|(?:hundred|thousand|million)th)\b(?![ -]grade)"
    r"| (?:plus|minus|times|(?:divided|multiplied) by|mod(?:ulo)?) \$?\d[\d.,]*$"
)
_OPERATOR_BEFORE = re.compile(
    r"(?:[{√<>≤≥±]|\\(?:pm|leq?|geq?)"
    r"|\b(?:sqrt|ln|log(?:_\S+)?|sin|cos|tan|(?:root|square|cube|power|quarter) of)\(?"
    r"|\b(?:(?:weniger|mehr) als|(?:moins|plus|menos|más|mais) de|меньше|больше)|[小大少多]于"
    r"|^(?:half of|twice|up to|below|above|at least|at most|over|under)"
    r"|\d ?(?:[-+*×÷·]|or|minus|plus|times|(?:divided|multiplied) by)|/\d+ of"
    r"|between [\d.]+ and) ?\$?$",
    re.IGNORECASE,
)


def _extract_last_boxed(text: str) -> str | None:
    start = text.rfind("\\boxed{")
    if start < 0:
        return None
    start, depth = start + len("\\boxed{"), 1
    for brace in re.finditer(r"[{}]", text[start:]):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[start : start + brace.start()]
    return None


def extract_final_answer(reply: str) -> str:
    r"""Return the last `\boxed{}` content, else the line after the last answer marker, else the reply."""
    text = reply.strip()[-_MAX_SUFFIX_LENGTH:]
    if (boxed := _extract_last_boxed(text)) is not None:
        return boxed.strip()
    *before_marker, after_marker = _ANSWER_MARKER.split(text)
    return after_marker.strip("* \n").partition("\n")[0].strip("*\r ") if before_marker else text


def _is_negated(text: str, index: int) -> bool:
    return bool(_NEGATION.search(text[max(0, index - _MAX_CONTEXT_LENGTH) : index]))


def extract_choice(reply: str, task: str = "") -> str | None:
    """Return the letter of the last option that `reply` selects, by letter or by its text in `task`."""
    text = strip_inline_markup(reply[-_MAX_SUFFIX_LENGTH:])
    if matches := _LETTER_AFTER_MARKER.findall(re.sub(r"\\boxed\{(\(?[A-Z]\)?)\}", r" answer: \1.", text)):
        enclosed_letter, bare_letter, alternative = matches[-1]
        # After a worked solution, benchmarks read the first letter of a list such as "(B), (C)".
        is_hedged = alternative and ("or" in alternative or len(text) <= _MAX_BARE_ANSWER_LENGTH)
        return None if is_hedged else str(enclosed_letter or bare_letter).upper()
    text = extract_final_answer(text)
    if letter := find_option(text.rstrip("!").removeprefix("选"), task):
        return letter
    mentions = [
        mention
        for mention in _LETTER_MENTION.finditer(text)
        if not _is_negated(text, mention.start()) and not _REJECTION.match(text, mention.end())
    ]
    if not mentions or _ALTERNATIVE.search(text.rpartition("\n")[2]):
        return None
    return "".join(mentions[-1].groups(""))


def extract_numeric_values(reply: str, task: str = "") -> set[Fraction]:
    """Return the possible values of the number that `reply` gives as its answer, or an empty set.

    `10%` yields both 10 and 0.1, because datasets use either convention. `3 quarters` yields 0.75, and
    also 3 if `task` asks for a number of quarters.
    """
    text = strip_inline_markup(extract_final_answer(reply))
    if "\n" not in text:
        text = strip_wrappers(text, is_symbol=True)
    readings = set(list_readings(re.sub(r"\\[()\[\]]", "", text), task))
    return {value for reading in readings for value in _extract_stated_values(reading)}


def _extract_stated_values(text: str) -> set[Fraction]:
    if find_numbers(without_remarks := _REMARK.sub("", text)):
        text = without_remarks
    text = re.split(r"=|≈|\\approx", re.sub("[<>!]=", "≤", text))[-1].strip()
    numbers = [number for number in find_numbers(text) if not _is_negated(text, number.start)]
    if not numbers:
        return set()
    # "17 cookies, 9 fewer" starts with its answer, whereas a sentence or a derivation ends with it.
    number = numbers[0] if not text[: numbers[0].start].strip("$") and "\n" not in text else numbers[-1]
    if number.value is None or _is_operand(text, number):
        return set()
    return {number.value, number.value / 100} if _PERCENT.match(text, number.end) else {number.value}


def _is_operand(text: str, number: Number) -> bool:
    """Return whether `number` is in an unevaluated expression, a bound or one of several alternatives."""
    context_start = max(0, number.start - _MAX_CONTEXT_LENGTH)
    return bool(
        _OPERATOR_AFTER.match(text, number.end) or _OPERATOR_BEFORE.search(text, context_start, number.start)
    )
