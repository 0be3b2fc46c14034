import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

from muffin_client import jsonc
from muffin_client.config.settings import Settings
from muffin_client.models.registry import resolve_model_specs
from muffin_client.setup.clients import get_clients
from tests.support.cli import run_muffin

CLIENT_CONFIGS = {
    "claude-desktop": (".config/Claude/claude_desktop_config.json", "mcpServers"),
    "claude-code": (".claude.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".config/Code/User/mcp.json", "servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
}
JSON_TEMPLATE = '{\n\t// mine\n\t"theme": "é",\n\t"%s": {\n\t\t"other": {"command": "x"} // too\n\t}\n}\n'
TOML_TEMPLATE = '# mine\ntheme = "é"\n\n[%s.other]\ncommand = "x" # too\n'


def read_config(path):
    return (tomllib if path.suffix == ".toml" else jsonc).loads(path.read_text("utf-8"))


def write_client_config(client, text):
    path = get_clients()[client].user_config_path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize("client", CLIENT_CONFIGS)
def test_install_adds_one_entry_and_undo_removes_it(client, user, home):
    relative_path, servers_key = CLIENT_CONFIGS[client]
    original_text = (TOML_TEMPLATE if client == "codex" else JSON_TEMPLATE) % servers_key
    path = write_client_config(client, original_text)
    assert sys.platform != "linux" or path == user / relative_path

    run_muffin("install", client)
    entry = read_config(path)[servers_key]["muffin"]
    assert Path(entry["command"]).is_absolute()
    assert (entry["args"][-1], entry["env"]["MUFFIN_HOME"]) == ("serve", str(home))
    assert read_config(path)[servers_key]["other"] == {"command": "x"}

    run_muffin("install", client, "--undo")
    assert path.read_text("utf-8").strip() == original_text.strip()


@pytest.mark.parametrize("client", CLIENT_CONFIGS)
def test_repeated_install_reports_existing_entry(client):
    run_muffin("install", client)
    assert "already" in run_muffin("install", client).stderr


@pytest.mark.parametrize("flag", ["--print", "--undo"])
@pytest.mark.parametrize("client", CLIENT_CONFIGS)
def test_print_and_undo_create_no_files(client, flag, user):
    run_muffin("install", client, flag)
    assert not list(user.iterdir())


@pytest.mark.parametrize("client", CLIENT_CONFIGS)
def test_print_matches_installed_config(client):
    stdout = run_muffin("install", client, "--print").stdout
    run_muffin("install", client)
    assert get_clients()[client].user_config_path.read_text().strip() == stdout.strip()


def test_reinstall_updates_command_and_preserves_user_fields():
    stale_entry = {"command": "/gone/python", "env": {"HTTPS_PROXY": "p"}, "timeout": 9}
    path = write_client_config("gemini", "\ufeff" + json.dumps({"mcpServers": {"muffin": stale_entry}}))
    run_muffin("install", "gemini")
    entry = read_config(path)["mcpServers"]["muffin"]
    assert (entry["command"], entry["env"]["HTTPS_PROXY"], entry["timeout"]) == (sys.executable, "p", 9)


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("cursor", b'{"mcpServers": {'),
        ("cursor", b"[]"),
        ("cursor", b"{,}"),
        ("cursor", b'{"mcpServers": []}'),
        ("cursor", b'{"mcpServers": {"muffin": {"env": 1}}}'),
        ("cursor", b'{"a": "\xff"}'),
        pytest.param("cursor", b"[" * 100_000, id="deep"),
        ("codex", b"model = "),
    ],
)
def test_invalid_client_config_is_rejected_without_changes(client, text, home):
    path = write_client_config(client, text)
    assert str(path) in run_muffin("install", client, "--model", "ollama:x", status=1).stderr
    assert path.read_bytes() == text
    assert not (home / "config.toml").exists()


