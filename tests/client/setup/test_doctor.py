import json
import shutil

import pytest

from muffin_client.setup.clients import get_clients
from tests.support.cli import run_muffin
from tests.support.mock_model import RawResponse


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    (tmp_path / "app" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "app")
    return tmp_path / "app"


def parse_statuses(report):
    lines = (line.split(maxsplit=1) for line in report.splitlines() if not line.startswith(" "))
    return {rest.partition(":")[0]: status for status, rest in lines}


def test_valid_setup_passes_with_one_model_call(endpoint):
    run_muffin("install", "claude-desktop", *endpoint.flags, stdin=b"the-key")
    run_muffin("install", "codex")
    subjects = ["store", "claude-desktop", "codex", "model for claude-desktop, codex"]
    assert parse_statuses(run_muffin("doctor").stdout) == dict.fromkeys(subjects, "ok")
    assert [call.headers["authorization"] for call in endpoint.calls] == ["Bearer the-key"]


def test_each_failure_is_reported_with_remedy(endpoint, home, tmp_path, monkeypatch):
    endpoint.script = lambda call: RawResponse(401, {"error": {"message": "No API key was given."}})
    run_muffin("install", "cursor", *endpoint.flags)
    stale_entry = {"command": str(tmp_path / "missing"), "env": {"MUFFIN_HOME": str(home)}}
    get_clients()["cursor"].user_config_path.write_text(json.dumps({"mcpServers": {"muffin": stale_entry}}))
    get_clients()["claude-code"].user_config_path.write_text("{")
    (tmp_path / "damaged.db").write_text("not a database" * 100)
    # A client does not inherit these variables.
    monkeypatch.setenv("MUFFIN_DB", str(tmp_path / "damaged.db"))
    monkeypatch.setenv("MUFFIN_API_KEY", "only-in-the-shell")

    report = run_muffin("doctor", status=1).stdout
    subjects = ["store", "claude-code", "cursor", "store for cursor", "model for cursor"]
    assert parse_statuses(report) == dict.fromkeys(subjects, "FAIL")
    assert "No API key was given." in report
    assert "`muffin-mcp install cursor --model" in report
    assert "authorization" not in endpoint.calls[0].headers


def test_model_set_only_in_shell_is_reported(monkeypatch):
    monkeypatch.setenv("MUFFIN_MODEL", "shell-model")
    report = run_muffin("doctor").stdout
    assert parse_statuses(report) == {"store": "ok", "clients": "note", "model": "note"}
    assert "shell-model is set only in this shell" in report


def test_initialized_repository_passes_without_advice_to_run_init():
    clients = ["claude-code", "codex", "cursor", "vscode", "gemini"]
    run_muffin("init", *(f"--client={client}" for client in clients))
    report = run_muffin("doctor").stdout
    assert [parse_statuses(report)[f"{client} in this repository"] for client in clients] == ["ok"] * 5
    assert "muffin-mcp init" not in report


def test_each_repository_fault_is_reported_for_its_client(directory):
    run_muffin("init", "--board=app", "--client=claude-code", "--client=codex", "--client=cursor")
    shutil.rmtree(directory / ".claude")
    for path, old, new in [
        (".codex/config.toml", '"app"', '"other"'),
        (".cursor/mcp.json", "muffin-mcp", "gone"),
    ]:
        (directory / path).write_text((directory / path).read_text().replace(old, new))
    failures = [
        line for line in run_muffin("doctor", status=1).stdout.splitlines() if line.startswith("FAIL")
    ]
    for failure, cause in zip(
        failures, [".claude/settings.json", ".codex/config.toml", "'gone'"], strict=True
    ):
        assert cause in failure


def test_gemini_variable_references_are_expanded(tmp_path, monkeypatch):
    run_muffin("install", "gemini")
    monkeypatch.setenv("MUFFIN_DB", str(tmp_path / "team.db"))
    assert parse_statuses(run_muffin("doctor").stdout) == {
        "store": "ok",
        "gemini": "ok",
        "model for gemini": "note",
    }


def test_model_check_that_times_out_is_a_failure(monkeypatch):
    monkeypatch.setattr("muffin_client.setup.doctor._PROBE_TIMEOUT_SECONDS", 0)
    assert "FAIL  model: the check did not finish within 0 s" in run_muffin("doctor", status=1).stdout
