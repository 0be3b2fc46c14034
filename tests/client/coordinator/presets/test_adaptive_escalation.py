"""The default preset on short questions, through `solve`."""

import json

import pytest

from muffin_client.events import Stepped
from tests.support.cli import run_muffin
from tests.support.mock_model import (
    RawResponse,
    ScriptedReply,
    build_event_stream,
    format_step_reply,
    reply_in_agreement,
)


def format_sample(answer, summary=None):
    summary = summary or f"My steps give {answer}."
    return f"SUMMARY: {summary}\nANSWER_CHOICE: {answer}\nANSWER_REASON: See above."


def format_program(source):
    return f"```python\n{source}\n```"


@pytest.fixture
def solve_with_replies(solve_task, endpoint):
    """Run a task whose model calls get `replies` in order."""

    def run_with_replies(replies, *task, **options):
        remaining_replies = iter(replies)
        endpoint.script = lambda _: next(remaining_replies)
        return solve_task(*task, concurrency=1, **options)

    return run_with_replies


@pytest.mark.parametrize("options", [{}, {"format": "number"}])
def test_two_equal_answers_end_the_run(solve_with_replies, options):
    result = solve_with_replies([format_sample("42"), format_sample("42.0")], **options)
    assert (result.answer, result.basis, result.usage.calls) == ("42", "unanimous", 2)


def test_first_answers_are_independent_steps_on_the_board(solve_with_replies, endpoint, board_service):
    result = solve_with_replies([format_sample("42", "First working."), format_sample("42")])
    assert "First working." not in endpoint.calls[1].prompt
    assert all(call.body["temperature"] > 0 for call in endpoint.calls)
    assert board_service.summarize(result.board)["candidates"][0]["agents"] == ["solver-1", "solver-2"]


def test_agreement_costs_at_most_a_fifth_more_than_a_vote(solve_task, endpoint, tmp_path):
    (data_path := tmp_path / "questions.csv").write_text("question,answer\nWhat is 6 * 7?,42\n")
    output = run_muffin("eval", data_path, "--methods", "vote,adaptive", "--json", *endpoint.flags).stdout
    methods = json.loads(output)["methods"]
    assert methods["adaptive"]["tokens"] == methods["vote"]["tokens"]
    assert solve_task().usage.tokens <= 1.2 * methods["vote"]["tokens"]


def build_sample_with_logprob(answer, logprob):
    delta = {"content": format_sample(answer)}
    logprobs = {"content": [{"token": "t", "logprob": logprob / 2}] * 2}
    return build_event_stream(
        [{"choices": [{"delta": delta, "logprobs": logprobs, "finish_reason": "stop"}]}]
    )


@pytest.mark.parametrize("answer_format", [None, "number"])
@pytest.mark.parametrize(
    ("first_reply", "min_logprob", "expected_agents"),
    [
        (build_sample_with_logprob("42", -18), -18, ["solver-1"]),
        (build_sample_with_logprob("42", -19), -18, ["solver-1", "solver-2"]),
        (build_sample_with_logprob("42", 0), None, ["solver-1", "solver-2"]),
        (format_sample("42"), -18, ["solver-1", "solver-2"]),
    ],
    ids=["confident", "unsure", "no threshold", "no log-probabilities"],
)
def test_only_a_confident_first_answer_stands_alone(
    solve_with_replies, endpoint, answer_format, first_reply, min_logprob, expected_agents
):
    replies = [first_reply, format_sample("42")]
    result = solve_with_replies(replies, format=answer_format, min_logprob=min_logprob)
    assert (result.answer, [agent.agent for agent in result.agents]) == ("42", expected_agents)
    assert result.usage.calls == len(expected_agents)
    assert ("logprobs" in endpoint.calls[0].body) == (min_logprob is not None)


def test_second_sample_replaces_a_failed_first_one_with_a_threshold(solve_with_replies):
    rejection = RawResponse(400, {"error": {"message": "Rejected by the content filter."}})
    replies = [rejection, *[format_sample("42")] * 5]
    assert solve_with_replies(replies, format="number", min_logprob=-18).answer == "42"


def test_a_program_decides_between_two_answers(solve_with_replies, board_service):
    result = solve_with_replies([format_sample("41"), format_sample("42"), format_program("print(6 * 7)")])
    assert (result.answer, result.basis, result.usage.calls) == ("42", "reviewed", 3)
    assert result.reason == "2 of 3 agents chose it, and a program confirmed it."
    finding = board_service.read_peer_findings(result.board, "reader")["findings"][-1]["finding"]
    assert finding == "Program:\n```\nprint(6 * 7)\n```\nOutput:\n```\n42\n```"


def test_float_rounding_does_not_split_the_vote(solve_with_replies):
    replies = [format_sample("0.4"), format_sample("0.3"), format_program("print(0.1 + 0.2)")]
    assert solve_with_replies(replies).answer == "0.3"


def test_a_printed_value_votes_for_its_option(solve_with_replies):
    task = "What is the day after 01/31/2020?\n(A) 01/30/2020\n(B) 02/01/2020"
    replies = [format_sample("A"), format_sample("B"), format_program("print('02/01/2020')")]
    assert solve_with_replies(replies, task).answer == "B"


