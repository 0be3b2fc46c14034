"""One suite for all HTTP back ends, against mocks that the providers' SDK types validate."""

import json
import threading

import anyio
import pytest

from muffin_client import resume, solve_sync
from muffin_client.coordinator.calls.recording import build_assistant_message
from muffin_client.errors import ContextLengthError, MuffinError, ProviderError
from muffin_client.models.base import Message
from muffin_client.runs.files import RunFiles
from muffin_client.usage import Usage
from tests.compatibility.stored_data import copy_fixture
from tests.support.mock_model import RawResponse, build_event_stream, reply_in_agreement, serve_mock_endpoint
from tests.support.mock_providers import ProviderReply, format_body
from tests.support.model_calls import LOOK_TOOL, build_spec, call_model, open_model_client
from tests.support.model_failures import build_error_response, reply_in_sequence
from tests.support.sdk_types import find_type_error

pytestmark = pytest.mark.usefixtures("short_backoff")

TOOL_REPLY = ProviderReply("Looking.", "Hm.", ('{"word": "Größe"}', '{"word": "b"}'))


@pytest.mark.parametrize("fields", [{"max_token": 9}, {"stream": "yes"}, {"tools": [{"name": 7}]}])
def test_mock_rejects_a_request_that_does_not_match_the_sdk_type(provider, fields):
    call_model({"model": provider.model})
    assert find_type_error(provider.calls[0].body | fields, provider.get_request_type())


def test_team_solves_a_task(provider):
    result = solve_sync("6 * 7?", model=provider.model, preset="paper", steps=1)
    assert (result.status, result.answer) == ("done", "42")


def test_streamed_text_and_thinking_are_separate(provider):
    provider.script = reply_in_sequence(ProviderReply(" Größe:\n42 ", "Let me see."))
    reply = call_model({"model": provider.model})
    assert (reply.text, reply.thinking, reply.cut) == (" Größe:\n42 ", "Let me see.", False)


def test_usage_includes_cache_reads_and_writes(provider):
    assert call_model({"model": provider.model}).usage == Usage(1, 100, 20, 60, cache_write_tokens=30)


def test_reply_at_the_token_limit_is_truncated(provider):
    provider.script = reply_in_sequence(ProviderReply("4", is_truncated=True))
    assert call_model({"model": provider.model}).cut


def test_tool_calls_and_their_results_are_sent_back(provider):
    provider.script = reply_in_sequence(TOOL_REPLY)
    message = build_assistant_message(call_model({"model": provider.model}, tools=[LOOK_TOOL]))
    assert [(call.name, call.arguments) for call in message.tool_calls] == [
        ("look", arguments) for arguments in TOOL_REPLY.tool_arguments
    ]
    results = [Message("tool", f"Result of {call.id}", tool_call_id=call.id) for call in message.tool_calls]
    call_model({"model": provider.model}, [Message("user", "6 * 7?"), message, *results], tools=[LOOK_TOOL])
    body = format_body(provider.calls[1])
    assert all(text in body for text in ("Looking.", "Größe", "Result of call_0", "Result of call_1"))
    assert body.count('"call_1"') == 2


def test_another_back_ends_reasoning_is_not_sent(provider):
    provider.script = reply_in_sequence(TOOL_REPLY)
    reply = call_model({"model": provider.model}, tools=[LOOK_TOOL])
    message = build_assistant_message(reply.model_copy(update={"echo": {"other_state": "foreign"}}))
    result = Message("tool", "Found.", tool_call_id="call_0")
    call_model({"model": provider.model}, [Message("user", "6 * 7?"), message, result], tools=[LOOK_TOOL])
    assert "foreign" not in format_body(provider.calls[1])
    assert "Größe" in format_body(provider.calls[1])


@pytest.mark.parametrize(
    "failure",
    [
        build_error_response(429, "Slow down."),
        build_error_response(529, "Overloaded"),
        build_error_response(500, "Out of memory while allocating the context window."),
        build_event_stream(
            [{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}]
        ),
        RawResponse(200, "<html>Gateway</html>"),
        ProviderReply("ANSWER_CHOICE: 7", event_count=2),
    ],
    ids=["429", "529", "500 that mentions the context", "error event", "html", "lost connection"],
)
def test_transient_failure_is_retried(provider, failure):
    provider.script = reply_in_sequence(failure, "42")
    assert call_model({"model": provider.model}).text == "42"
    assert len(provider.calls) == 2


def test_stalled_stream_is_retried_after_the_call_timeout(provider):
    call_model({"model": provider.model})  # Builds the SDK's validators, which would exceed the timeout.
    provider.script = reply_in_sequence(
        ProviderReply("7 7", event_count=1, on_stall=provider.closing.wait), "42"
    )
    assert call_model({"model": provider.model, "call_timeout": 0.3}).text != "7 7"


