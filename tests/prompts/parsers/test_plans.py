import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muffin_prompts import render_template
from muffin_prompts.formats import ANSWER_FORMATS
from muffin_prompts.parsers.plans import Role, parse_plan
from muffin_prompts.parsers.work_replies import parse_planned_files


def test_example_plan_parses():
    plan = parse_plan(render_template("plan_example"))
    assert (plan.route, plan.answer_format) == ("team", "number")
    assert [role.critic for role in plan.roles] == [False, False, True]


def test_malformed_fenced_json_after_thinking_is_repaired():
    plan = parse_plan(
        '<think>{"route": "direct"}</think>Here:\n```json\n'
        "{Route: 'team', format: 'Open', "
        "agents: [{role: '数据 Analyst', subtask: 'Look.'},], reactivate: 'true'"
    )
    assert (plan.route, plan.answer_format, plan.reactivate) == ("team", "open", True)
    assert plan.roles == (Role("数据-analyst", "数据 Analyst", "Look."),)


@pytest.mark.parametrize("text", ["", "42", "{}", '{"answer": 3}', "{" * 10_000, '{"a":' + "[" * 10_000])
def test_invalid_plan_returns_none(text):
    assert parse_plan(text) is None


FRAGMENTS = [
    "{",
    "}",
    "[",
    "]",
    '"',
    ":",
    ",",
    '"route"',
    '"agents"',
    '"role"',
    '"subtask"',
    "null",
    "\\ud800",
    "\\u0000",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=40).map("".join))
def test_arbitrary_text_does_not_raise(text):
    plan = parse_plan('{"agents": [{"role": "a' + text)
    assert plan is None or (
        plan.answer_format in ANSWER_FORMATS and all(role.subtask.isprintable() for role in plan.roles)
    )


def test_long_subtask_and_protocol_are_not_truncated():
    text = " ".join(["Check the next function."] * 100)
    plan = parse_plan(json.dumps({"agents": [{"role": "a", "subtask": text}], "protocol": text}))
    assert (plan.roles[0].subtask, plan.protocol) == (text, text)


def test_planned_files_correspond_to_the_roles():
    agents = [
        {"subtask": "It has no role.", "files": ["a.py"]},
        {"Role": "first", "Subtask": "s", "Files": ["b.py"]},
        {"role": "second", "subtask": "s", "files": "c.py"},
    ]
    reply = json.dumps({"agents": agents})
    assert [role.agent for role in parse_plan(reply).roles] == ["first", "second"]
    assert parse_planned_files(reply) == [["b.py"], ["c.py"]]
