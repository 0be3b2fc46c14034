"""The `watch` command's loop: prints a board's entries as any process writes them."""

from typing import Any

from muffin_client import events
from muffin_client.views.lines import describe_answer, list_finding_labels
from muffin_client.views.panel import StatusPanel, format_assignment
from muffin_client.views.plain_screen import PlainScreen
from muffin_prompts.parsers.plans import Plan, Role
from muffin_prompts.parsers.replies import StepResponse
from muffin_server.view_model import BoardView, BoardViewer

_INITIAL_ENTRY_COUNT = 30


async def watch_board(viewer: BoardViewer, board: str, screen: PlainScreen, follow: bool) -> BoardView:
    """Print the latest entries, then each new one. Return when the run ends, unless `follow` is true."""
    view = viewer.build_view(board)
    screen.show_panel(
        lambda: StatusPanel(
            view["board"], view["answer_format"], view["agents"], view["candidates"], view["run"]
        )
    )
    screen.print_event(events.Noted(text=f"Board {view['board']}: {(view['task'] or 'no task')[:300]}"))
    current_roles = _print_roster_if_changed(screen, view, ())
    entries, cursor = view["entries"][-_INITIAL_ENTRY_COUNT:], view["cursor"]
    if view["earlier"] or len(entries) < len(view["entries"]):
        screen.print_event(
            events.Noted(text="These are the latest entries. `muffin-mcp show` prints them all.")
        )
    for entry in entries:
        screen.print_event(_convert_entry_to_event(entry))
    votes: dict[str, int] = {}
    while True:
        current_votes = {candidate["answer"]: candidate["votes"] for candidate in view["candidates"]}
        if current_votes != votes:
            votes = current_votes
            screen.print_event(events.Tallied(leader=view["answer"], basis=view["basis"], votes=votes))
        is_running = bool(view["run"] and view["run"]["status"] == "running")
        if view["run"] and not is_running and not follow:
            return view
        await viewer.wait_for_update(board, cursor, is_running)
        view = viewer.build_view(board, cursor)
        current_roles = _print_roster_if_changed(screen, view, current_roles)
        # A view skips entries after a burst of writes, so page through them to keep piped output complete.
        while cursor < view["cursor"]:
            page = viewer.boards.list_entries(board, cursor, view["cursor"] + 1)
            for new_entry in page["entries"]:
                screen.print_event(_convert_entry_to_event({**new_entry}))
            for amended_entry in page["amended"]:
                screen.print_event(events.Noted(text=_describe_amendment({**amended_entry})))
            cursor = page["cursor"]


def _print_roster_if_changed(
    screen: PlainScreen, view: BoardView, previous_roles: tuple[Role, ...]
) -> tuple[Role, ...]:
    roster = view["agents"] if view["has_roster"] else []
    current_roles = tuple(Role(lane["agent"], lane["role"], format_assignment(lane)) for lane in roster)
    if current_roles and current_roles != previous_roles:
        screen.print_event(events.Formed(plan=Plan(answer_format=view["answer_format"], roles=current_roles)))
    return current_roles


def _convert_entry_to_event(entry: dict[str, Any]) -> events.Event:
    if entry["kind"] == "step":
        return events.Stepped(
            agent=entry["agent"], step=entry["step"], fields=StepResponse(answer=entry["answer"])
        )
    if entry["kind"] == "verdict":
        reason = f" ({entry['reason']})" if entry["reason"] else ""
        return events.Noted(text=f"Verdict: {describe_answer(entry['answer'])}{reason}")
    text = entry["finding"]
    if labels := list_finding_labels(entry):
        text = f"[{', '.join(labels)}] {text}"
    return events.Found(
        finding=events.Finding.model_validate({**entry, "finding": text, "stale": bool(entry["stale"])})
    )


def _describe_amendment(entry: dict[str, Any]) -> str:
    is_redacted = entry.get("redacted") or "pinned" not in entry
    return (
        f"#{entry['seq']} was {'redacted' if is_redacted else 'pinned' if entry['pinned'] else 'unpinned'}."
    )
