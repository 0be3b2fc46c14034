"""Resolves a model name to its back end, its URL and the only API key that may be sent to that URL."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from muffin_client.errors import UsageError

# Keys of `muffin_client.models.registry.BACKENDS`.
CHAT_COMPLETIONS_BACKEND = "chat_completions"
RESPONSES_BACKEND = "responses"
ANTHROPIC_BACKEND = "anthropic"
LOCAL_BACKEND = "local"
REPLAY_BACKEND = "replay"

DEFAULT_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_CREDENTIAL_PARAMETER_PATTERN = re.compile(r"key|token|secret|password|^(sig|code)$", re.I)


class Provider(NamedTuple):
    url: str
    key_variable: str | None
    backend: str = CHAT_COMPLETIONS_BACKEND


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", "OPENAI_API_KEY", RESPONSES_BACKEND),
    "anthropic": Provider("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", ANTHROPIC_BACKEND),
    "gemini": Provider("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "openrouter": Provider("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "deepseek": Provider("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "groq": Provider("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "together": Provider("https://api.together.ai/v1", "TOGETHER_API_KEY"),
    "xai": Provider("https://api.x.ai/v1", "XAI_API_KEY"),
    "ollama": Provider("http://127.0.0.1:11434/v1", None),
}


@dataclass(frozen=True)
class ModelSpec:
    name: str
    """The model's name without a provider prefix."""
    backend: str
    """The name of the back end that calls the model."""
    url: str | None = None
    """The base URL, if the back end uses HTTP."""
    key_variable: str | None = None
    """The environment variable that holds the API key for `url`."""
    provider: str | None = None
    """A key of `PROVIDERS`. None for a local model or a user-supplied server."""


def has_provider_prefix(model: str) -> bool:
    prefix, colon, _ = model.partition(":")
    return bool(colon) and prefix.lower() in (*PROVIDERS, REPLAY_BACKEND)


def has_own_endpoint(model: str) -> bool:
    """Return whether `model` overrides a `base_url` that was configured for another model."""
    return has_provider_prefix(model) or model.partition(":")[0] == LOCAL_BACKEND


def resolve_model(model: str, base_url: str | None = None) -> ModelSpec:
    """Parse `[PROVIDER:]NAME`, `local[:NAME]` or `replay:PATH`. `base_url` overrides the URL and key."""
    prefix, _, suffix = model.partition(":")
    if prefix == "local" and (suffix or not base_url):
        return ModelSpec(suffix or DEFAULT_LOCAL_MODEL, LOCAL_BACKEND)
    provider_name, name = (prefix.lower(), suffix) if has_provider_prefix(model) else ("openai", model)
    if not name:
        raise UsageError(f"`model` must be NAME or PROVIDER:NAME with a non-empty NAME; got {model!r}.")
    if provider_name == REPLAY_BACKEND:
        return ModelSpec(name, REPLAY_BACKEND)
    if base_url:
        url = _normalize_url(base_url, "`base_url`")
        return ModelSpec(name, CHAT_COMPLETIONS_BACKEND, url, "MUFFIN_API_KEY")
    provider = PROVIDERS[provider_name]
    url = provider.url
    if provider_name == "openai" and (openai_url := os.environ.get("OPENAI_BASE_URL")):
        url = _normalize_url(openai_url, "OPENAI_BASE_URL")
        if url != provider.url and not has_provider_prefix(model):
            # This variable usually names a compatible server, most of which have no Responses API.
            return ModelSpec(name, CHAT_COMPLETIONS_BACKEND, url, provider.key_variable)
    if provider_name == "anthropic" and (anthropic_url := os.environ.get("ANTHROPIC_BASE_URL")):
        base, separator, query = _normalize_url(anthropic_url, "ANTHROPIC_BASE_URL").partition("?")
        url = f"{base.removesuffix('/v1')}/v1{separator}{query}"
    if provider_name == "ollama" and (ollama_host := os.environ.get("OLLAMA_HOST")):
        url = _build_ollama_url(ollama_host)
    return ModelSpec(name, provider.backend, url, provider.key_variable, provider_name)


def _build_ollama_url(host: str) -> str:
    if "://" not in host:
        host = f"http://{host}" if ":" in host else f"http://{host}:11434"
    return _normalize_url(f"{host.rstrip('/')}/v1", "OLLAMA_HOST")


def _normalize_url(url: str, parameter: str) -> str:
    """Validate a base URL. Errors never quote the whole of `url`, which may contain a credential."""
    if problem := _find_url_problem(url):
        raise UsageError(f"{parameter} must be an HTTP URL such as http://localhost:8000/v1; got {problem}.")
    parts = urlsplit(url)
    has_key = any(_CREDENTIAL_PARAMETER_PATTERN.search(name) for name, _ in parse_qsl(parts.query))
    if parts.username or parts.password or has_key:
        raise UsageError(
            f"{parameter} must not contain a user name, password or key. Put the API key in MUFFIN_API_KEY."
        )
    base = re.split("[?#]", url)[0].rstrip("/").removesuffix("/chat/completions")
    return f"{base}?{parts.query}" if parts.query else base


def _find_url_problem(url: str) -> str | None:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https"):
            return "a value that does not start with http:// or https://"
        if not parts.hostname:
            return "a URL without a host"
        return "port 0" if parts.port == 0 else None
    except ValueError:
        return "a URL with an invalid host or port"
