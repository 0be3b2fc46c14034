import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muffin_prompts.parsers.findings import SharedFinding
from muffin_prompts.parsers.replies import (
    StepResponse,
    parse_program,
    parse_step_response,
    parse_written_response,
)
from tests.support.cases import read_case_reply
from tests.support.texts import CODE, MIXED_TEXT

FIELD_VALUES = {
    "SUMMARY": "Six sevens.",
    "SHARE_FINDING": r"It is \frac{84}{2}.",
    "LOCAL_NOTES": "SECRET hunch",
    "ANSWER_CHOICE": "42",
    "ANSWER_REASON": "It adds up.",
}
EXPECTED = StepResponse(
    "Six sevens.", r"It is \frac{84}{2}.", "finding", None, "SECRET hunch", "42", "It adds up."
)
HEADER_STYLES = {
    "plain": lambda i, name, value: f"{name}: {value}\n",
    "bold": lambda i, name, value: f"**{name}:** {value}\n\n",
    "bold name": lambda i, name, value: f"**{name}**: {value}\n",
    "heading": lambda i, name, value: f"### {name}\n{value}\n\n",
    "numbered": lambda i, name, value: f"{i + 1}. **{name}**: {value}\n",
    "bullet": lambda i, name, value: f"- {name}: {value}\n",
    "lower case": lambda i, name, value: f"{name.lower()}: {value}\n",
    "spaces": lambda i, name, value: f"{name.replace('_', ' ').title()}: {value}\n",
    "escaped": lambda i, name, value: name.replace("_", "\\_") + f": {value}\n",
    "full width": lambda i, name, value: f"{name}：{value}\n",
    "one line": lambda i, name, value: f"{name}: {value} ",
    "one line in lower case": lambda i, name, value: f"{name.lower()}: {value} ",
    "windows": lambda i, name, value: f"{name}: {value}\r\n",
}


def format_reply(style="plain", **changes):
    return "".join(
        HEADER_STYLES[style](i, *field) for i, field in enumerate((FIELD_VALUES | changes).items())
    )


def get_shared_text(fields):
    return f"{fields.summary} {fields.finding} {fields.answer} {fields.reason}" if fields else ""


@pytest.mark.parametrize("style", HEADER_STYLES)
@pytest.mark.parametrize(
    "wrapper",
    [
        "{}",
        "Sure, here it is:\n```text\n{}\n```\nAnything else?",
        "<think>SHARE_FINDING: SECRET\nANSWER_CHOICE: 7</think>{}",
        "I could write\nSUMMARY: SECRET\n</think>\n{}",
        "{}\n<think>ANSWER_CHOICE: SECRET",
    ],
)
def test_header_styles_parse_identically(style, wrapper):
    assert parse_step_response(wrapper.replace("{}", format_reply(style))) == EXPECTED


@pytest.mark.parametrize(
    "empty_value", ["None", "none.", "N/A", "-", "(none)", "**None**", "无", "<one finding>", ""]
)
def test_empty_values_yield_no_finding(empty_value):
    assert parse_step_response(format_reply(SHARE_FINDING=empty_value)).finding == ""


def test_finding_may_start_with_none():
    assert (
        parse_step_response(format_reply(SHARE_FINDING="None of the roots is real.")).finding
        == "None of the roots is real."
    )


@pytest.mark.parametrize(
    ("text", "kind", "ref", "finding"),
    [
        ("challenge #12: too big", "challenge", 12, "too big"),
        ("**Correction of #3**: it is 5", "correction", 3, "it is 5"),
        ("Warning: slow", "warning", None, "slow"),
        ("challenge #7 ignores the tax", "challenge", 7, "ignores the tax"),
        ("Challenge 5 is the hardest", "finding", None, "Challenge 5 is the hardest"),
    ],
)
def test_kind_prefix_sets_kind_and_ref(text, kind, ref, finding):
    fields = parse_step_response(format_reply(SHARE_FINDING=text))
    assert (fields.kind, fields.ref, fields.finding) == (kind, ref, finding)


def test_last_version_of_repeated_reply_wins():
    assert (
        parse_step_response(format_reply(ANSWER_CHOICE="7", SHARE_FINDING="Seven.") + format_reply())
        == EXPECTED
    )


