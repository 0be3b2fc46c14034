"""Compute the geometry of a report's plots. `templates/plot.svg` renders them in a light or dark theme."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import NamedTuple

from muffin_client.evaluation.report import formatting
from muffin_client.evaluation.report.schema import Report, Totals

_COLOR_COUNT = 8
# In pixels.
_MARGIN_LEFT, _MARGIN_TOP, _MARGIN_RIGHT, _MARGIN_BOTTOM = 52, 30, 22, 46
_CHARACTER_WIDTH, _LINE_HEIGHT = 8, 15

_ValueFormatter = Callable[[float], str]


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: dict[float, str]
    minimum: float
    maximum: float
    logarithmic: bool = False

    def normalize_value(self, value: float) -> float:
        """Map `value` to its position along the axis, from 0 to 1."""
        start, end = self._apply_scale(self.minimum), self._apply_scale(self.maximum)
        return (self._apply_scale(value) - start) / (end - start)

    def _apply_scale(self, value: float) -> float:
        return log10(max(value, 1)) if self.logarithmic else value


@dataclass
class Series:
    label: str
    color_index: int
    points: list[tuple[float, float, str]]
    """The x, y and tooltip of each point."""
    error_bar: tuple[float, float] | None = None
    """The y coordinates of the interval's lower and upper bounds."""
    label_position: tuple[float, float, str] | None = None
    """The label's x, y and SVG `text-anchor`."""


@dataclass
class Plot:
    title: str
    width: int
    height: int
    x_axis: Axis
    y_axis: Axis
    series: list[Series] = field(default_factory=list)

    @property
    def frame(self) -> Box:
        return Box(_MARGIN_LEFT, _MARGIN_TOP, self.width - _MARGIN_RIGHT, self.height - _MARGIN_BOTTOM)

    def project_x(self, value: float) -> float:
        left, _, right, _ = self.frame
        return round(left + self.x_axis.normalize_value(value) * (right - left), 1)

    def project_y(self, value: float) -> float:
        _, top, _, bottom = self.frame
        return round(bottom - self.y_axis.normalize_value(value) * (bottom - top), 1)


def _build_linear_axis(
    title: str, minimum: float, maximum: float, format_tick: _ValueFormatter, min_spacing: float
) -> Axis:
    """Build an axis with about six ticks, spaced by 1, 2 or 5 times a power of ten."""
    target_spacing = max((maximum - minimum) / 6, min_spacing)
    magnitude = 10.0 ** floor(log10(target_spacing))
    spacing = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= target_spacing)
    first, last = floor(minimum / spacing + 1e-9), ceil(maximum / spacing - 1e-9)
    if first >= last:
        first, last = (first - 1, last) if first else (0, 1)
    ticks = {index * spacing: format_tick(index * spacing) for index in range(first, last + 1)}
    return Axis(title, ticks, first * spacing, last * spacing)


def _build_accuracy_axis(values: list[float]) -> Axis:
    minimum, maximum = max(0, min(values) - 0.02), min(1, max(values) + 0.02)
    return _build_linear_axis("Accuracy", minimum, maximum, lambda accuracy: f"{accuracy:.0%}", 0.01)


def _build_token_axis(values: list[float]) -> Axis:
    minimum, maximum = max(min(values), 2) / 1.6, max(*values, 2) * 1.8
    tick_values = (factor * 10.0**exponent for exponent in range(10) for factor in (1, 2, 5))
    ticks = {value: formatting.format_compact(value) for value in tick_values if minimum <= value <= maximum}
    return Axis("Tokens per question (log scale)", ticks, minimum, maximum, logarithmic=True)


def _compute_overlap_area(first: Box, second: Box) -> float:
    width = min(first.right, second.right) - max(first.left, second.left)
    height = min(first.bottom, second.bottom) - max(first.top, second.top)
    return max(0, width) * max(0, height)


