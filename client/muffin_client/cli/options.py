"""The arguments and options that several commands share."""

import json
from typing import Annotated, Any, Literal

import typer

from muffin_client.errors import UsageError

Board = Annotated[str, typer.Argument(help="The board name.")]
Database = Annotated[str | None, typer.Option("--db", help="An SQLite path or a postgresql:// URL.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Do not show progress.")]

Model = Annotated[str | None, typer.Option(help="NAME, PROVIDER:NAME, local or local:HF_ID_OR_DIRECTORY.")]
BaseUrl = Annotated[
    str | None,
    typer.Option(help="The URL of an OpenAI-compatible API. The only key sent to it is MUFFIN_API_KEY."),
]
PlannerModel = Annotated[str | None, typer.Option(help="The planner's model. Defaults to --model.")]
JudgeModel = Annotated[str | None, typer.Option(help="The summarizer's model. Defaults to --model.")]
AgentModels = Annotated[
    list[str] | None,
    typer.Option("--agent-model", help="The agents' model. Repeat it to assign several round-robin."),
]
Temperature = Annotated[
    float | None, typer.Option(help="The agents' sampling temperature. Defaults to the preset's.")
]
MaxTokens = Annotated[int | None, typer.Option(help="The token limit for one reply, including thinking.")]
ReasoningEffort = Annotated[
    Literal["none", "low", "medium", "high"] | None,
    typer.Option(help="How much the model thinks before it replies. Defaults to the provider's choice."),
]
MinLogprob = Annotated[
    float | None,
    typer.Option(
        help="Accept a first short answer alone if its total log-probability is at least this. "
        "The value depends on the model."
    ),
]
NoPrograms = Annotated[
    bool, typer.Option("--no-programs", help="Do not let agents write programs for the sandbox.")
]
ExtraBody = Annotated[str | None, typer.Option(metavar="JSON", help="Fields to add to every request body.")]
Concurrency = Annotated[int | None, typer.Option(help="The maximum number of concurrent model calls.")]
CallTimeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Abort a model call after this long without output.")
]
Budget = Annotated[
    int | None, typer.Option(metavar="TOKENS", help="A hard limit on a run's input and output tokens.")
]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="A hard limit on a run's duration.")]


def read_extra_body(text: str | None) -> dict[str, Any] | None:
    """Parse the value of --extra-body. Errors omit the value, which may contain a credential."""
    if text is None:
        return None
    try:
        body = json.loads(text)
    except ValueError as error:
        raise UsageError(f"--extra-body is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise UsageError(
            f"--extra-body must be a JSON object, such as '{{\"top_p\": 0.9}}'; got {type(body).__name__}."
        )
    return body
