"""User settings. In order of precedence: flags, environment variables, `config.toml` in `MUFFIN_HOME`."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from muffin_client.config.options import (
    Options,
    PresetName,
    ReasoningEffort,
    format_validation_error,
    remove_base_url,
)
from muffin_client.config.paths import get_config_path, get_database_location, get_home_directory, read_config
from muffin_client.config.providers import has_own_endpoint
from muffin_client.errors import UsageError

_NO_MODEL_MESSAGE = """\
No model is set. Set MUFFIN_MODEL to PROVIDER:NAME and that provider's key, as in
  MUFFIN_MODEL=anthropic:NAME ANTHROPIC_API_KEY=...   or   MUFFIN_MODEL=ollama:qwen3:8b
or install the extra `local` (uv run --extra local ...) for a small model that needs no key."""


class Settings(BaseSettings):
    """Each field is a key of `config.toml` and an environment variable: `model` is `MUFFIN_MODEL`."""

    model_config = SettingsConfigDict(env_prefix="MUFFIN_", env_ignore_empty=True, extra="forbid")

    db: str = Field(default_factory=get_database_location, repr=False)
    token: SecretStr | None = None
    keys: dict[str, SecretStr] = {}

    model: str | None = None
    base_url: str | None = None
    planner_model: str | None = None
    judge_model: str | None = None
    agent_models: tuple[str, ...] | None = None
    preset: PresetName | None = None
    max_tokens: int | None = None
    reasoning_effort: ReasoningEffort | None = None
    extra_body: dict[str, Any] | None = None
    concurrency: int | None = None
    call_timeout: float | None = None
    budget: int | None = None
    timeout: float | None = None
    tools: Path | None = None
    tool_output_limit: int | None = None
    programs: bool | None = None
    check_timeout: float | None = None

    # Limits on runs that a chat client starts. `chat_budget` applies when `budget` is not set.
    chat_budget: int = Field(500_000, ge=1)
    max_agents: int = Field(8, ge=1)
    max_runs: int = Field(4, ge=1)
    attachment_directories: tuple[Path, ...] = ()

    def __init__(self, **flags: Any) -> None:
        try:
            super().__init__(**{name: value for name, value in flags.items() if value is not None})
        except ValidationError as error:
            raise UsageError(
                f"Invalid setting in {get_config_path()} or a MUFFIN_ environment variable: "
                f"{format_validation_error(error)}"
            ) from None
        except SettingsError as error:
            raise UsageError(
                f"A MUFFIN_ environment variable for a list or a table must be valid JSON: {error}"
            ) from None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # `get_database_location` reads `db` itself, to resolve a relative path against the home directory.
        file_values = {name: value for name, value in read_config().items() if name != "db"}
        return init_settings, env_settings, InitSettingsSource(settings_cls, file_values)

    def get_token(self) -> str | None:
        return (self.token and self.token.get_secret_value().strip()) or None

    def get_attachment_directories(self) -> list[Path]:
        """Return `attachment_directories`. A relative path is in the home directory."""
        return [get_home_directory() / path.expanduser() for path in self.attachment_directories]

    def get_api_key(self, variable: str) -> str | None:
        """Return the key from the environment variable `variable`, or else from the `keys` table."""
        if environment_key := os.environ.get(variable, "").strip():
            return environment_key
        saved_key = self.keys.get(variable)
        return saved_key.get_secret_value().strip() if saved_key else None

    def build_options(self, **flags: Any) -> Options:
        """Build a run's options from these settings. Flags that are not None override them."""
        values = self.model_dump(include=set(Options.model_fields))
        flags = {name: value for name, value in flags.items() if value is not None}
        url_precedence = _get_precedence("base_url", flags)
        overrides = {name: values[name] for name in values if _get_precedence(name, flags) > url_precedence}
        if "model" in overrides and has_own_endpoint(flags.get("model") or self.model or ""):
            # The lower-precedence URL was configured for different models.
            values = remove_base_url(values) | overrides
        values |= flags
        if not values["model"]:
            if values["base_url"]:
                raise UsageError("`base_url` is set but `model` is not. Pass --model or set MUFFIN_MODEL.")
            if not find_spec("mistralrs"):
                raise UsageError(_NO_MODEL_MESSAGE)
            values["model"] = "local"
        if values["tools"]:
            # Only a path from a flag is relative to the working directory.
            base_directory = Path.cwd() if flags.get("tools") else get_home_directory()
            values["tools"] = base_directory / Path(values["tools"]).expanduser()
        return Options.from_values(**values)


def _get_precedence(name: str, flags: dict[str, Any]) -> int:
    """Rank the source of a setting: 2 for a flag, 1 for an environment variable, 0 for the file."""
    return 2 if flags.get(name) else 1 if os.environ.get(f"MUFFIN_{name.upper()}") else 0
