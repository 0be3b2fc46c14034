"""Rewrite the words and abbreviations that scale a number, such as `9k` and `three quarters`.

Most of them can also be the unit that a question asks for: kelvins, coins, or a revenue in millions. The vote
does not see the question and keeps such answers distinct, whereas the grader decides from the question.
"""

import re

from muffin_prompts.answers.numbers import SCALES, normalize_notation

_ORDINALS = (
    "half third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_DENOMINATORS = {word: value for value, word in enumerate(_ORDINALS.split(), 2)}
_DENOMINATORS |= {"halve": 2, "quarter": 4, "hundredth": 100, "thousandth": 10**3, "millionth": 10**6}
_DENOMINATOR = f"(?:{'|'.join(_DENOMINATORS)})"
# The singular is an ordinal, as in "3 fourth graders", unless it follows 1 and ends the noun phrase.
_FRACTION = re.compile(
    rf"(?<![\d.,/])(?:(\d+) ({_DENOMINATOR})s\b|(?:1|^a|(?<=\d and )a) ({_DENOMINATOR})\b"
    r"(?! (?!of\b|an?\b|cup|mile|inch|hour|pound)[a-z]))",
    re.IGNORECASE,
)
_HYPHEN_IN_FRACTION = re.compile(rf"(?<=\bone)-(?={_DENOMINATOR}\b)|-(?={_DENOMINATOR}s\b)", re.IGNORECASE)
_SCALE_BY_ABBREVIATION = {
    r" ?[kK]\b| grand\b(?! (?!dollars|an?\b|in\b|per\b)\w)| thousands\b| Tsd\b|千(?![米克瓦卡])": "thousand",
    r" ?(?:M|MM|[mM](?:n|ln|il|io))\b|百万": "million",
    r" ?(?:B|[bB]l?n|[mM]rd)\b| billions\b": "billion",
    r" ?(?:tn|trn)\b| trillions\b": "trillion",
    r" hundreds\b": "hundred",
    r" dozens\b": "dozen",
    r" lakhs\b": "lakh",
    r" crores\b": "crore",
}
# Without a currency, these letters are metres, bits and tesla.
_SCALE_BY_CURRENCY_SUFFIX = {"m": "million", "b": "billion", "T": "trillion"}
_CURRENCY_SUFFIX = re.compile(rf"([$€£¥₹] ?\d[\d.,]*) ?([{''.join(_SCALE_BY_CURRENCY_SUFFIX)}])\b")
_TOPIC_BY_UNIT_SYMBOL = {"K": "kelvin|temperature", "M": "molar|concentration", "B": "byte"}
_SCALE_WORD = re.compile(rf"(?<=\w)[ -]({'|'.join([*SCALES, *_DENOMINATORS])})s?\b", re.IGNORECASE)
_COUNT_REQUEST = (
    r"(?:\b(?:how many|number of|wie ?viele|cu[aá]nt[oa]s|combien de|quant[oaie]s?|hoeveel) |多少)"
    r"(?:(?:more|fewer|less|extra|additional|total|full|whole|complete|of the|\w+,|\w+ and|\w+ or) ){0,3}"
)
# The preposition must start a sentence or a parenthesis, or follow the request: "sold in dozens" is a fact.
_SCALE_REQUEST = (
    r"(?:(?:^|[.?!\n(])\s?|\b(?:what|how|answer|give|express|report|state|find|calculate|compute|wie|cu[aá]\w+)"
    r"\b(?:[^.?!\n]|\.\d){0,200} )(?:in|en|em) (?:units of |[$€£¥₹] ?|usd )?"
)


def list_readings(text: str, task: str) -> list[str]:
    """Return the ways to read `text` as an answer to `task`, in the notation that `find_numbers` reads."""
    scaled, counted = map(_expand_notation, (text, _remove_requested_units(text, task)))
    # "3 out of 4" is a count or a proportion.
    return [scaled, counted, re.sub(r"(?<=\d) out of (?=\d)", "/", scaled)]


def _remove_requested_units(text: str, task: str) -> str:
    """Reduce `7 dozen` to `7` if `task` asks for dozens, and `300K` to `300` if it is about temperature."""
    task = task.lower()
    words = {word.lower() for word in _SCALE_WORD.findall(text)}
    requested_units = {word for word in words if _is_requested_unit(word, task)}
    text = _SCALE_WORD.sub(lambda word: "" if word[1].lower() in requested_units else word[0], text)
    for symbol, topic in _TOPIC_BY_UNIT_SYMBOL.items():
        # A unit symbol is normally separated from its number, and never follows an amount of money.
        separator = " ?" if re.search(topic, task) else " "
        text = re.sub(rf"(?<![$€£¥₹\d.,])(\d[\d.,]*+){separator}{symbol}\b", r"\1", text)
    return text


def _is_requested_unit(word: str, task: str) -> bool:
    """Return whether `task` asks for a count of `word` ("how many dozen") or a value "in millions"."""
    # After "in", a fraction word is an operand, as in "cut in half" or "$5 in quarters".
    request = f"{_COUNT_REQUEST}|{_SCALE_REQUEST}" if word in SCALES else _COUNT_REQUEST
    return word in task and bool(re.search(rf"(?:{request}){word}s?(?![a-z])", task))


def _expand_notation(text: str) -> str:
    text = normalize_notation(_HYPHEN_IN_FRACTION.sub(" ", text))
    text = re.sub(r"(?<=\d) point((?: \d+)+)\b", lambda digits: "." + digits[1].replace(" ", ""), text)
    text = _FRACTION.sub(_format_fraction, text)
    text = re.sub(r"(?<=\d) and (?=\d+/\d)", " ", text)
    text = re.sub(r"(?<=\d) over (?=[\d.]+$)|(?<=^\d) in (?=\d{1,3}\.?$)", "/", text)
    text = _CURRENCY_SUFFIX.sub(lambda match: f"{match[1]} {_SCALE_BY_CURRENCY_SUFFIX[match[2]]}", text)
    for abbreviation, scale in _SCALE_BY_ABBREVIATION.items():
        text = re.sub(rf"(?<=\d)(?:{abbreviation})", f" {scale}", text)
    return text


def _format_fraction(match: re.Match[str]) -> str:
    return f"{match[1] or 1}/{_DENOMINATORS[(match[2] or match[3]).lower()]}"
