"""Tests of the page while a run executes in another process, and of the `ui` command."""

import json
import os
import shlex
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from muffin_client import solve_sync
from muffin_client.runs.files import RunFiles
from muffin_client.server_factory import create_run_view_provider
from muffin_client.views.exports import export_board
from muffin_server.auth import tokens
from muffin_server.board.service import BoardService
from muffin_server.view_model import BoardViewer
from tests.support.browser import start_command, start_ui
from tests.support.mock_model import RawResponse, format_plan_reply, format_step_reply

HINT = "Remember the leap day."


def test_page_follows_a_hinted_run_across_a_server_restart(page, endpoint, home):
    hint_posted, server_is_down = threading.Event(), threading.Event()

    def generate_reply(call):
        if call.kind == "plan":
            return format_plan_reply(("solver", "critic"))
        if call.step == 1:
            return format_step_reply("365", f"{call.agent} counts 365 days.", notes="PRIVATE-NOTE")
        assert (hint_posted if call.step == 2 else server_is_down).wait(60)
        return (
            format_step_reply("366", f"{call.agent} adds a day.")
            if HINT in call.prompt
            else format_step_reply("365")
        )

    endpoint.script = generate_reply
    response_bodies = []
    page.on("requestfinished", lambda request: response_bodies.append(request.response().text()))
    flags = ("--board", "days", "--preset", "paper", "--agents", "2", "--steps", "3", "--route", "team")
    with start_command("solve", "How many days had 2024?", *flags, *endpoint.flags) as run:
        with start_ui() as link:
            page.goto(f"{link}&board=days")
            expect(page.locator(".finding-card")).to_have_count(2)
            expect(page.locator(".lane.working")).to_have_count(2)
            expect(page.locator(".status")).to_have_text("working")
            expect(page.locator(".metadata")).to_contain_text("tokens")
            page.get_by_label("A hint for the team").fill(HINT)
            page.keyboard.press("Enter")
            expect(page.locator(".finding-card", has_text=HINT)).to_contain_text("human")
            hint_posted.set()
        expect(page.locator(".status")).to_have_text("reconnecting")
        expect(page.locator(".finding-card", has_text=HINT)).to_be_visible()
        server_is_down.set()
        assert run.communicate()[0] == "366\n"
    assert all(HINT in endpoint.get_calls("step", agent)[-1].prompt for agent in ("solver", "critic"))

    with start_ui("--port", str(urlsplit(link).port)), BoardService(str(home / "boards.db")) as boards:
        expect(page.locator(".status")).to_have_text("done")
        expect(page.locator(".answer-value")).to_have_text("366")
        expect(page.locator(".step.changed")).to_have_count(2)
        rendered_seqs = page.locator(".entry").evaluate_all(
            "nodes => nodes.map(node => Number(node.dataset.seq))"
        )
        assert rendered_seqs == [entry["seq"] for entry in boards.list_entries("days")["entries"]]
    assert "counts 365 days" in "".join(response_bodies)
    assert "PRIVATE-NOTE" not in "".join(response_bodies)


@pytest.fixture
def start_run(endpoint, web_server, monkeypatch):
    """Return a function that starts a run in a thread, because this thread runs Playwright's event loop."""
    monkeypatch.setenv("MUFFIN_HOME", str(web_server.home))
    with ThreadPoolExecutor() as executor:
        yield lambda task, **options: executor.submit(solve_sync, task, **endpoint.options, **options)


@pytest.fixture
def failed_board(endpoint, start_run, tmp_path):
    endpoint.script = lambda call: RawResponse(401, {"error": {"message": "That key is wrong."}})
    return start_run("Why?", board=tmp_path.name).result().board


def test_only_the_owner_sees_the_error_of_a_failed_run(page, web_server, failed_board):
    page.goto(web_server.get_link(failed_board))
    expect(page.locator(".status")).to_have_text("failed")
    expect(page.locator(".notice")).to_contain_text("That key is wrong.")
    page.goto("about:blank")
    with page.expect_response("**/api/view") as response:
        page.goto(
            web_server.get_link(
                failed_board, tokens.create_token(web_server.boards, None, None, True, None)[1]
            )
        )
    expect(page.locator(".notice")).to_contain_text("Only the server's owner")
    assert "That key is wrong." not in response.value.text()


def test_redacting_on_the_page_rewrites_the_run_record(page, web_server, start_run):
    start_run("6 times 7?", board="leaky", route="team", preset="paper", agents=2, steps=1).result()
    record_path = RunFiles.for_board("leaky").record_path
    assert "solver finds 6 * 7" in record_path.read_text()
    page.goto(web_server.get_link("leaky"))
    page.locator(".finding-card", has_text="solver finds").get_by_role("button", name="Redact").click()
    page.get_by_role("dialog").get_by_role("button", name="Redact").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator("main")).not_to_contain_text("solver finds")
    assert "solver finds 6 * 7" not in record_path.read_text()


def test_page_shows_the_dollar_cost(page, web_server, start_run):
    result = start_run("6 times 7?", board="priced", route="direct").result()
    # A model on loopback has no price, so one is written into the recorded result.
    record_path = RunFiles.for_board("priced").record_path
    record_path.write_text(record_path.read_text().replace('"cost":null', '"cost":0.01234'))
    page.goto(web_server.get_link("priced"))
    expect(page.locator(".metadata")).to_contain_text(f"{result.usage.tokens:,} tokens, $0.0123")


