"""The methods that can be compared, and the expansion of sweeps into arms."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from importlib.resources import files
from itertools import product
from typing import Any

from muffin_client.config.options import DEFAULT_PRESET, SAMPLING_TEMPERATURE, Options
from muffin_client.coordinator.presets import get_preset
from muffin_client.errors import UsageError
from muffin_client.evaluation.datasets.questions import Question
from muffin_client.evaluation.results import Arm

Sweep = Mapping[str, Sequence[int]]
"""The values to try for each setting. An empty sequence means the default."""

DEFAULT_METHODS = ("single", "vote", "adaptive")
DEFAULT_CODE_METHODS = ("single", "retry", "adaptive")
DEFAULT_SAMPLES = 5
MAX_SAMPLES = 1000

_TEAM_SETTINGS = ("agents", "steps", "window")
SWEEPABLE_SETTINGS = {
    "single": (),
    "vote": ("samples",),
    "vote-all": ("samples",),
    "retry": ("samples",),
    "debate": ("agents", "steps"),
    "full-trace": _TEAM_SETTINGS,
    "paper": _TEAM_SETTINGS,
    "adaptive": _TEAM_SETTINGS,
}
"""The settings that a sweep can vary, for each method."""

# File name prefixes of the prompt templates that each kind of method uses.
_DIRECT_TEMPLATES = ("direct", "answer_form", "repair")
_TEAM_TEMPLATES = ("plan", "general_roles", "step", "finding", "trace", "recruit", "verdict", "summaries")
_ADAPTIVE_TEMPLATES = ("program", "reasoning", "work")


def _fingerprint_prompts(arm: Arm) -> str:
    """Hash the arm's templates, so that results from different prompt versions are never pooled."""
    prefixes = _DIRECT_TEMPLATES + (_TEAM_TEMPLATES if is_team_method(arm) else (arm.method,))
    if arm.method == DEFAULT_PRESET:
        prefixes += _ADAPTIVE_TEMPLATES
    paths = (files("muffin_prompts") / "templates").iterdir()
    texts = sorted(path.read_text("utf-8") for path in paths if path.name.startswith(prefixes))
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def is_team_method(arm: Arm) -> bool:
    """Return whether the arm runs the coordinator on a board, as opposed to a baseline."""
    return SWEEPABLE_SETTINGS[arm.method] == _TEAM_SETTINGS


def build_arm_options(arm: Arm, base_options: Options) -> Options:
    overrides = {name: value for name, value in arm.changes.items() if name in _TEAM_SETTINGS}
    preset_name = arm.method if is_team_method(arm) else "paper"
    return Options.from_values(**base_options.model_dump() | overrides | {"preset": preset_name})


def _resolve_settings(arm: Arm, base_options: Options) -> Arm:
    """Return `arm` with `settings` and `prompts` filled in."""
    options = build_arm_options(arm, base_options)
    preset = get_preset(options.preset)
    values = options.model_dump() | {"samples": arm.changes.get("samples", DEFAULT_SAMPLES)}
    if not 1 <= values["samples"] <= MAX_SAMPLES:
        raise UsageError(f"--samples must be between 1 and {MAX_SAMPLES}; got {values['samples']}.")
    settings: dict[str, Any] = {name: values[name] for name in SWEEPABLE_SETTINGS[arm.method]}
    settings["temperature"] = preset.get_temperature(options)
    if is_team_method(arm):
        settings["route"] = options.route
    elif arm.method != "single" and options.temperature is None:
        settings["temperature"] = SAMPLING_TEMPERATURE  # at 0, all samples and debaters would be identical
    if preset.can_recruit:
        settings["recruits"] = options.recruits
        settings["programs"] = options.programs
        if options.min_logprob is not None:
            settings["min_logprob"] = options.min_logprob
    return arm.model_copy(update={"settings": settings, "prompts": _fingerprint_prompts(arm)})


def validate_methods(methods: Sequence[str]) -> list[str]:
    """Return `methods` without duplicates. Raise `UsageError` if it is empty or has an unknown name."""
    unknown = [method for method in methods if method not in SWEEPABLE_SETTINGS]
    if unknown or not methods:
        received = repr(unknown[0][:80]) if unknown else "an empty list"
        raise UsageError(f"--methods must be one or more of {', '.join(SWEEPABLE_SETTINGS)}; got {received}.")
    return list(dict.fromkeys(methods))


def select_methods(methods: Sequence[str] | None, questions: Collection[Question]) -> list[str]:
    """Return `methods` or the defaults. Raise `UsageError` if one does not support the questions."""
    code_count = sum(question.code is not None for question in questions)
    if methods is None:
        return list(DEFAULT_CODE_METHODS if code_count == len(questions) else DEFAULT_METHODS)
    if "retry" in methods and code_count < len(questions):
        raise UsageError("The method retry needs a check, which only code tasks have.")
    if code_count or any(question.documents for question in questions):
        unsupported = {"paper", "full-trace", *(["debate"] if code_count else [])}.intersection(methods)
        if unsupported:
            description = "code tasks" if code_count else "questions with documents"
            raise UsageError(f"The method {min(unsupported)} does not support {description}.")
    return list(methods)


def validate_sweep(sweep: Sweep, questions: Collection[Question]) -> None:
    """Raise `UsageError` for a setting that would label identical runs differently."""
    names = [name for name in ("agents", "samples") if sweep.get(name)]
    if names and all(question.documents for question in questions):
        raise UsageError(f"--{names[0]} has no effect, because each of a question's documents gets an agent.")


def _get_swept_settings(method: str, sweep: Sweep) -> list[str]:
    return [name for name in SWEEPABLE_SETTINGS[method] if sweep.get(name)]


def build_arms(methods: Sequence[str], sweep: Sweep, base_options: Options) -> list[Arm]:
    """Return one arm for each method and each combination of the swept settings that apply to it."""
    defaults = base_options.model_dump() | {"samples": DEFAULT_SAMPLES}
    arms = []
    for method in methods:
        names = _get_swept_settings(method, sweep)
        for values in product(*(sweep[name] for name in names)):
            changes = {
                name: value for name, value in zip(names, values, strict=True) if value != defaults[name]
            }
            arms.append(_resolve_settings(Arm(method=method, changes=changes), base_options))
    return arms


def select_arms(arms: list[Arm], methods: Sequence[str], sweep: Sweep) -> list[Arm]:
    """Return the stored `arms` that match `methods` and `sweep`, in the order of `methods`."""

    def matches_sweep(arm: Arm) -> bool:
        return all(arm.settings[name] in sweep[name] for name in _get_swept_settings(arm.method, sweep))

    def get_sort_key(arm: Arm) -> tuple[int, list[int]]:
        return methods.index(arm.method), [arm.settings[name] for name in SWEEPABLE_SETTINGS[arm.method]]

    return sorted((arm for arm in arms if arm.method in methods and matches_sweep(arm)), key=get_sort_key)
