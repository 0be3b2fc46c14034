"""Run a candidate function against a task's visible examples or its hidden tests, in the sandbox."""

import re

from muffin_client.evaluation.datasets.questions import CodeTask
from muffin_client.sandbox import run_program

# As in HumanEval's harness, a candidate is not the main module. The sandbox's `__name__` is read-only.
_MAIN_GUARD = re.compile(r"""^if __name__ *== *['"]__main__['"]""", re.MULTILINE)
_FUTURE_IMPORT = re.compile(r"^from __future__ import *(?:\([^()]*\)|(?:\\\n|.)*)", re.MULTILINE)
# A candidate's output is unused, and must not fail it by exceeding the sandbox's limit.
_PRELUDE = "def print(*arguments, **keywords): pass\n"
_EXAMPLE_CHECKER = """
def _check_example(call, actual, expected):
    is_close = type(actual) is float and type(expected) is float and abs(actual - expected) < 1e-6
    assert is_close or actual == expected, f"{call} returned {actual!r}; expected {expected!r}"
"""


async def check_examples(task: CodeTask, candidate: str) -> str | None:
    """Return the first failure of `candidate` on the docstring's examples, or None if it passes.

    The failure contains nothing from the hidden tests, so it can be shown to a model.
    """
    checks = [f"_check_example({call!r}, {call}, {expected})" for call, expected in task.examples]
    return await _run_candidate(task, candidate, "\n".join([_EXAMPLE_CHECKER, *checks]))


async def passes_hidden_tests(task: CodeTask, candidate: str) -> bool:
    return await _run_candidate(task, candidate, f"{task.tests}\ncheck({task.entry_point})") is None


async def _run_candidate(task: CodeTask, candidate: str, checks: str) -> str | None:
    candidate = _MAIN_GUARD.sub("if False", candidate)
    # The prompt provides imports and other functions. The candidate redefines or continues its last one.
    source = f"{task.prompt}\n{candidate}"
    # `__future__` imports must precede all other statements, and a candidate may repeat those of the prompt.
    sections = [*_FUTURE_IMPORT.findall(source), _PRELUDE, _FUTURE_IMPORT.sub("", source), checks]
    return (await run_program("\n".join(sections))).error
