"""Runs over attachments: division, cost, caching and citations."""

import json
import os
import re
from pathlib import Path

import anyio
import pytest

from muffin_client import UsageError, resume
from tests.client.coordinator.work.scripted_team import (
    RESPONSE,
    Step,
    build_tool_reply,
    get_prompts,
    get_stage,
    script_first_steps,
    script_team,
)
from tests.support.mock_model import RawResponse


def cite_first_lines(agent, number, call):
    """Share a finding about each file in the agent's first prompt."""
    names = re.findall(r"^Line 1 of (\S+)", call.prompt, re.M) if number == 1 else []
    return Step([f'{name}:7 has a defect: "Line 7 of {name} says something" ({agent}).' for name in names])


def get_common_length(first, second):
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071


def find_unread_lines(names, prompts):
    read_lines = {line for prompt in prompts for line in prompt.splitlines()}
    return [line for name in names for line in Path(name).read_text().splitlines() if line not in read_lines]


def test_six_files_are_read_whole_at_less_than_two_and_a_half_times_their_size(
    solve_task, endpoint, write_documents, style
):
    names = write_documents(6, 20_000)
    endpoint.script = script_team(cite_first_lines, style=style)
    assert solve_task("Review.", attach=names).answer == RESPONSE
    assert [sum(Path(name).read_text() in call.prompt for call in endpoint.calls) for name in names] == [
        1
    ] * 6
    sent_length = sum(len(call.prompt) + len(json.dumps(call.body.get("tools"))) for call in endpoint.calls)
    assert sent_length <= 2.5 * 120_000


def test_most_prompt_text_on_one_long_document_is_a_prefix_sent_earlier(
    solve_task, endpoint, write_documents, style
):
    endpoint.script = script_team(cite_first_lines, style=style)
    solve_task("Review.", attach=write_documents(1, 20_000))
    prompts = [json.dumps(call.body.get("tools")) + call.prompt for call in endpoint.calls]
    cached_length = sum(
        max((get_common_length(prompt, earlier) for earlier in prompts[:index]), default=0)
        for index, prompt in enumerate(prompts)
    )
    assert cached_length >= 0.8 * sum(map(len, prompts))


def test_one_agent_warms_the_cache_if_the_planner_has_another_model(solve_task, endpoint, write_documents):
    events = []
    endpoint.script = script_team(cite_first_lines)
    solve_task("Review.", attach=write_documents(1, 20_000), planner_model="other", on_event=events.append)
    calls = [event.event for event in events if event.event in ("calling", "called")]
    assert calls[2:4] == ["calling", "called"]


def test_planned_files_become_finished_subtasks_on_the_board(
    solve_task, endpoint, write_documents, board_service
):
    names = write_documents(3, 8_000)
    agents = [
        {"role": "lawyer", "subtask": "Read the contracts.", "files": ["file2.txt", "file0.txt"]},
        {"role": "critic", "subtask": "Read the rest.", "files": ["file0.txt"]},
    ]
    endpoint.script = script_team(cite_first_lines, plan=json.dumps({"format": "open", "agents": agents}))
    result = solve_task("Review.", attach=names, agents=2)
    assert "file1.txt" in get_prompts(endpoint, "plan")[0]
    subtasks = board_service.open_board(result.board)["subtasks"]
    assert [(subtask["holder"], subtask["status"], subtask["description"]) for subtask in subtasks] == [
        ("lawyer", "done", "Read the contracts. Files: file0.txt, file2.txt"),
        ("critic", "done", "Read the rest. Files: file1.txt"),
    ]


@pytest.mark.parametrize("count", [1, 2])
def test_file_that_exceeds_the_context_is_read_in_parts(solve_task, endpoint, write_documents, count):
    names, read_prompts = write_documents(count, 40_000), []
    endpoint.script = script_team(lambda _, __, call: read_prompts.append(call.prompt), context_length=12_000)
    result = solve_task("Review.", attach=names)
    assert (result.answer, find_unread_lines(names, read_prompts)) == (RESPONSE, [])