def test_last_version_can_withdraw_finding():
    assert parse_step_response(format_reply() + format_reply(SHARE_FINDING="none")).finding == ""


@pytest.mark.parametrize(
    "text", ["", "It is 42.", "LOCAL_NOTES: SECRET", "<think>SUMMARY: SECRET", "SUMMARY: " * 600]
)
def test_reply_without_shareable_fields_returns_none(text):
    assert parse_step_response(text) is None


@pytest.mark.parametrize(
    "text",
    [
        format_reply(LOCAL_NOTES="idea\nSummary: SECRET"),
        format_reply(LOCAL_NOTES="idea\nSHARE_FINDING: SECRET"),
        format_reply(LOCAL_NOTES="I might put ANSWER_REASON: SECRET"),
        "SUMMARY: a\nLOCAL_NOTES: next time SHARE_FINDING: SECRET\nANSWER_CHOICE: 1",
        "SUMMARY: a\nLOCAL_NOTES: b\nshare finding: SECRET\nANSWER_CHOICE: 1",
        "SHARE_FINDING: a\nPrivate notes: SECRET\nANSWER_CHOICE: 1",
        "SHARE_FINDING: a\nLOCAL_NOTES (private): SECRET\nANSWER_CHOICE: 1",
        "SHARE_FINDING: a\nLOCAL_NOTES SECRET\nANSWER_CHOICE: 1",
        "SHARE_FINDING: a LOCAL_NOTES - SECRET\nANSWER_CHOICE: 1",
        "SHARE_FINDING: a\n<local_notes>SECRET</local_notes>\nANSWER_CHOICE: 1",
        "SUMMARY: a\n```\nLOCAL_NOTES: SECRET\n```\nANSWER_CHOICE: 1",
        "SUMMARY: a\nSHARE_FINDING: b\nNotes: SECRET\nANSWER_CHOICE: 1",
        "<analysis>\nSHARE_FINDING: SECRET\n</analysis>\n" + format_reply(),
        "```thinking\nSUMMARY: SECRET\n```\n" + format_reply(),
        "SECRET first.\n" + format_reply() + "\nNow that I think of it, SECRET.",
    ],
)
def test_shared_fields_exclude_private_text(text):
    fields = parse_step_response(text)
    assert fields is not None
    assert "SECRET" not in get_shared_text(fields)


@pytest.mark.parametrize(
    ("answer_format", "field", "answer"),
    [
        ("number", "Paco has 17 cookies left.", "17 cookies left"),
        ("number", "35 + 31 = 66", "66"),
        ("number", "The answer is $5 million", "$5 million"),
        ("number", "It is not 17", "It is not 17"),
        ("number", "at least 17", "at least 17"),
        ("number", "3 or 4", "3 or 4"),
        ("number", "-5", "-5"),
        ("number", "- 5", "- 5"),
        ("number", "**Undecided**", "undecided"),
        ("number", "<the number>", None),
        ("number", "only the number", None),
        ("number", "none", None),
        ("text", "None", "None"),
        ("text", "N/A", None),
        ("choice", "(b) twelve", "(b) twelve"),
        ("expression", "$$\n\\frac{1}{2}\n$$", "\\frac{1}{2}"),
        ("text", "x" * 1001, None),
    ],
)
def test_candidate_is_extracted_from_answer_field(answer_format, field, answer):
    assert parse_step_response(format_reply(ANSWER_CHOICE=field), answer_format).answer == answer


FRAGMENTS = [
    *FIELD_VALUES,
    "summary",
    ":",
    "：",
    "\n",
    " ",
    "**",
    "#",
    "```",
    "<think>",
    "</think>",
    "challenge #",
    "1",
    "(",
    "-",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=60).map("".join))
def test_arbitrary_text_does_not_raise(text):
    fields = parse_step_response(text, "number")
    assert fields is None or fields.summary or fields.finding or fields.answer


