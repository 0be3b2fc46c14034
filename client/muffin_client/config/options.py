"""The options of one run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.json_schema import SkipJsonSchema

from muffin_client.config.providers import has_own_endpoint
from muffin_client.errors import UsageError
from muffin_prompts.formats import AnswerFormat

PresetName = Literal["adaptive", "paper", "full-trace"]
DEFAULT_PRESET: PresetName = "adaptive"
ReasoningEffort = Literal["none", "low", "medium", "high"]
SAMPLING_TEMPERATURE = 0.5
"""The default temperature of calls whose answers must be independent samples."""

_FIXED_ON_RESUME = ("preset", "route", "format", "agents", "follow_up", "isolate_attachments")


class Options(BaseModel):
    """Stored in the run record, so no field may hold a secret."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str = Field(min_length=1)
    """The main model, and the default for the planner, the agents and the summarizer."""
    base_url: str | None = None
    """The URL of an OpenAI-compatible endpoint."""
    planner_model: str | None = None
    """The planner's model, if not `model`."""
    judge_model: str | None = None
    """The summarizer's model, if not `model`."""
    agent_models: tuple[str, ...] = ()
    """The agents' models, assigned round-robin; `model` if empty."""

    preset: PresetName = DEFAULT_PRESET
    """The method that routes the task and schedules the agents."""
    route: Literal["auto", "direct", "team"] = "auto"
    """Forces a direct answer or a team; `auto` lets the planner choose."""
    format: AnswerFormat | None = None
    """The answer format; by default the planner chooses it."""
    agents: int = Field(3, ge=1, le=100)
    """The initial team size."""
    recruits: int = Field(2, ge=0, le=100)
    """The maximum number of agents that `adaptive` adds when the team disagrees."""
    steps: int = Field(5, ge=1, le=10_000)
    """The number of steps per agent; `adaptive` may take fewer, and reactivation adds one."""
    window: int = Field(10, ge=0, le=100)
    """The maximum number of peer findings in a prompt."""
    programs: bool = True
    """Whether agents may write programs for the sandbox."""
    min_logprob: float | None = Field(None, le=0, exclude_if=lambda value: value is None)
    """The total log-probability from which the first short answer of `adaptive` stands alone."""
    isolate_attachments: bool = False
    """Whether each attachment is shown to exactly one agent, whose peers see only its findings."""
    follow_up: str | None = None
    """The board whose task, attachments, answer and standing findings this run continues from."""

    check: SkipJsonSchema[str | Callable[[str], Any] | None] = Field(None, exclude=True, repr=False)
    """A shell command or a function that accepts or rejects a candidate. Never recorded."""
    check_directory: Path | None = None
    """The working directory that `check` runs in a copy of. Set exactly when the run has a check."""
    check_timeout: float = Field(120, gt=0)
    """The timeout of one check, in seconds."""

    temperature: float | None = Field(None, ge=0, le=2)
    """The agents' sampling temperature; by default the preset's."""
    max_tokens: int | None = Field(None, ge=1)
    """The token limit of one reply, including thinking."""
    reasoning_effort: ReasoningEffort | None = None
    """How much the model thinks before it replies; by default the provider's choice."""
    extra_body: dict[str, Any] = {}
    """Additional fields for the body of every model request."""
    concurrency: int = Field(32, ge=1)
    """The maximum number of concurrent model calls."""
    call_timeout: float = Field(300, gt=0)
    """The seconds without output after which a model call is aborted."""
    budget: int | None = Field(None, ge=1)
    """A hard limit on the run's prompt and completion tokens."""
    timeout: float | None = Field(None, gt=0)
    """A hard limit on the run's duration, in seconds."""

    tools: Path | None = None
    """The path of an `mcpServers` JSON file with tools for the agents."""
    tool_calls: int = Field(8, ge=1)
    """The maximum number of tool calls per step."""
    tool_timeout: float = Field(60, gt=0)
    """The timeout of one tool call, in seconds."""
    tool_output_limit: int = Field(50_000, ge=100)
    """The maximum number of characters of one tool call's output that reach the agent."""

    @classmethod
    def from_values(cls, **values: Any) -> Self:
        """Validate user-supplied values. None selects the default; an invalid value raises `UsageError`."""
        values = {name: value for name, value in values.items() if value is not None}
        if values.pop("no_programs", False):
            values["programs"] = False
        if "check" in values:
            values["check_directory"] = Path(values.get("check_directory", ".")).absolute()
        try:
            options = cls(**values)
        except ValidationError as error:
            raise UsageError(format_validation_error(error)) from None
        options._validate_combination()
        return options

    def _validate_combination(self) -> None:
        if isinstance(self.check, str) and not self.check.strip():
            raise UsageError("`check` must be a shell command or a function; got a blank string.")
        if self.check_directory and not self.check:
            raise UsageError("`check_directory` is set but `check` is not.")
        if self.check_directory and not self.check_directory.is_dir():
            raise UsageError(f"The check's working directory {self.check_directory} does not exist.")
        if self.preset != "adaptive" and (self.check or self.format == "code"):
            flag = "--check" if self.check else "--format code"
            raise UsageError(f"The preset `{self.preset}` does not support {flag}. Use --preset adaptive.")
        if self.isolate_attachments and (self.preset != "adaptive" or self.route == "direct"):
            flag = "--route direct" if self.route == "direct" else f"--preset {self.preset}"
            raise UsageError(
                f"--isolate-attachments cannot be combined with {flag}, which reads all of them."
            )

    def with_changes(self, **changes: Any) -> Self:
        """Return the options for resuming a run. Its models and limits may change, but not its method."""
        changes = {name: value for name, value in changes.items() if value is not None}
        values = self.model_dump()
        if has_own_endpoint(changes.get("model", "")) and "base_url" not in changes:
            values = remove_base_url(values)
        updated_options = self.from_values(**values | changes)
        for name in _FIXED_ON_RESUME:
            original_value, new_value = getattr(self, name), getattr(updated_options, name)
            if new_value != original_value:
                raise UsageError(
                    f"`{name}` cannot change on resume: this board's run started with {original_value!r}; "
                    f"got {new_value!r}. Use a different board."
                )
        return updated_options

    def get_agent_model(self, agent_index: int) -> str:
        return self.agent_models[agent_index % len(self.agent_models)] if self.agent_models else self.model

    def get_summarizer_model(self) -> str:
        return self.judge_model or self.model


def remove_base_url(values: dict[str, Any]) -> dict[str, Any]:
    """Return the option `values` without `base_url`, and without the secondary models that it serves.

    Their names would otherwise resolve to OpenAI, which would receive the task.
    """
    if not values["base_url"]:
        return values
    names = [name for name in ("planner_model", "judge_model") if not has_own_endpoint(values[name] or "")]
    agent_models = tuple(filter(has_own_endpoint, values["agent_models"] or ()))
    return values | dict.fromkeys(["base_url", *names]) | {"agent_models": agent_models}


def format_validation_error(error: ValidationError) -> str:
    """List each invalid field with its constraint. Values are omitted because one may be an API key."""
    return "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