def test_peer_reads_the_files_of_a_dropped_agent(solve_task, endpoint, write_documents, short_backoff):
    names = write_documents(3, 8_000)
    endpoint.script = script_team(
        lambda agent, *_: RawResponse(503, "Down.") if agent == "reader-1" else None
    )
    result = solve_task("Review.", attach=names)
    prompts = get_prompts(endpoint, "step", "reader-2") + get_prompts(endpoint, "step", "critic")
    assert (result.answer, find_unread_lines(names, prompts)) == (RESPONSE, [])


def test_result_names_a_file_that_no_agent_could_read(solve_task, endpoint, write_documents):
    endpoint.script = script_team(lambda _, __, call: "?" if "Line 1 of file0" in call.prompt else None)
    result = solve_task("Review.", attach=write_documents(3, 8_000))
    assert "No agent finished reading file0.txt." in result.warnings


def test_resume_after_an_outage_repeats_no_billed_call(solve_task, endpoint, write_documents, short_backoff):
    script = script_team(cite_first_lines, style="tools", context_length=12_000)
    is_down = lambda call: get_stage(call) == "step" and "Line 200 of" in call.prompt  # noqa: E731
    endpoint.script = lambda call: (
        RawResponse(401, "No.") if is_down(call) and len(call.prompt) < 12_000 else script(call)
    )
    result = solve_task("Review.", attach=write_documents(3, 16_000), agents=1)
    assert result.status == "failed"
    endpoint.script = script
    endpoint.calls.clear()
    assert anyio.run(resume, result.board).answer == RESPONSE
    assert [call for call in endpoint.calls if "Line 100 of file0" in call.prompt] == []


@pytest.mark.parametrize(
    "request_reply",
    ["READ_ATTACHMENT: file0.txt:100-101", build_tool_reply(("read_attachment", {"name": "file0.txt"}))],
    ids=["text", "tools"],
)
def test_agent_can_read_a_peers_file(solve_task, endpoint, write_documents, request_reply):
    def take_step(agent, number, call):
        has_read = "Line 101 of file0.txt" in call.prompt
        return request_reply if agent == "critic" and number > 1 and not has_read else None

    endpoint.script = script_team(take_step)
    solve_task("Review.", attach=write_documents(3, 8_000))
    assert "Line 101 of file0.txt" in get_prompts(endpoint, "step", "critic")[-1]


def test_lines_that_a_peer_cites_are_shown_with_its_finding(solve_task, endpoint, write_documents):
    endpoint.script = script_first_steps({"reader-1": Step(["file0.txt:90 is wrong."])})
    solve_task("Review.", attach=write_documents(3, 8_000))
    assert "Line 92 of file0.txt" in get_prompts(endpoint, "step", "critic")[1]


@pytest.fixture
def solve_hidden_sum(solve_task, endpoint):
    """Each agent answers with the sum of the numbers that it sees. Alone, all would agree on 5."""

    def take_step(agent, number, call):
        facts = dict(re.findall(r"(Crate \d) holds (\d+)", call.body["messages"][-1]["content"]))
        findings = [f"{name} holds {count}." for name, count in facts.items()] if len(facts) == 1 else []
        return Step(findings, str(sum(map(int, facts.values()))))

    def solve_hidden_sum(padding="", **options):
        names = [f"crate{index}.txt" for index in range(3)]
        for index, name in enumerate(names):
            Path(name).write_text(f"Crate {index} holds 5 apples.{padding}")
        endpoint.script = script_team(take_step)
        return solve_task("How many apples are there?", attach=names, format="number", **options)

    return solve_hidden_sum