def test_notes_and_thinking_stay_private_in_shuffled_truncated_replies():
    rng = random.Random(1)
    for _ in range(3000):
        names = rng.sample(list(FIELD_VALUES), rng.randint(1, 5))
        styles = (
            [rng.choice(list(HEADER_STYLES))] * 5
            if rng.random() < 0.5
            else rng.choices(list(HEADER_STYLES), k=5)
        )
        notes = f"SECRET, and {rng.choice(['my summary:', 'in short', 'a note:'])} SECRET"
        values = FIELD_VALUES | {"LOCAL_NOTES": notes}
        text = "".join(HEADER_STYLES[styles[i]](i, name, values[name]) for i, name in enumerate(names))
        text = rng.choice(["", "<think>SUMMARY: SECRET</think>", "SECRET\n"]) + text
        text = text[: rng.randint(len(text) // 2, len(text))]
        assert "SECRET" not in get_shared_text(parse_step_response(text)), text


@pytest.mark.parametrize(
    "finding",
    [
        "It drops a `<think>` tag.",
        "It splits at `text.split(</think>)` too late.",
        'It looks for "</reasoning>" only.',
        "A ```python fence is never closed.",
    ],
)
def test_finding_may_mention_tags_and_fences(finding):
    fields = parse_step_response(
        "<think>SECRET, `</think>` SECRET</think>" + format_reply(SHARE_FINDING=finding)
    )
    assert (fields.finding, fields.summary, fields.answer) == (finding, "Six sevens.", "42")


def test_html_tag_is_distinguished_from_placeholder():
    answers = [parse_step_response(format_reply(ANSWER_CHOICE=text)).answer for text in ("<div>", "<answer>")]
    assert answers == ["<div>", None]


@pytest.mark.parametrize("name", ["summary-line.txt", "yaml-in-code.txt", "notes-variable.txt"])
@pytest.mark.parametrize("answer_format", ["open", "text"])
def test_summary_keeps_lines_that_resemble_headers(name, answer_format):
    reply = read_case_reply(name)
    expected = reply.removeprefix("SUMMARY: ").partition("\nSHARE_FINDING:")[0]
    assert parse_step_response(reply, answer_format).summary == expected


HEADER_LIKE_LINES = [
    "Summary: two defects",
    "SUMMARY: two defects",
    "## Summary",
    "notes: str",
    "Notes: it is slow",
    "    local_notes: list[Note]",
    "Rename `local_notes` and `LOCAL_NOTES`.",
    "The local_notes argument is unused.",
    "Final answer: none",
    "  answer_reason: str",
    "Answer format: JSON",
    "```\nSHARE_FINDING: a\nLOCAL_NOTES: b\nANSWER_CHOICE: c\n```",
    "~~~yaml\nsummary: a\nlocal_notes: b\n~~~",
    "Wrap it in a <reasoning> element.",
    "<reasoning>",
    "It emits <reasoning>why</reasoning>",
    "It ends with </reasoning> or </think> tags.",
    "Use <think> and </think> around it.",
    "```xml\n<think>\nkept\n</think>\n```",
]


@pytest.mark.parametrize("line", HEADER_LIKE_LINES)
@pytest.mark.parametrize("style", ["plain", "bold", "heading"])
def test_header_like_line_erases_nothing(line, style):
    text = f"Before.\n{line}\nAfter."
    for name, attribute in (("SUMMARY", "summary"), ("ANSWER_CHOICE", "answer")):
        fields = parse_step_response(format_reply(style, **{name: text}), "open")
        assert getattr(fields, attribute) == text
        assert "SECRET" not in get_shared_text(fields)
    assert parse_written_response(text) == text


@pytest.mark.parametrize("line", HEADER_LIKE_LINES)
def test_header_like_line_erases_nothing_in_reply_without_notes(line):
    text = f"Before.\n{line}\nAfter."
    reply = f"SUMMARY: {text}\nSHARE_FINDING: a\nANSWER_CHOICE: 1"
    assert parse_step_response(reply).summary == text


def test_written_response_keeps_a_local_notes_parameter():
    reply = read_case_reply("response-local-notes.txt")
    assert parse_written_response(reply) == reply.strip()


@pytest.mark.parametrize("answer", ["42", "\n```\n42\n```", "\n```python\n42\n```", "42\n```"])
def test_unclosed_fence_does_not_publish_notes(answer):
    fields = parse_step_response(format_reply(SUMMARY="Code:\n```python\nx = 1", ANSWER_CHOICE=answer))
    assert (fields.notes, fields.answer) == ("SECRET hunch", "42")
    assert "SECRET" not in get_shared_text(fields)


THINKING_TAGS = [
    ("<think>", "</think>"),
    ("<thought>", "</thought>"),
    ("<reasoning>\n", "\n</reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("<seed:think>", "</seed:think>"),
    ("<longcat_think>", "</longcat_think>"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|start|>assistant<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ('<thinking mode="long">', "</thinking>"),
    ("<reasoning> the user", "</reasoning>"),
    ("<start_of_thought>", "<end_of_thought>"),
    ("<|im_start|>think\n", "<|im_start|>answer"),
    ("analysis", "assistantfinal"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
]
THINKING = "SUMMARY: SECRET\n```python\nSHARE_FINDING: SECRET\nANSWER_CHOICE: 7"


@pytest.mark.parametrize(("opening", "closing"), THINKING_TAGS)
def test_thinking_is_removed_with_or_without_its_opening_tag(opening, closing):
    for prefix in (opening, ""):
        assert parse_step_response(prefix + THINKING + closing + format_reply()) == EXPECTED
        assert parse_written_response(prefix + THINKING + closing + "Done.") == "Done."


@pytest.mark.parametrize(("opening", "closing"), THINKING_TAGS)
def test_truncated_thinking_is_not_a_reply(opening, closing):
    assert parse_step_response(opening + THINKING) is None
    assert parse_written_response(opening + THINKING) == ""


@pytest.mark.parametrize(
    ("answer_format", "answer"),
    [
        ("number", "ln 2"),
        ("number", "up 5%"),
        ("number", "Prices fell 5%"),
        ("number", "2x = 10"),
        ("number", "3\n4\n5"),
        ("text", "- red\n- green\n- blue"),
        ("text", "1. Mix the flour\n\n2. Bake it for an hour"),
        ("text", "[]"),
        ("text", "<stdio.h>"),
        ("text", "<numbers>"),
        ("text", "`a` and `b`"),
        ("text", "undecided voters"),
        ("expression", "[]"),
    ],
)
def test_candidate_is_not_altered(answer_format, answer):
    assert parse_step_response(format_reply(ANSWER_CHOICE=answer), answer_format).answer == answer


def test_fenced_short_answer_is_the_content_of_the_block():
    fields = parse_step_response(format_reply(ANSWER_CHOICE="```sql\nSELECT a\n  FROM t\n```"))
    assert fields.answer == "SELECT a\n  FROM t"


def test_explanation_after_a_number_is_not_part_of_the_candidate():
    assert parse_step_response("ANSWER_CHOICE: 42\nIt is six times seven.", "number").answer == "42"


def test_code_candidate_is_the_whole_function():
    fields = parse_step_response(read_case_reply("code-answer.txt"), "code")
    assert fields.answer == "def is_pal(s):\n    return s == s[::-1]\n"


PATCH = "--- a/README.md\n+++ b/README.md\n@@ -1,5 +1,5 @@\n ```sh\n-summary: a\n+notes: b  \n ```\n \n"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("diff", PATCH),
        ("diff", PATCH.replace("\n", "\r\n")),
        ("yaml", "summary: a\nnotes: b\n"),
        ("markdown", "# Title\n```sh\nmake\n```\nText\n```\nplain\n```\n"),
        ("python", '    x = 1\n\n\nHELP = """\n```\nrun\n```\n"""\n\n'),
    ],
)
@pytest.mark.parametrize(
    "template", ["{}", "Here it is:\n{}\nDone.", format_reply(ANSWER_CHOICE="{}"), "ANSWER_CHOICE:\n{}"]
)
def test_code_candidate_is_verbatim(language, code, template):
    reply = template.replace("{}", f"```{language}\n{code}```")
    assert parse_step_response(reply, "code").answer == code


FUNCTION = "import math\n\ndef area(radius):\n    return math.pi * radius**2\n"
FIRST_PATCH, SECOND_PATCH = (f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-a\n+b\n" for name in "xy")
COMMAND = "pytest tests/test_geometry.py -k test_area_of_a_circle --exitfirst\n"


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        ([FUNCTION, "import math\nprint(area(2))\n"], FUNCTION),
        ([FUNCTION.replace("**2", " * radius * radius"), FUNCTION], FUNCTION),
        ([FUNCTION.replace("(radius)", "(radius: float = 1.0)"), FUNCTION], FUNCTION),
        ([FIRST_PATCH, COMMAND], FIRST_PATCH),
        ([FIRST_PATCH, SECOND_PATCH, COMMAND], FIRST_PATCH + SECOND_PATCH),
        ([FIRST_PATCH.replace("+b\n", "+c\n"), FIRST_PATCH], FIRST_PATCH),
    ],
    ids=["example", "new-body", "new-signature", "patch-command", "patches-command", "new-patch"],
)
def test_code_candidate_excludes_examples_and_earlier_versions(blocks, expected):
    reply = "ANSWER_CHOICE:\n" + "Then:\n".join(f"```\n{block}```\n" for block in blocks)
    assert parse_step_response(reply, "code").answer == expected


def test_unfenced_patch_keeps_its_last_context_line():
    assert parse_step_response(f"ANSWER_CHOICE:\n{PATCH}ANSWER_REASON: a", "code").answer == PATCH


def test_draft_over_the_limit_is_rejected_with_a_warning():
    accepted, rejected = (
        parse_step_response(format_reply(ANSWER_CHOICE="x" * length), "open") for length in (50_000, 50_001)
    )
    assert (len(accepted.answer), rejected.answer) == (50_000, None)
    assert "50,001" in rejected.warning


def test_reply_can_hold_several_challenges():
    assert parse_step_response(read_case_reply("two-challenges.txt")).findings == (
        SharedFinding("the lock is held there.", "challenge", 3),
        SharedFinding("the index is checked on line 40.", "challenge", 5),
    )


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("a\nSHARE_FINDING: b", [("a", None), ("b", None)]),
        ("\n- a\n  more\n- challenge #2: b", [("a\n  more", None), ("b", 2)]),
        ("challenge #1: a. Challenge #2: b", [("a.", 1), ("b", 2)]),
        ("challenge #1 and #2: a", [("a", 1), ("a", 2)]),
        ("It prints:\nwarning: unused", [("It prints:\nwarning: unused", None)]),
        ("See\n```\nchallenge #2: b\n```", [("See\n```\nchallenge #2: b\n```", None)]),
    ],
)
def test_finding_field_is_split_into_findings(field, expected):
    findings = parse_step_response(format_reply(SHARE_FINDING=field), "open").findings
    assert [(finding.finding, finding.ref) for finding in findings] == expected


