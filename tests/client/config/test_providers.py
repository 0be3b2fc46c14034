"""Resolving a model name and a base URL."""

import pytest
import tomlkit

from muffin_client import UsageError, solve_sync
from muffin_client.config.options import Options
from muffin_client.config.providers import resolve_model
from muffin_client.config.settings import Settings

CONFIGURED_URL = "http://127.0.0.1:1/v1"


def write_config(home, model):
    home.mkdir()
    (home / "config.toml").write_text(
        f'model = "{model}"\nbase_url = "{CONFIGURED_URL}"\n[keys]\nXAI_API_KEY = "k"'
    )


@pytest.mark.parametrize(
    ("model", "name", "provider", "backend"),
    [
        ("qwen3:8b", "qwen3:8b", "openai", "responses"),
        ("ollama:qwen3:8b", "qwen3:8b", "ollama", "chat_completions"),
        ("openrouter:a/b:free", "a/b:free", "openrouter", "chat_completions"),
        ("local:some/directory", "some/directory", None, "local"),
    ],
)
def test_model_resolves_to_name_provider_and_backend(model, name, provider, backend):
    spec = resolve_model(model)
    assert (spec.name, spec.provider, spec.backend) == (name, provider, backend)


@pytest.mark.parametrize(
    ("base_url", "expected_problem"),
    [
        ("secret", "does not start with http://"),
        ("http:///secret", "without a host"),
        ("http://127.0.0.1:0/secret", "port 0"),
        ("http://127.0.0.1:secret", "invalid host or port"),
    ],
)
def test_invalid_base_url_is_described_but_not_quoted(base_url, expected_problem):
    with pytest.raises(UsageError, match=f"`base_url` must be .*{expected_problem}") as raised:
        resolve_model("m", base_url)
    assert "secret" not in str(raised.value)


def test_base_url_with_credentials_is_rejected(endpoint):
    with pytest.raises(UsageError, match="MUFFIN_API_KEY"):
        solve_sync("6 * 7?", model="m", base_url=endpoint.url.replace("//", "//secret@"))


def test_config_file_supplies_model_and_api_key(home):
    write_config(home, "file")
    assert (Settings().build_options().model, Settings().get_api_key("XAI_API_KEY")) == ("file", "k")


def test_environment_model_overrides_config_file(home, monkeypatch):
    write_config(home, "file")
    monkeypatch.setenv("MUFFIN_MODEL", "variable")
    assert Settings().build_options().model == "variable"


def test_model_argument_overrides_environment_and_configured_base_url(home, monkeypatch):
    write_config(home, "file")
    monkeypatch.setenv("MUFFIN_MODEL", "variable")
    options = Settings().build_options(model="xai:flag")
    assert (options.model, options.base_url) == ("xai:flag", None)


@pytest.mark.parametrize(
    ("environment", "arguments", "expected_url"),
    [
        ({}, {}, CONFIGURED_URL),
        ({}, {"model": "local"}, None),
        ({"MUFFIN_MODEL": "groq:m"}, {}, None),
        ({"MUFFIN_MODEL": "groq:m", "MUFFIN_BASE_URL": "http://127.0.0.1:2/v1"}, {}, "http://127.0.0.1:2/v1"),
    ],
)
def test_base_url_applies_only_to_prefixed_model_from_same_source(
    home, monkeypatch, environment, arguments, expected_url
):
    write_config(home, "xai:m")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert Settings().build_options(**arguments).base_url == expected_url


SERVER_MODELS = {"planner_model": "groq:p", "judge_model": "large", "agent_models": ("small", "xai:a")}


@pytest.mark.parametrize("model", ["anthropic:m", "local"])
@pytest.mark.parametrize("is_resumed", [False, True])
def test_models_of_an_overridden_base_url_are_removed_with_it(model, is_resumed, home):
    home.mkdir()
    values = {"model": "m", "base_url": CONFIGURED_URL, **SERVER_MODELS}
    (home / "config.toml").write_text(tomlkit.dumps(values))
    build_options = Options(**values).with_changes if is_resumed else Settings().build_options
    options = build_options(model=model)
    assert (options.base_url, options.planner_model, options.judge_model) == (None, "groq:p", None)
    assert options.agent_models == ("xai:a",)


def test_secondary_model_from_a_higher_precedence_source_is_kept(home, monkeypatch):
    write_config(home, "m")
    monkeypatch.setenv("MUFFIN_JUDGE_MODEL", "judge")
    options = Settings().build_options(model="xai:m", planner_model="planner")
    assert (options.base_url, options.planner_model, options.judge_model) == (None, "planner", "judge")


def test_token_has_no_surrounding_whitespace(monkeypatch):
    monkeypatch.setenv("MUFFIN_TOKEN", "secret\r\n")
    assert Settings().get_token() == "secret"
