"""The Python API."""

from pathlib import Path

import anyio
import pytest

from muffin_client import UsageError, solve_sync
from tests.support.mock_model import format_step_reply


def solve_open_task(endpoint, reply):
    """Return the answer to an open task for which the model replies with `reply`."""
    endpoint.script = lambda call: reply
    return solve_sync("Review.", route="direct", format="open", **endpoint.options).answer


@pytest.mark.parametrize(
    "response",
    [
        "First point.\nThe parser strips `</think>` tags.\nLast point.",
        "A `<think>` tag is dropped. Last point.",
        "Use this prompt:\n```xml\n<reasoning>Why</reasoning>\n```\nLast point.",
        "Summary: fine.\nThe LOCAL_NOTES field is private.\nNotes: none.",
    ],
)
def test_written_response_keeps_quoted_tags_and_field_names(endpoint, response):
    assert solve_open_task(endpoint, f"<think>SECRET ```</think>{response}") == response


@pytest.mark.parametrize(
    "reply",
    [
        format_step_reply(summary="Fine.", notes="SECRET"),
        "Summary: Fine.\nLocal notes: SECRET\nAnswer choice: none",
        "Fine.\nLOCAL_NOTES: SECRET",
        "Fine.\n<think>SECRET",
    ],
)
def test_written_response_excludes_notes_and_thinking(endpoint, reply):
    assert solve_open_task(endpoint, reply) == "Fine."


@pytest.mark.anyio
async def test_solve_sync_works_inside_a_running_event_loop(endpoint):
    assert solve_sync("6 * 7?", **endpoint.options).answer == "42"


def test_relative_db_setting_resolves_against_the_home_directory(endpoint, home, tmp_path, monkeypatch):
    home.mkdir()
    (home / "config.toml").write_text('db = "custom.db"')
    monkeypatch.chdir(tmp_path)
    solve_sync("6 * 7?", **endpoint.options)
    assert list(tmp_path.rglob("*.db")) == [home / "custom.db"]


def test_check_may_be_a_function(endpoint):
    endpoint.script = lambda call: "SUMMARY: Done.\nANSWER_CHOICE:\n```python\nx = 1\n```"
    result = solve_sync("Set x.", format="code", check=lambda code: "x = 1" in code, **endpoint.options)
    assert (result.basis, result.check_passed) == ("verified", True)


@pytest.mark.parametrize(
    ("name", "value"),
    [("task", Path("task.txt")), ("attach", [3]), ("tools", {"mcpServers": {}}), ("on_event", anyio.sleep)],
)
def test_argument_of_the_wrong_type_is_a_usage_error(endpoint, name, value):
    with pytest.raises(UsageError, match=f"`{name}` must be"):
        solve_sync(**{"task": "Review.", name: value}, **endpoint.options)