def test_reply_with_only_a_format_is_valid():
    assert parse_step_response("ANSWER_FORMAT: **Open**") == StepResponse(answer_format="open")


def test_declared_format_applies_when_none_is_given():
    assert parse_step_response("ANSWER_FORMAT: number\nANSWER_CHOICE: 6 * 7 = 42", None).answer == "42"


def test_program_excludes_thinking_and_notes():
    reply = "<think>```python\n1\n```</think>```python\nprint(2)\n```\nLOCAL_NOTES:\n```python\n3\n```"
    assert (parse_program(reply), parse_program("No code.")) == ("print(2)\n", None)


@given(MIXED_TEXT)
def test_any_text_survives_in_every_public_field(text):
    fields = parse_step_response(format_reply(SUMMARY=text, SHARE_FINDING=text, ANSWER_CHOICE=text), "open")
    assert (fields.summary, fields.finding, fields.answer, fields.notes) == (text, text, text, "SECRET hunch")
    assert parse_written_response(text) == text


@given(CODE)
def test_any_code_survives_as_a_candidate(code):
    assert parse_step_response(format_reply(ANSWER_CHOICE=f"\n````\n{code}````"), "code").answer == code


@pytest.mark.parametrize(
    ("field", "expected"),
    [("`-`", "-"), ("`?`", "?"), ("-", None), ("SELECT a\n\nFROM orders AS recent",) * 2],
)
def test_operators_and_queries_are_text_candidates(field, expected):
    assert parse_step_response(f"SUMMARY: Done.\nANSWER_CHOICE: {field}", "text").answer == expected