def _position_labels(plot: Plot) -> None:
    """Position each label near its point, minimizing overlap with other elements and the margins."""
    occupied: list[Box] = []
    for series in plot.series:
        x, y, _ = series.points[0]
        bottom, top = series.error_bar or (y, y)
        occupied += [Box(x - 7, y - 7, x + 7, y + 7), Box(x - 1, top, x + 1, bottom)]

    def compute_penalty(box: Box) -> int:
        area_outside_frame = _compute_overlap_area(box, box) - _compute_overlap_area(box, plot.frame)
        return round(area_outside_frame + sum(_compute_overlap_area(box, other) for other in occupied))

    for series in plot.series:
        x, y, _ = series.points[0]
        width = _CHARACTER_WIDTH * len(series.label)
        boxes = [
            Box(left, y + (row - 0.5) * _LINE_HEIGHT, left + width, y + (row + 0.5) * _LINE_HEIGHT)
            for row in (0, -1, 1, -2, 2, -3, 3)
            for left in (x + 11, x - 11 - width)
        ]
        best_box = min(boxes, key=compute_penalty)
        occupied.append(best_box)
        label_x, anchor = (best_box.left, "start") if best_box.left > x else (best_box.right, "end")
        series.label_position = (round(label_x, 1), round((best_box.top + best_box.bottom) / 2, 1), anchor)


def assign_colors(report: Report) -> dict[str, int]:
    return {label: index % _COLOR_COUNT for index, label in enumerate(report.methods)}


def build_scatter_plot(report: Report, width: int = 880, height: int = 400) -> Plot:
    """Plot each method's accuracy against its mean tokens."""
    x_axis = _build_token_axis([metrics.mean_tokens for metrics in report.methods.values()])
    y_axis = _build_accuracy_axis(
        [bound for metrics in report.methods.values() for bound in metrics.interval]
    )
    title = f"Accuracy against tokens, with 95% intervals: {formatting.format_title(report)}"
    plot = Plot(title, width, height, x_axis, y_axis)
    for label, color_index in assign_colors(report).items():
        metrics = report.methods[label]
        accuracy, tokens = formatting.format_percent(metrics.accuracy), formatting.format_mean_tokens(metrics)
        tooltip = f"{label}: {accuracy} at {tokens} tokens"
        point = (plot.project_x(metrics.mean_tokens), plot.project_y(metrics.accuracy), tooltip)
        error_bar = (plot.project_y(metrics.interval[0]), plot.project_y(metrics.interval[1]))
        plot.series.append(Series(label, color_index, [point], error_bar))
    _position_labels(plot)
    return plot


def build_step_plots(report: Report) -> list[Plot]:
    """Plot accuracy and cumulative tokens by step, for the methods that have more than one step."""
    curves = {label: metrics.by_step for label, metrics in report.methods.items() if len(metrics.by_step) > 1}
    if not curves:
        return []
    all_totals = [totals for curve in curves.values() for totals in curve]
    step_count = max(map(len, curves.values()))
    tick_steps = range(1, step_count + 1, ceil(step_count / 12))
    x_axis = Axis("Step", {step: str(step) for step in tick_steps}, 0.8, step_count + 0.2)
    colors = assign_colors(report)

    def build_plot(y_axis: Axis, get_value: Callable[[Totals], float], format_value: _ValueFormatter) -> Plot:
        plot = Plot(f"{y_axis.title} by step", 430, 300, x_axis, y_axis)
        for label, curve in curves.items():
            points = [
                (plot.project_x(step), plot.project_y(value), f"{label}, step {step}: {format_value(value)}")
                for step, value in enumerate(map(get_value, curve), 1)
            ]
            plot.series.append(Series(label, colors[label], points))
        return plot

    accuracy_axis = _build_accuracy_axis([totals.correct_fraction for totals in all_totals])
    max_tokens = max(totals.mean_tokens for totals in all_totals)
    token_axis = _build_linear_axis("Cumulative tokens", 0, max_tokens, formatting.format_compact, 1)
    return [
        build_plot(accuracy_axis, lambda totals: totals.correct_fraction, formatting.format_percent),
        build_plot(token_axis, lambda totals: totals.mean_tokens, formatting.format_compact),
    ]