def test_oversized_prompt_is_a_context_length_error(provider):
    provider.script = lambda call: build_error_response(400, "prompt is too long: 250000 tokens > 200000")
    with pytest.raises(ContextLengthError):
        call_model({"model": provider.model})


@pytest.mark.anyio
async def test_cancelled_call_is_recorded_with_estimated_usage(provider):
    stalled = threading.Event()

    def stall_response():
        stalled.set()
        provider.closing.wait()

    provider.script = reply_in_sequence(ProviderReply("4 2", event_count=1, on_stall=stall_response))
    async with open_model_client(model=provider.model) as client, anyio.create_task_group() as task_group:
        task_group.start_soon(client.call_model, build_spec(provider.model))
        await anyio.to_thread.run_sync(stalled.wait, 60)
        task_group.cancel_scope.cancel()
    state = client.run.state
    assert (state.usage.calls, state.usage.estimated, state.in_flight, state.replies) == (1, True, {}, {})


def test_resumed_run_does_not_repeat_paid_calls(provider):
    def fail_the_third_call(call):
        is_third = len(provider.calls) == 3
        return build_error_response(401, "Key revoked.") if is_third else reply_in_agreement(call)

    provider.script = fail_the_third_call
    options = {"model": provider.model, "preset": "paper", "agents": 1, "steps": 3, "board": "b"}
    assert solve_sync("6 * 7?", **options).status == "failed"
    assert anyio.run(resume, "b").answer == "42"
    assert len(provider.get_calls("step")) == 3 + 1


@pytest.mark.parametrize("board", ["paper-interrupted", "tools-interrupted"])
def test_run_of_the_first_release_resumes_with_the_same_model_name(provider, tmp_path, board):
    """The stored run gets the options and the URL that the first release recorded for this provider."""
    copy_fixture("runs", tmp_path, provider.url)
    path = RunFiles.for_board(board).record_path
    first_line, other_lines = path.read_text("utf-8").split("\n", 1)
    started = json.loads(first_line)
    started["options"] |= {"model": provider.model, "base_url": None}
    path.write_text(f"{json.dumps(started)}\n{other_lines}", "utf-8")
    result = anyio.run(resume, board)
    assert (result.status, result.answer, provider.get_calls("plan")) == ("done", "42", [])


def test_unknown_model_error_lists_near_matches(provider):
    name = provider.model.partition(":")[2]
    provider.model_names = ["whisper-1", name]
    provider.script = lambda call: build_error_response(404, "No such model.")
    with pytest.raises(ProviderError, match=f"Similar models at this provider: {name}\\.$"):
        call_model({"model": f"{provider.model}x"})


def test_error_does_not_quote_the_key(provider):
    provider.script = lambda call: build_error_response(401, f"Bad key: secret-{provider.key_variable}")
    with pytest.raises(ProviderError, match=r"Bad key: \[key\]"):
        call_model({"model": provider.model})


@pytest.fixture
def all_credentials(monkeypatch):
    for name in (
        "OPENAI_API_KEY",
        "OPENAI_ORG_ID",
        "OPENAI_ADMIN_KEY",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
    ):
        monkeypatch.setenv(name, f"secret-{name}")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, f"X-Gateway-Key: secret-{name}")


def find_credentials(call):
    return {value.split("secret-")[1] for value in call.headers.values() if "secret-" in value}


def test_provider_receives_only_its_own_credentials(provider, all_credentials, monkeypatch):
    monkeypatch.setenv("MUFFIN_API_KEY", "secret-MUFFIN_API_KEY")
    call_model({"model": provider.model})
    credentials = find_credentials(provider.calls[0])
    assert provider.key_variable in credentials
    assert {name.partition("_")[0] for name in credentials} == {provider.key_variable.partition("_")[0]}


@pytest.mark.parametrize("expected_credentials", [set(), {"MUFFIN_API_KEY"}])
def test_base_url_receives_only_the_muffin_api_key(
    provider, endpoint, all_credentials, monkeypatch, expected_credentials
):
    for name in expected_credentials:
        monkeypatch.setenv(name, f"secret-{name}")
    call_model({"model": provider.model, "base_url": endpoint.url})
    assert find_credentials(endpoint.calls[0]) == expected_credentials
    assert ("authorization" in endpoint.calls[0].headers) == bool(expected_credentials)


def test_redirect_does_not_forward_credentials(provider, all_credentials):
    with serve_mock_endpoint(lambda call: build_error_response(401, "No key."), type(provider)) as other_host:
        location = other_host.url.removesuffix("/v1") + provider.path
        provider.script = lambda call: RawResponse(307, "", {"Location": location})
        with pytest.raises(MuffinError):
            call_model({"model": provider.model})
    assert not any(map(find_credentials, other_host.calls))
