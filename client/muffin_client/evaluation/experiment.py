"""The entry point of an evaluation: select questions, run those without a stored result, and report."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import anyio

from muffin_client.config import providers
from muffin_client.config.options import Options
from muffin_client.config.paths import get_home_directory
from muffin_client.config.settings import Settings
from muffin_client.errors import MuffinError, ProviderError, TransientError, UsageError
from muffin_client.evaluation.datasets.benchmarks import resolve_dataset
from muffin_client.evaluation.datasets.questions import Question, fingerprint_questions, sample_questions
from muffin_client.evaluation.methods import (
    SWEEPABLE_SETTINGS,
    Sweep,
    build_arms,
    select_arms,
    select_methods,
    validate_methods,
    validate_sweep,
)
from muffin_client.evaluation.progress import ProgressReporter
from muffin_client.evaluation.report.builder import build_report
from muffin_client.evaluation.report.pages import write_html_report
from muffin_client.evaluation.report.schema import Report
from muffin_client.evaluation.results import Arm, Manifest, QuestionKey, Selection
from muffin_client.evaluation.scoring.algebra import is_math_verify_installed
from muffin_client.evaluation.store import ResultStore, write_model
from muffin_prompts.formats import ShortAnswerFormat

_SHARED_OPTIONS = {"model", "planner_model", "judge_model", "agent_models"}
_SHARED_OPTIONS |= {"max_tokens", "reasoning_effort", "extra_body", "budget", "timeout"}


@dataclass(frozen=True)
class Experiment:
    """The methods and questions to evaluate.

    A field that is None means the default in `run_and_report`, and everything stored in `rebuild_report`.
    """

    methods: Sequence[str] | None
    sweep: Sweep
    seeds: Sequence[int] | None
    skip: int | None
    limit: int | None
    progress: ProgressReporter

    def run_and_report(
        self,
        data: str,
        answer_format: ShortAnswerFormat | Literal["code"] | None,
        output_directory: Path | None,
        **option_values: Any,
    ) -> Report:
        methods = None if self.methods is None else validate_methods(self.methods)
        settings = Settings()
        # Tools would let a team look up the answers, and the baselines have none.
        options = settings.build_options(**option_values).model_copy(update={"tools": None})
        selection = Selection(tuple(self.seeds or [0]), self.skip or 0, self.limit)
        manifest, questions = _load_questions(data, answer_format, selection, options)
        validate_sweep(self.sweep, questions.values())
        arms = build_arms(select_methods(methods, questions.values()), self.sweep, options)
        store = ResultStore(output_directory or _get_default_output_directory(manifest))
        with store.acquire_write_lock():
            store.save_settings(manifest, arms)
            pending = [
                (arm, arm_questions)
                for arm in arms
                if (arm_questions := store.prepare_pending_questions(arm, questions))
            ]
            run_count = len(arms) * len(questions)
            stored_count = run_count - sum(len(arm_questions) for _, arm_questions in pending)
            self.progress.print_message(
                f"{run_count:,} runs with {options.model}, of which {stored_count:,} are stored in "
                f"{store.directory}"
            )
            if pending:
                anyio.run(self._run_pending, store, options, settings, pending)
            return self._write_report(store, arms, selection)

    async def _run_pending(
        self,
        store: ResultStore,
        options: Options,
        settings: Settings,
        pending: list[tuple[Arm, Mapping[QuestionKey, Question]]],
    ) -> None:
        # These load the MCP and model libraries, which rebuilding a report does not need.
        from muffin_client.evaluation.runner import EvaluationRunner
        from muffin_client.models.registry import open_models

        try:
            async with open_models(options, settings, self.progress.print_message) as models:
                with self.progress:
                    await EvaluationRunner(store, options, models, self.progress).run_arms(pending)
        except (TransientError, ProviderError) as error:
            raise MuffinError(f"{error}\nThe evaluation stopped. Run the same command to resume.") from None

    def rebuild_report(self, store: ResultStore) -> Report:
        store.read_manifest()  # rejects a newer format version before any other file is parsed
        methods = validate_methods(list(SWEEPABLE_SETTINGS) if self.methods is None else self.methods)
        arms = select_arms(store.read_arms(), methods, self.sweep)
        if missing := [method for method in self.methods or () if all(arm.method != method for arm in arms)]:
            raise UsageError(f"{store.directory} contains no results for {missing[0]} with these settings.")
        selection = Selection(tuple(self.seeds) if self.seeds else None)
        skip = self.skip
        if skip is None:
            positions = (result.position for arm in arms for result in store.read_results(arm, selection))
            skip = min(positions, default=0)
        return self._write_report(store, arms, replace(selection, skip=skip, limit=self.limit))

    def _write_report(self, store: ResultStore, arms: list[Arm], selection: Selection) -> Report:
        report = build_report(store, arms, selection)
        if not report.methods:
            raise UsageError(f"{store.directory} contains no results for the selected methods and questions.")
        write_model(store.directory / "report.json", report)
        self.progress.print_message(f"Report: {write_html_report(report, store, selection)}")
        return report


def _load_questions(
    data: str,
    answer_format: ShortAnswerFormat | Literal["code"] | None,
    selection: Selection,
    options: Options,
) -> tuple[Manifest, dict[QuestionKey, Question]]:
    """Return the evaluation's manifest and the selected questions."""
    dataset, fingerprints = resolve_dataset(data), {}
    selected: dict[QuestionKey, Question] = {}
    for seed in selection.seeds or ():
        questions = dataset.load_questions(seed, answer_format)
        fingerprints[seed] = fingerprint_questions(questions)
        sample = sample_questions(questions, seed, selection.skip, selection.limit)
        selected |= {(seed, position): question for position, question in sample.items()}
    if not selected:
        raise UsageError(
            f"--skip must be less than the number of questions, {len(questions):,}; got {selection.skip}."
        )
    if (
        any(question.kind == "expression" for question in selected.values())
        and not is_math_verify_installed()
    ):
        raise UsageError(
            "Grading expressions requires the eval extra. In Muffin's clone, run: uv tool install '.[eval]'"
        )
    manifest = Manifest(
        data=dataset.name,
        questions=len(questions),
        fingerprints=fingerprints,
        settings=_get_shared_settings(options),
    )
    return manifest, selected


def _get_shared_settings(options: Options) -> dict[str, Any]:
    settings = options.model_dump(mode="json", include=_SHARED_OPTIONS)
    # OPENAI_BASE_URL and OLLAMA_HOST select the server just as --base-url does.
    url = providers.resolve_model(options.model, options.base_url).url
    default_urls = {provider.url for provider in providers.PROVIDERS.values()}
    if url and (options.base_url or url not in default_urls):
        url_parts = urlsplit(options.base_url or url)  # reports get shared, so omit the query string
        settings["base_url"] = url_parts.netloc + url_parts.path.rstrip("/")
    return {name: value for name, value in settings.items() if value}


def _get_default_output_directory(manifest: Manifest) -> Path:
    """Derive the directory from the data, settings and first seed, so that a repeated command resumes."""
    identity = repr((next(iter(manifest.fingerprints.items())), manifest.settings)).encode()
    stem = re.sub(r"[^a-z0-9]+", "-", manifest.data.lower())[:40].strip("-")
    return get_home_directory() / "evaluations" / f"{stem}-{hashlib.sha256(identity).hexdigest()[:8]}"
