"""Write the report as a self-contained HTML page, with one linked page per transcript."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from muffin_client.atomic_write import write_atomically
from muffin_client.evaluation.report import formatting, plots
from muffin_client.evaluation.report.schema import Report, RunScore
from muffin_client.evaluation.report.transcripts import read_transcript
from muffin_client.evaluation.results import Arm, QuestionKey, QuestionResult, Selection
from muffin_client.evaluation.store import ResultStore


class _QuestionRow(NamedTuple):
    id: str
    task: str
    gold: str


@cache
def _get_template_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("muffin_client.evaluation.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    environment.globals["formatting"] = formatting
    environment.filters["answer_changes"] = formatting.label_answer_changes
    return environment


def _write_template(path: Path, template_name: str, **context: Any) -> None:
    text = _get_template_environment().get_template(template_name).render(context)
    # There can be thousands of pages and all can be regenerated, so skip the fsync.
    write_atomically(path, text.encode(errors="replace"), durable=False)


def _get_transcript_path(arm: Arm, seed: int, position: int) -> str:
    """Return the page's path relative to the output directory, which is also its URL in the report."""
    return f"methods/{arm.name}/transcripts/{seed}-{position}.html"


def _abbreviate_task(task: str, target_length: int = 170) -> str:
    """Drop the options and elide the middle, because a dataset's questions may share a prefix or suffix."""
    text = " ".join(task.partition("\nOptions:\n")[0].split())
    if len(text) <= 1.3 * target_length:
        return text
    prefix = text[: target_length // 2].rsplit(" ", 1)[0]
    suffix = text[-target_length // 2 :].split(" ", 1)[-1]
    return f"{prefix} … {suffix}"


def _write_transcript(store: ResultStore, label: str, arm: Arm, result: QuestionResult) -> None:
    entries = read_transcript(store.get_record_path(arm, result.key), result.steps)
    path = store.directory / _get_transcript_path(arm, result.seed, result.position)
    _write_template(path, "transcript.html", label=label, result=result, entries=entries)


def write_html_report(report: Report, store: ResultStore, selection: Selection) -> Path:
    """Write `report.html` and the transcript pages, and return the path of `report.html`."""
    rows: dict[QuestionKey, _QuestionRow] = {}
    for label, metrics in report.methods.items():
        for result in store.read_results(metrics.arm, selection):
            if (key := result.key) in metrics.scores:
                question = result.question
                rows[key] = _QuestionRow(
                    question.id, _abbreviate_task(question.task), ", ".join(question.gold)
                )
                _write_transcript(store, label, metrics.arm, result)

    def get_scores(key: QuestionKey) -> list[RunScore | None]:
        return [metrics.scores.get(key) for metrics in report.methods.values()]

    path = store.directory / "report.html"
    _write_template(
        path,
        "report.html",
        report=report,
        rows=rows,
        sample_size=len({row.id for row in rows.values()}),
        get_scores=get_scores,
        get_transcript_path=_get_transcript_path,
        colors=plots.assign_colors(report),
        scatter_plot=plots.build_scatter_plot(report),
        # Scaled down to a phone, the wide plot's text would be 5 pixels high.
        narrow_scatter_plot=plots.build_scatter_plot(report, width=400, height=320),
        step_plots=plots.build_step_plots(report),
        standalone=False,
    )
    return path


def write_svg_plot(report: Report, path: Path) -> None:
    plot = plots.build_scatter_plot(report)
    plot.title = formatting.replace_nonprintable(plot.title)
    _write_template(path, "plot.svg", plot=plot, standalone=True)
