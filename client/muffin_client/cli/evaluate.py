"""The `eval` command. Typer derives its flags from the parameter names of `evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from muffin_client.cli import options as flags
from muffin_client.cli.options import AsJson, Quiet
from muffin_client.errors import UsageError
from muffin_prompts.formats import ShortAnswerFormat


def _create_sweep_option(description: str, default: str) -> Any:
    return typer.Option(metavar="N,...", help=f"{description} A list runs a sweep.", show_default=default)


def _parse_integer_list(flag: str, text: str | None) -> list[int]:
    try:
        return [] if text is None else list(dict.fromkeys(int(item) for item in text.split(",")))
    except ValueError:
        raise UsageError(
            f"--{flag} must be comma-separated integers, such as 3 or 2,3,5; got {text!r:.80}."
        ) from None


def evaluate(
    data: Annotated[
        str,
        typer.Argument(
            help="A CSV, JSON, JSONL, XLSX or Parquet file of questions and answers; or chess, gpqa, "
            "gpqa-diamond, mmlu-pro, olymmath-easy, olymmath-hard, gsm8k, svamp, humaneval, bbh or bbh:TASK; "
            "or an earlier --out, to rebuild its report without calling a model."
        ),
    ],
    methods: Annotated[
        str | None,
        typer.Option(
            help="One or more of single, vote, vote-all, retry, debate, full-trace, paper and adaptive.",
            show_default="single,vote,adaptive; for code, single,retry,adaptive",
        ),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="The sample size.", show_default="all")] = None,
    skip: Annotated[int | None, typer.Option(min=0, help="Skip the first N shuffled questions.")] = None,
    seed: Annotated[str | None, _create_sweep_option("The seed of the shuffle.", "0")] = None,
    out: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="The output directory.", show_default="in MUFFIN_HOME"),
    ] = None,
    agents: Annotated[str | None, _create_sweep_option("Agents per team or debate.", "3")] = None,
    steps: Annotated[str | None, _create_sweep_option("Steps per agent, or debate rounds.", "5")] = None,
    window: Annotated[str | None, _create_sweep_option("Peer findings per prompt.", "10")] = None,
    samples: Annotated[str | None, _create_sweep_option("Maximum samples per vote or retry.", "5")] = None,
    route: Annotated[Literal["auto", "direct", "team"] | None, typer.Option(show_default="auto")] = None,
    recruits: Annotated[int | None, typer.Option(help="Maximum agents that `adaptive` recruits.")] = None,
    answer_format: Annotated[
        Literal[ShortAnswerFormat, "code"] | None,
        typer.Option("--format", help="The answer format. By default it is inferred from the data."),
    ] = None,
    model: flags.Model = None,
    base_url: flags.BaseUrl = None,
    planner_model: flags.PlannerModel = None,
    judge_model: flags.JudgeModel = None,
    agent_models: flags.AgentModels = None,
    temperature: flags.Temperature = None,
    max_tokens: flags.MaxTokens = None,
    reasoning_effort: flags.ReasoningEffort = None,
    no_programs: flags.NoPrograms = False,
    min_logprob: flags.MinLogprob = None,
    extra_body: flags.ExtraBody = None,
    concurrency: flags.Concurrency = None,
    call_timeout: flags.CallTimeout = None,
    budget: flags.Budget = None,
    timeout: flags.Timeout = None,
    svg: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write the plot of accuracy against tokens here.")
    ] = None,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Compare a team with a single agent, a vote and a debate, on questions with known answers."""
    from muffin_client.evaluation.experiment import Experiment
    from muffin_client.evaluation.progress import ProgressReporter
    from muffin_client.evaluation.report.pages import write_svg_plot
    from muffin_client.evaluation.report.terminal import print_report
    from muffin_client.evaluation.store import ResultStore

    sweep = {"agents": agents, "steps": steps, "window": window, "samples": samples}
    experiment = Experiment(
        methods=None if methods is None else methods.lower().replace(",", " ").split(),
        sweep={name: _parse_integer_list(name, text) for name, text in sweep.items()},
        seeds=_parse_integer_list("seed", seed),
        skip=skip,
        limit=limit,
        progress=ProgressReporter(quiet),
    )
    option_values: dict[str, Any] = {
        "model": model,
        "base_url": base_url,
        "planner_model": planner_model,
        "judge_model": judge_model,
        "agent_models": agent_models or None,
        "route": route,
        "recruits": recruits,
        "temperature": temperature,
        "max_tokens": max_tokens,
        "reasoning_effort": reasoning_effort,
        "no_programs": no_programs or None,
        "min_logprob": min_logprob,
        "extra_body": flags.read_extra_body(extra_body),
        "concurrency": concurrency,
        "call_timeout": call_timeout,
        "budget": budget,
        "timeout": timeout,
    }
    if (store := ResultStore(Path(data))).exists():
        _reject_run_flags(data, {"format": answer_format, "out": out, **option_values})
        report = experiment.rebuild_report(store)
    else:
        report = experiment.run_and_report(data, answer_format, out, **option_values)
    if svg:
        write_svg_plot(report, svg)
    if as_json:
        print(json.dumps(report.model_dump(mode="json")))
    else:
        print_report(report)


def _reject_run_flags(data: str, flag_values: dict[str, Any]) -> None:
    """Raise `UsageError` if a flag is set that has no effect when rebuilding a report."""
    if names := [name for name, value in flag_values.items() if value is not None]:
        flag = names[0].replace("_", "-").replace("models", "model")
        raise UsageError(
            f"--{flag} does not apply when rebuilding the report in {data}. "
            "To resume the evaluation, pass that directory as --out."
        )