@pytest.mark.parametrize(("route", "stage"), [("direct", "answering"), ("team", "summarizing")])
def test_hint_that_no_agent_will_read_is_reported_as_too_late(
    page, web_server, endpoint, start_run, route, stage
):
    hint_posted = threading.Event()

    def generate_reply(call):
        if call.kind == "plan":
            return format_plan_reply(("solver", "critic"))
        assert call.kind == "step" or hint_posted.wait(60)
        return format_step_reply("41" if call.agent == "critic" else "42")

    endpoint.script = generate_reply
    run = start_run("6 times 7?", board=stage, route=route, preset="paper", agents=2, steps=1)
    page.goto(web_server.get_link(stage))
    expect(page.locator(".status")).to_have_text(stage)
    page.get_by_label("A hint for the team").fill(HINT)
    page.keyboard.press("Enter")
    expect(page.locator(".hint-notice")).to_contain_text(f"came too late: the run is already {stage}")
    hint_posted.set()
    assert run.result().status == "done"
    expect(page.locator(".finding-card", has_text=HINT)).to_contain_text("too late: no agent read it")


def test_export_of_an_active_run_says_that_it_is_unfinished(page, web_server, endpoint, start_run, tmp_path):
    viewer = BoardViewer(web_server.boards, create_run_view_provider(web_server.boards))
    export_path = tmp_path / "board.html"

    def generate_reply(call):
        if call.kind == "plan":
            return format_plan_reply(("solver", "critic"))
        if call.agent == "solver":
            export_path.write_text("".join(export_board(viewer, "midway", "html")), encoding="utf-8")
        return format_step_reply()

    endpoint.script = generate_reply
    start_run("6 times 7?", board="midway", route="team", preset="paper", agents=2, steps=1).result()
    page.goto(export_path.as_uri())
    expect(page.locator(".status")).to_have_text("unfinished when exported")
    expect(page.locator(".lane:not(.working)")).to_have_count(2)


def test_run_shows_its_drafts_checks_and_follow_ups(
    page, web_server, endpoint, start_run, tmp_path, monkeypatch
):
    drafts = ["def f(**kwargs):\n    return __name__ == 1\n", "def f(**kwargs):\n    return __name__ == 2\n"]
    endpoint.script = lambda call: f"```python\n{drafts[len(endpoint.calls) > 1]}```"
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    check = shlex.join(
        [sys.executable, "-c", "import sys; print('1 test ran'); sys.exit('2' not in sys.stdin.read())"]
    )
    result = start_run("Write f.", board="checked", format="code", check=check).result()
    start_run("Once more.", board="again", follow_up="checked", format="code", route="direct").result()
    page.goto(web_server.get_link("checked"))
    expect(page.locator(".answer h2")).to_contain_text("Passed the check")
    assert page.locator(".answer-value pre").text_content() == result.answer
    expect(page.locator(".check .badge")).to_have_text(["failed", "passed"])
    page.locator(".check summary").last.click()
    expect(page.locator(".check pre").last).to_have_text("1 test ran")
    expect(page.locator(".finding-card.warning pre")).to_contain_text(["1 test ran"])
    page.get_by_text("draft, 2 lines").first.click()
    assert page.locator(".draft pre").text_content().strip() == drafts[0].strip()
    page.get_by_role("region", name="Follow-ups").get_by_role("button", name="again").click()
    expect(page.locator("h1")).to_have_text("again")


def test_run_shows_a_program_with_its_output(page, web_server, endpoint, start_run):
    program = "# Multiply\nprint(6 * 7)"
    replies = iter([format_step_reply("41"), format_step_reply("42"), f"```python\n{program}\n```"])
    endpoint.script = lambda call: next(replies)
    start_run("6 times 7?", board="programmed", format="number", concurrency=1).result()
    page.goto(web_server.get_link("programmed"))
    expect(page.locator(".finding-card", has_text="Program:").locator("pre")).to_have_text([program, "42"])


def test_run_is_not_shown_on_a_same_named_board_in_another_store(web_server, failed_board, tmp_path):
    other_database = str(tmp_path / "other.db")
    with (
        BoardService(other_database, failed_board),
        start_command(
            "export", failed_board, "--format", "jsonl", "--db", other_database, env=web_server.environment
        ) as export,
    ):
        assert json.loads(export.stdout.readline())["run"] is None


@pytest.mark.skipif(os.name == "nt", reason="BROWSER is parsed with POSIX shell rules")
def test_ui_opens_the_browser_with_a_single_use_ticket_instead_of_the_token(page, browser):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        browser_script = f"import socket, sys; socket.create_connection({address}).send(sys.argv[1].encode())"
        environment = os.environ | {"BROWSER": f"{shlex.join([sys.executable, '-c', browser_script])} %s"}
        listener.settimeout(60)
        with start_ui("--open", env=environment) as printed_link, listener.accept()[0] as connection:
            link = connection.recv(1000).decode()
            assert printed_link.partition("token=")[2] not in link
            page.goto(link)
            expect(page.get_by_text("No findings yet")).to_be_visible()
            with browser.new_page() as second_page:
                second_page.goto(link)
                expect(second_page.get_by_label("Token")).to_be_visible()