@pytest.mark.parametrize("steps", [1, 5])
def test_agreement_between_holders_of_different_files_does_not_stop_the_run(solve_hidden_sum, steps):
    result = solve_hidden_sum(padding="\nFiller." * 1000, steps=steps)
    assert (result.answer, result.basis) == ("15", "unanimous")


def test_isolated_documents_reach_peers_only_as_findings(solve_hidden_sum, endpoint):
    result = solve_hidden_sum(isolate_attachments=True)
    assert (result.answer, result.usage.calls) == ("15", 6)
    assert [call.prompt.count("holds 5 apples") for call in endpoint.calls] == [1] * 6
    assert [call for call in endpoint.calls if "tools" in call.body or len(call.prompt) > 1_000] == []


@pytest.mark.parametrize(("repeat_count", "sees_task"), [(1, False), (200, True)])
def test_isolated_agent_sees_the_task_only_to_select_facts(solve_task, endpoint, repeat_count, sees_task):
    Path("a.txt").write_text("A box holds 8. " * repeat_count)
    solve_task("How many crates?", attach="a.txt", isolate_attachments=True, format="number", agents=1)
    assert ("How many crates?" in endpoint.calls[0].prompt) == sees_task


def test_isolated_agent_may_post_its_facts_without_a_field_name(solve_task, endpoint, board_service):
    Path("a.txt").write_text("A box holds 8.")
    replies = iter(["<think>Private.</think>A box holds 8.", "SUMMARY: It is stated.\nANSWER_CHOICE: 8"])
    endpoint.script = lambda _: next(replies)
    result = solve_task(attach="a.txt", isolate_attachments=True, format="number", agents=1)
    findings = board_service.read_peer_findings(result.board, "guest")["findings"]
    assert (result.answer, [finding["finding"] for finding in findings]) == ("8", ["A box holds 8."])


@pytest.mark.parametrize(
    "options", [{}, {"isolate_attachments": True}, {"isolate_attachments": True, "window": 0}]
)
def test_equal_facts_reach_each_agent_with_their_file_names(solve_task, endpoint, options):
    names = ["north.txt", "south.txt", "west.txt"]
    for name in names:
        Path(name).write_text("Stock: 5 apples.")
    endpoint.script = script_team(lambda *_: Step(["Stock: 5 apples."], "15"))
    solve_task("How many apples are there?", attach=names, format="number", **options)
    for call in endpoint.calls[-3:]:
        lines = [line for line in call.prompt.splitlines() if "Stock: 5 apples." in line]
        assert [name in line for name, line in zip(names, lines, strict=True)] == [True] * 3


@pytest.mark.parametrize("options", [{"preset": "paper"}, {"route": "direct"}])
def test_isolation_is_rejected_where_it_would_have_no_effect(solve_task, options):
    with pytest.raises(UsageError, match="--isolate-attachments cannot be combined"):
        solve_task(isolate_attachments=True, **options)


def test_small_attachments_are_read_by_every_agent_in_one_step(solve_hidden_sum):
    result = solve_hidden_sum()
    assert (result.answer, result.usage.calls) == ("15", 3)


@pytest.fixture
def solve_with_finding(solve_task, endpoint):
    """The author posts `finding` on a small file, and the summarizer repeats it."""

    def solve_with_finding(finding, style="text"):
        Path("terms.md").write_text("# Terms\nPayment is due within\nthirty days of the **invoice**.\n")
        endpoint.script = script_first_steps({"author": Step([finding])}, response=finding, style=style)
        return solve_task("Review.", attach="terms.md")

    return solve_with_finding


@pytest.mark.parametrize(
    ("finding", "citation"),
    [
        ('It says "payment is due within sixty days" too.', '"payment is due within sixty days"'),
        ("terms.md:40 is unfair.", "terms.md:40"),
        ("See `annex.md:2` for more.", "`annex.md:2`"),
        ("terms.md:2: `Payment is never due` is wrong.", "`Payment is never due`"),
        ("Dort steht „Zahlung innerhalb von 60 Tagen“.", "„Zahlung innerhalb von 60 Tagen“"),
    ],
)
def test_citation_that_is_not_in_the_attachment_is_marked(solve_with_finding, endpoint, finding, citation):
    result = solve_with_finding(finding)
    assert result.answer == finding.replace(
        citation, f"{citation} [unsupported: not found in the attachments]"
    )
    assert "(unsupported: " in get_prompts(endpoint, "response")[0]


