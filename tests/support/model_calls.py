"""Calls a model as the coordinator does, but with prompts that a test chooses."""

from contextlib import asynccontextmanager
from itertools import count

import anyio

from muffin_client.config.paths import get_home_directory
from muffin_client.config.settings import Settings
from muffin_client.coordinator.calls.spec import CallSpec
from muffin_client.coordinator.model_client import ModelClient
from muffin_client.models.base import Message, ToolDefinition
from muffin_client.models.registry import open_models
from muffin_client.runs.call_key import CallKey
from muffin_client.runs.record import Run

LOOK_TOOL = ToolDefinition(
    "look", "Looks a word up.", {"type": "object", "properties": {"word": {"type": "string"}}}
)

_numbers = count()


def build_spec(model, prompt="What is six times seven?", number=None, **fields):
    """`prompt` is a text or a list of messages. Calls with equal `number` have the same key."""
    messages = [Message("user", prompt)] if isinstance(prompt, str) else prompt
    key = CallKey.for_sample(next(_numbers) if number is None else number)
    return CallSpec(key, model, lambda: [messages], **fields)


def create_run(options, board=None, task="6 * 7?"):
    """Start a run, or resume that of `board`. Its record is in the directory `records` of MUFFIN_HOME."""
    board = board or f"board-{next(_numbers)}"
    return Run(get_home_directory() / "records" / f"{board}.jsonl", board, task, options)


@asynccontextmanager
async def open_test_models(**options):
    settings = Settings()
    options = settings.build_options(**options)
    async with open_models(options, settings, lambda _: None) as models:
        yield options, models


@asynccontextmanager
async def open_model_client(board=None, **options):
    async with open_test_models(**options) as (run_options, models):
        with create_run(run_options, board) as run:
            yield ModelClient(run, models)


def call_model(options, prompt="What is six times seven?", **fields):
    """Make one call in a new run, and return its `Called` event."""

    async def make_call():
        async with open_model_client(**options) as client:
            return await client.call_model(build_spec(options["model"], prompt, **fields))

    return anyio.run(make_call)
