"""Turns a plan's roles into uniquely named agents, and registers them on the board's roster."""

from dataclasses import replace
from functools import cache
from itertools import chain, count, cycle, islice

from muffin_client.coordinator.board_client import OBSERVER_NAME, BoardClient
from muffin_client.events import Formed, Recruited
from muffin_client.runs.call_key import COORDINATOR_NAMES
from muffin_client.runs.record import Run
from muffin_prompts import render_template
from muffin_prompts.parsers.plans import Plan, Role, parse_plan
from muffin_server import limits, schemas
from muffin_server.text import normalize_text


async def form_team(run: Run, board: BoardClient, plan: Plan) -> None:
    """Create the run's agents unless it already has them, and register them on the board."""
    if not run.state.agents:
        description = await board.open_board()
        used_names = await _fetch_used_names(board, description)
        is_planned = all(role.method == "step" for role in plan.roles)
        team = complete_roles(plan.roles, run.options.agents) if is_planned else list(plan.roles)
        roles = _assign_unique_names(team, used_names)
        protocol = description["protocol"] or plan.protocol or _load_general_plan().protocol
        run.emit(Formed(plan=replace(plan, roles=roles, protocol=protocol)))
    await _register_agents(run, board)


async def recruit_agent(run: Run, board: BoardClient, role: Role) -> None:
    """Add an agent with `role` to the running team."""
    (role,) = _assign_unique_names([role], await _fetch_used_names(board, await board.open_board()))
    run.emit(Recruited(role=role))
    await _register_agents(run, board)


def complete_roles(planned_roles: tuple[Role, ...], team_size: int) -> list[Role]:
    """Return exactly `team_size` roles, padded with general ones. With two or more, the critic is last."""
    *general_roles, general_critic = _load_general_plan().roles
    critic = next((role for role in planned_roles if role.critic), None)
    if critic is None:
        # The planner is instructed to list the critic last, but names it in the task's language.
        is_translated = len(planned_roles) == team_size and not planned_roles[-1].role.isascii()
        critic = replace(planned_roles[-1], critic=True) if is_translated else general_critic
    roles_by_name = {
        role.agent: role for role in planned_roles if not role.critic and role.agent != critic.agent
    }
    unused_general_roles = [role for role in general_roles if role.agent not in roles_by_name]
    roles = chain(roles_by_name.values(), unused_general_roles, cycle(general_roles))
    return [next(roles)] if team_size == 1 else [*islice(roles, team_size - 1), critic]


@cache
def _load_general_plan() -> Plan:
    plan = parse_plan(render_template("general_roles"))
    assert plan
    return plan


async def _fetch_used_names(board: BoardClient, description: schemas.BoardDescription) -> set[str]:
    """Return the normalized names on the board. Reusing one would take over its vote and findings."""
    names = {entry["agent"] for entry in description["agents"]}
    if description["cursor"]:
        names |= {summary["agent"] for summary in (await board.summarize())["summaries"]}
        page = await board.read_peer_findings(OBSERVER_NAME, limits.MAX_K)
        names |= {finding.agent for finding in page.findings}
    return {normalize_text(name) for name in names} | {OBSERVER_NAME, *COORDINATOR_NAMES}


def _assign_unique_names(roles: list[Role], used_names: set[str]) -> tuple[Role, ...]:
    """Append `-2`, `-3` and so on to each agent name that is in `used_names` or repeated."""
    used_names = set(used_names)
    renamed_roles = []
    for role in roles:
        names = (role.agent if number == 1 else f"{role.agent}-{number}" for number in count(1))
        name = next(name for name in names if normalize_text(name) not in used_names)
        used_names.add(normalize_text(name))
        renamed_roles.append(replace(role, agent=name))
    return tuple(renamed_roles)


async def _register_agents(run: Run, board: BoardClient) -> None:
    """Append the run's unregistered agents to the board's roster. Idempotent."""
    description = await board.open_board()
    registered_names = {entry["agent"] for entry in description["agents"]}
    new_entries = [
        {"agent": agent.name, "role": agent.role.role, "subtask": agent.role.subtask}
        for agent in run.state.agents.values()
        if agent.name not in registered_names
    ]
    if new_entries:
        assert run.state.plan
        protocol = None if description["protocol"] else run.state.plan.protocol
        await board.open_board(agents=[*description["agents"], *new_entries], protocol=protocol)
