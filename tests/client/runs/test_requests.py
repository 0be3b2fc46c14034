"""Storing each model request in the run record."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from muffin_client import solve_sync
from muffin_client.events import Calling
from muffin_client.models.base import Message, ModelRequest, ToolCall, ToolDefinition
from muffin_client.runs.record import read_events
from muffin_client.runs.requests import RequestDecoder, RequestEncoder
from muffin_client.usage import Usage

LINES = st.sampled_from(["a" * 60 + "\n", "b" * 60 + "\r\n", "c" * 30 + "\r", "\n", "d", "é\u2028"])
TEXTS = st.lists(LINES, max_size=8).map("".join)
MESSAGES = st.builds(Message, st.sampled_from(["user", "assistant"]), TEXTS)
TOOL = ToolDefinition("look", "Looks\u2028up.", {"type": "object"})


def read_requests(events):
    decoder = RequestDecoder()
    return [(event, request) for event in events if (request := decoder.apply_event(event))]


def build_events(requests):
    encoder = RequestEncoder()
    return [
        Calling(key="k", model="m", agent=None, if_lost=Usage(), reserved=0, request=stored)
        for stored in map(encoder.encode_request, requests)
    ]


@given(st.lists(st.lists(MESSAGES, min_size=1, max_size=3), max_size=8))
def test_requests_are_decoded_exactly(conversations):
    requests = [ModelRequest(messages, 0.5, 9, [TOOL], reasoning_effort="low") for messages in conversations]
    events = [Calling.model_validate_json(event.model_dump_json()) for event in build_events(requests)]
    assert [request for _, request in read_requests(events)] == requests


def test_recorded_requests_equal_the_sent_requests(endpoint):
    events = []
    solve_sync(
        "6 * 7?\n" + "A long line of the task. " * 9,
        preset="paper",
        on_event=events.append,
        **endpoint.options,
    )
    prompts = [
        "\n".join(message.content for message in request.messages) for _, request in read_requests(events)
    ]
    assert sorted(prompts) == sorted(call.prompt for call in endpoint.calls)


def test_long_task_is_stored_once_for_all_prompts():
    task = "".join(f"Line {index % 700} of the attachment.\n\n" for index in range(3000))
    requests = [ModelRequest([Message("user", f"Step {step}\n{task}End {step}")], 0, 9) for step in range(30)]
    assert sum(len(event.model_dump_json()) for event in build_events(requests)) < 1.3 * len(task)


def test_tool_loop_stores_only_new_messages():
    messages, requests = [Message("user", "Task")], []
    for index in range(50):
        call = ToolCall(f"call_{index}", "look", "{}")
        messages = [*messages, Message("assistant", "", (call,)), Message("tool", "Found.", (), call.id)]
        requests.append(ModelRequest(messages, 0, 9, [TOOL]))
    events = build_events(requests)
    assert {len(event.request.messages) for event in events[1:]} == {2}
    assert [request for _, request in read_requests(events)] == requests


def test_stored_record_of_version_2_is_decoded():
    path = Path(__file__).parents[2] / "fixtures" / "v2" / "requests" / "record.jsonl"
    requests = [request for _, request in read_requests(read_events(path))]
    task = "A shelf had 31 books and 8 maps, and 19 of the books are left.\nHow many books were lent?\n"
    assert [[message.content for message in request.messages] for request in requests] == [
        [f"{task}Step 1."],
        [f"{task}Step 2."],
        [f"{task}Step 1.", "", "Found."],
    ]
    assert [tool.name for request in requests for tool in request.tools] == ["look"] * 3