@pytest.mark.parametrize(
    "source",
    [
        "print(41)\nraise ValueError",
        "import time\ntime.sleep(1000)\nprint(41)",
        "data = 'x' * 10**10\nprint(41)",
        "while True: print(41)",
        "open('data.txt', 'w')\nprint(41)",
        "value = 41",
    ],
)
def test_a_failed_program_is_no_vote_and_the_run_continues(solve_with_replies, source):
    thinking_reply = ScriptedReply(format_sample("42"), extra={"reasoning_content": "Six sevens."})
    result = solve_with_replies(
        [format_sample("41"), format_sample("42"), format_program(source), thinking_reply]
    )
    assert [agent.answer for agent in result.agents] == ["41", "42", None, "42"]
    assert (result.answer, result.stop_reason) == ("42", "a sample with thinking confirmed an answer")


def test_only_the_reasoner_is_asked_to_think(solve_with_replies, endpoint):
    replies = [format_sample("41"), format_sample("42"), f"<think>Hm.</think>{format_sample('42')}"]
    assert solve_with_replies(replies, no_programs=True).answer == "42"
    assert [call.body.get("reasoning_effort") for call in endpoint.calls] == [None, None, "medium"]


def test_the_reasoner_uses_the_summarizer_model(solve_with_replies, endpoint):
    replies = [format_sample(answer) for answer in ("41", "42", "42")]
    assert solve_with_replies(replies, programs=False, judge_model="stronger").answer == "42"
    assert [call.body["model"] for call in endpoint.calls] == ["scripted", "scripted", "stronger"]


def test_plain_samples_need_a_lead_of_two(solve_with_replies):
    result = solve_with_replies([format_sample(answer) for answer in ("41", "42", "42", "42")])
    assert (result.answer, result.basis, result.usage.calls) == ("42", "majority", 4)


def test_a_split_team_reads_the_board_and_is_reviewed(solve_with_replies, endpoint):
    result = solve_with_replies([format_sample(answer) for answer in "123452"])
    assert (result.answer, result.basis) == ("2", "reviewed")
    assert [call.kind for call in endpoint.calls[-2:]] == ["step", "verdict"]
    assert all(f"My steps give {answer}." in endpoint.calls[-2].task for answer in "1234")


def test_a_bare_answer_is_not_shared(solve_with_replies, endpoint):
    replies = [format_step_reply("41", "The answer is 41."), format_sample("42"), *[format_sample("42")] * 2]
    solve_with_replies(replies, recruits=0)
    arbiter_prompt = endpoint.get_calls("step")[0].task
    assert "My steps give 42." in arbiter_prompt
    assert "The answer is 41." not in arbiter_prompt


def test_a_hint_posted_during_the_first_answers_is_read(solve_task, endpoint, board_service):
    def post_hint(event):
        if isinstance(event, Stepped) and event.agent == "solver-1":
            board_service.append_finding("b", "human", "Mind the units.")

    assert solve_task(board="b", on_event=post_hint).answer == "42"
    assert "Mind the units." in endpoint.get_calls("step")[0].task


@pytest.mark.parametrize(
    "first_reply",
    [
        "ANSWER_FORMAT: open",
        format_sample("Der Plan ist unsicher, weil die Sicherung auf derselben Platte liegt."),
    ],
)
def test_an_open_task_is_recognized_from_the_first_reply(solve_task, endpoint, board_service, first_reply):
    endpoint.script = lambda call: first_reply if call.kind == "direct" else reply_in_agreement(call)
    result = solve_task("Taugt unser Sicherungsplan etwas?")
    assert board_service.describe_board(result.board)["answer_format"] == "open"
    assert len(endpoint.get_calls("direct")) == 1


def test_a_budget_stop_during_escalation_returns_the_leader(solve_task, endpoint):
    endpoint.script = lambda _: format_sample(len(endpoint.calls))
    result = solve_task(budget=800, concurrency=1)
    assert (result.status, result.answer, result.basis) == ("done", "1", "unreviewed")
    assert "budget" in result.stop_reason
    assert endpoint.billed <= 800


def test_a_timeout_returns_the_first_answer(solve_task, endpoint):
    def generate_reply(_):
        if len(endpoint.calls) > 1:
            endpoint.closing.wait()
        return format_sample("42")

    endpoint.script = generate_reply
    result = solve_task(timeout=3)
    assert (result.answer, result.stop_reason) == ("42", "the timeout of 3 s was reached")


@pytest.mark.parametrize("answer", ["null", "Authorization: Bearer Zx81kQ29vLm4Tb7Rw5Yc3Nd6Hs0Pj"])
def test_answer_is_returned_verbatim(solve_with_replies, answer):
    assert solve_with_replies([format_sample(answer)] * 2, format="text").answer == answer


def test_planned_role_cannot_share_a_call_key_with_the_summarizer(solve_task, endpoint):
    plan = json.dumps(
        {"route": "team", "answer_format": "number", "agents": [{"role": "Verdict", "subtask": "x"}]}
    )
    endpoint.script = lambda call: reply_in_agreement(call) if endpoint.calls[1:] else plan
    assert solve_task(route="team").agents[0].agent == "verdict-2"