def test_api_key_is_saved_only_in_private_config(home):
    result = run_muffin("install", "cursor", "--model", "anthropic:claude-x", stdin=b"sk-secret\n")
    assert read_config(home / "config.toml") == {
        "model": "anthropic:claude-x",
        "keys": {"ANTHROPIC_API_KEY": "sk-secret"},
    }
    assert (
        "sk-secret"
        not in result.stdout + result.stderr + get_clients()["cursor"].user_config_path.read_text()
    )
    assert sys.platform == "win32" or (home / "config.toml").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("model", "shell_variables", "expected_key"),
    [
        ("m", {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1", "OPENAI_API_KEY": "k"}, "k"),
        ("openai:m", {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1", "OPENAI_API_KEY": "k"}, "k"),
        ("ollama:m", {"OLLAMA_HOST": "127.0.0.1:9"}, None),
    ],
)
def test_saved_model_resolves_to_same_url_without_shell_variables(
    model, shell_variables, expected_key, monkeypatch
):
    run_muffin("install", "cursor", "--model", "old", "--base-url", "http://127.0.0.1:8/v1", stdin=b"old-key")
    with monkeypatch.context() as patch:
        for name, value in shell_variables.items():
            patch.setenv(name, value)
        run_muffin("install", "cursor", "--model", model)
    [spec] = resolve_model_specs(Settings().build_options()).values()
    assert (spec.name, spec.url, Settings().get_api_key(spec.key_variable)) == (
        "m",
        "http://127.0.0.1:9/v1",
        expected_key,
    )


def test_database_from_environment_is_saved_as_absolute_path(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MUFFIN_DB", "team.db")
    run_muffin("install", "cursor")
    assert read_config(home / "config.toml") == {"db": str(tmp_path / "team.db")}


@pytest.mark.skipif(sys.platform == "win32", reason="the mock `claude` is a shell script")
def test_claude_code_config_is_edited_through_claude_cli(user, monkeypatch):
    original_text = '{"mcpServers": {"muffin": {"command": "/gone/python"}}}'
    path = write_client_config("claude-code", original_text)
    (user / "claude").write_text('#!/bin/sh\necho "$@" >> "$HOME/calls"\n')
    (user / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(user), prepend=os.pathsep)
    run_muffin("install", "claude-code")
    remove_command, add_command = (user / "calls").read_text().splitlines()
    assert remove_command == "mcp remove --scope user muffin"
    assert (
        json.loads(add_command.removeprefix("mcp add-json --scope user muffin"))["command"] == sys.executable
    )
    assert path.read_text() == original_text


@pytest.mark.skipif(sys.platform == "win32", reason="the mock `claude` is a shell script")
def test_timeout_of_claude_cli_does_not_print_the_server_entry(user, monkeypatch):
    (user / "claude").write_text("#!/bin/sh\nexec sleep 60\n")
    (user / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(user), prepend=os.pathsep)
    monkeypatch.setattr("muffin_client.setup.launch._COMMAND_TIMEOUT_SECONDS", 0)
    stderr = run_muffin("install", "claude-code", status=1).stderr
    assert "mcp add-json` did not finish within 0 s" in stderr
    assert "muffin_client" not in stderr


@pytest.mark.parametrize(("client", "field"), [("cursor", "url"), ("gemini", "httpUrl")])
def test_remote_server_entry_is_not_modified(client, field):
    entry = {field: "https://boards.example.org/mcp", "headers": {"Authorization": "Bearer shown-once"}}
    path = write_client_config(client, original_text := json.dumps({"mcpServers": {"muffin": entry}}))
    assert "remote" in run_muffin("install", client, status=2).stderr
    assert "remote" in run_muffin("install", client, "--undo").stderr
    assert path.read_text() == original_text


def test_client_changes_during_key_prompt_are_preserved(monkeypatch):
    path = write_client_config("claude-desktop", "{}")

    def save_config_during_prompt(key_variable):
        path.write_text('{"preferences": {"theme": "dark"}}')
        return "key"

    monkeypatch.setattr("muffin_client.cli.setup._prompt_for_api_key", save_config_during_prompt)
    run_muffin("install", "claude-desktop", "--model", "anthropic:m")
    assert set(read_config(path)) == {"preferences", "mcpServers"}


def test_skipped_key_is_reported_unless_already_saved():
    arguments = ("install", "cursor", "--model", "anthropic:m")
    assert "No ANTHROPIC_API_KEY" in run_muffin(*arguments).stderr
    run_muffin(*arguments, stdin=b"key")
    assert "No ANTHROPIC_API_KEY" not in run_muffin(*arguments).stderr


def test_codex_entry_is_upgraded_with_user_variables_preserved():
    path = write_client_config(
        "codex", '[mcp_servers.muffin]\ncommand = "m"\nenv_vars = ["MINE", "MUFFIN_DB"]\n'
    )
    run_muffin("install", "codex")
    entry = read_config(path)["mcp_servers"]["muffin"]
    assert (entry["required"], entry["env_vars"][:2]) == (True, ["MINE", "MUFFIN_DB"])
    assert "PGPASSWORD" in entry["env_vars"]


def test_key_for_anthropic_gateway_is_not_saved_for_anthropic(monkeypatch, home):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    result = run_muffin("install", "cursor", "--model", "anthropic:m", stdin=b"key", status=2)
    assert "ANTHROPIC_BASE_URL" in result.stderr
    assert not (home / "config.toml").exists()