@pytest.mark.parametrize(
    "finding",
    [
        "terms.md:2-3 says “payment is due within thirty days of the invoice”.",
        '"Payment is due … of the invoice" is vague.',
        'Change it to "payment is due within sixty days", or use `net_days = 60`.',
        "The server at example.com:8080 or http://host.de:80 is down at 12:30.",
    ],
)
def test_valid_citation_or_own_wording_is_not_marked(solve_with_finding, finding):
    assert solve_with_finding(finding).answer == finding


def test_unsupported_finding_is_challenged_on_the_board(solve_with_finding, board_service, endpoint, style):
    result = solve_with_finding("terms.md:40 is unfair.", style)
    (finding,) = board_service.findings.filter_findings(result.board, agent="author")["findings"]
    assert finding["challenged_by"] == ["muffin:checker"]
    assert "Marked as unsupported" in get_prompts(endpoint, "step", "author")[1]


def test_summarizer_omits_the_document_before_it_splits_the_findings(solve_task, endpoint, write_documents):
    steps = {"author": Step(["It is wrong. " * 500]), "analyst": Step(["It is late. " * 500])}
    endpoint.script = script_first_steps(steps, context_length=25_000)
    solve_task("Review.", attach=write_documents(1, 20_000))
    prompt = endpoint.calls[-1].prompt
    assert [text in prompt for text in ("Line 300 of", "It is wrong.", "It is late.")] == [False, True, True]


def test_invalid_reference_in_a_selected_draft_is_marked(solve_task, endpoint, write_documents):
    endpoint.script = script_first_steps({"author": Step(answer="Fix file0.txt:99.")}, response="SELECT: 1")
    result = solve_task("Review.", attach=write_documents(1, 100))
    assert result.answer == "Fix file0.txt:99 [unsupported: not found in the attachments]."


def test_reviews_that_exceed_the_context_do_not_fail_the_run(solve_task, endpoint, write_documents):
    endpoint.script = script_team(
        lambda agent, *_: Step(answer=f"{agent} " * 1_400 * (2 if agent == "critic" else 1)),
        context_length=13_000,
    )
    result = solve_task("Review.", attach=write_documents(3, 8_000))
    assert (result.status, [agent.dropped for agent in result.agents]) == ("done", [None] * 3)
    assert "Step critic/2 was skipped: its prompt exceeds the model's context." in result.warnings


def test_later_code_step_repeats_only_the_files_that_are_edited(solve_task, endpoint, write_documents):
    names = write_documents(6, 20_000)
    patch = "--- a/file0.txt\n+++ b/file0.txt\n@@ -0,0 +1 @@\n+Title\n"
    endpoint.script = script_team(lambda *_: Step(answer=patch))
    assert solve_task("Add a title.", attach=names, format="code").answer == patch
    counts = [sum(Path(name).read_text() in call.prompt for call in endpoint.calls) for name in names]
    assert counts == [2, 1, 1, 1, 1, 1]


def test_planner_and_summarizer_that_call_tools_cause_no_uncached_reading(
    solve_task, endpoint, write_documents
):
    (name,) = write_documents(1, 20_000)
    submission = build_tool_reply(("submit_step", {"summary": "It leaks."}))
    endpoint.script = lambda call: submission if "tools" in call.body else RESPONSE
    assert solve_task("Review.", attach=name).answer == RESPONSE
    assert [Path(name).read_text() in c.prompt for c in endpoint.calls if "tools" not in c.body] == [
        False
    ] * 2
