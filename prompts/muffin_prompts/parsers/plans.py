"""Parses the planner's reply, the only one that is JSON."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from muffin_prompts.formats import ANSWER_FORMATS
from muffin_prompts.parsers.thinking import strip_thinking
from muffin_prompts.rendering import collapse_whitespace

# JSON repair takes superlinear time, so its input is bounded. Real plans are far below both limits.
_MAX_PLAN_LENGTH, _MAX_BRACKETS = 12_000, 200
_MAX_VALUE_LENGTH = 8_000  # A board's limit for a subtask and for a protocol.
_CRITIC = re.compile(r"critic(?!al)|critique|s[kc]eptic|devil", re.I)


@dataclass(frozen=True)
class Role:
    """One agent's assignment."""

    agent: str
    """The agent's name on the board."""
    role: str
    """The role's title."""
    subtask: str
    """The agent's instructions."""
    critic: bool = False
    """Whether the agent is the team's critic."""
    method: Literal["step", "sample", "reasoning", "program"] = "step"
    """How the agent answers: reading the board, or alone with a plain reply, thinking or a program."""


@dataclass(frozen=True)
class Plan:
    """The planner's decisions for a run."""

    route: str = "team"
    """`direct` or `team`."""
    answer_format: str = "text"
    """The format of the answer."""
    roles: tuple[Role, ...] = ()
    """One assignment for each agent."""
    protocol: str = ""
    """What the agents should share."""
    reactivate: bool = False
    """Whether each agent takes one more step after all have finished."""


def load_plan_object(text: str) -> dict[str, Any]:
    """Return the JSON object in `text` with lowercase keys, or an empty one."""
    import json_repair

    text = strip_thinking(text)
    text = text[text.find("{") :][:_MAX_PLAN_LENGTH] if "{" in text else ""
    if sum(map(text.count, "{[(")) > _MAX_BRACKETS:
        return {}
    try:
        value = json_repair.loads(text)
    except (ValueError, RecursionError):
        return {}
    return _lowercase_keys(value[0] if isinstance(value, list) and value else value)


def parse_plan(text: str, default_format: str = "text") -> Plan | None:
    """Return the plan in `text`, or None. Missing or unknown values get their defaults."""
    plan = load_plan_object(text)
    if not plan.keys() & {"route", "agents"}:
        return None
    answer_format = _flatten_value(plan.get("format") or plan.get("answer_format")).lower()
    return Plan(
        route="direct" if _flatten_value(plan.get("route")).lower() == "direct" else "team",
        answer_format=answer_format if answer_format in ANSWER_FORMATS else default_format,
        roles=tuple(map(_parse_role, list_planned_agents(plan))),
        protocol=_flatten_value(plan.get("protocol")),
        reactivate=_flatten_value(plan.get("reactivate")).lower() in ("true", "yes"),
    )


def list_planned_agents(plan: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the objects in `agents` that have a role and a subtask, with lowercase keys."""
    agents = plan.get("agents")
    objects = map(_lowercase_keys, agents if isinstance(agents, list) else [])
    return [agent for agent in objects if (role := _parse_role(agent)).role and role.subtask]


def _parse_role(agent: dict[str, Any]) -> Role:
    role = _flatten_value(agent.get("role") or agent.get("name") or agent.get("agent"))[:120]
    name = "-".join(re.findall(r"\w+", role.lower()))[:32].strip("-") or "agent"
    return Role(name, role, _flatten_value(agent.get("subtask")), bool(_CRITIC.search(role)))


def _lowercase_keys(value: object) -> dict[str, Any]:
    return {str(key).lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _flatten_value(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_flatten_value(item)}" for key, item in value.items())[:_MAX_VALUE_LENGTH]
    if isinstance(value, list):
        return ", ".join(map(_flatten_value, value))[:_MAX_VALUE_LENGTH]
    # JSON can encode control characters and lone surrogates, which the board rejects.
    return (
        ""
        if value is None
        else collapse_whitespace(
            "".join(c if c.isprintable() else " " for c in str(value)[:_MAX_VALUE_LENGTH])
        )
    )
