"""Tests of the overview, filters, search, addresses and the owner's actions, in Chromium."""

import re
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from muffin_server.auth import tokens
from muffin_server.board.service import BoardService
from muffin_server.search.repository import WorkingTree
from tests.support.browser import start_ui
from tests.support.cli import run_muffin


@pytest.fixture(scope="module")
def long_board(web_server):
    web_server.boards.open_board("long")
    for index in range(1, 401):
        web_server.boards.append_finding("long", f"agent-{index % 3}", f"Item {index}.")
    web_server.boards.append_finding("long", "critic", "Unlike #7, this is wrong.", "challenge", 3)
    return "long"


@pytest.fixture
def repository_board(web_server):
    boards, board = web_server.boards, uuid4().hex
    boards.open_board(board)
    boards.append_finding(board, "ada", "Run the tests with uv.", pinned=True)
    boards.append_finding(board, "bob", "The cache never expires.", paths=["src/cache.py"])
    boards.append_finding(board, "ada", "The cache expires after an hour.", "correction", 2)
    boards.append_finding(board, "cy", "The migration locks the table.", "warning", paths=["db/up.sql"])
    boards.append_finding(board, "bob", "The build is broken.", "warning")
    boards.append_finding(board, "bob", "It builds again.", "resolution", 5)
    boards.append_finding(board, "cy", "Only on Linux.", "challenge", 1)
    boards.claims.claim_subtask(board, "bob", "Rewrite the cache", paths=["src/cache.py"])
    return board


def expect_seqs(locator, seqs):
    expect(locator.locator(".seq")).to_have_text([f"#{seq}" for seq in seqs])


def get_card(page, seq):
    return page.locator(f".entry[data-seq='{seq}']")


def click_action(page, seq, name):
    get_card(page, seq).get_by_role("button", name=name, exact=True).click()


def test_board_opens_on_what_stands(page, open_page, repository_board):
    open_page(repository_board)
    for section, seqs in {"Pinned": [1], "Open warnings": [4], "Open challenges": [7]}.items():
        expect_seqs(page.get_by_role("region", name=section), seqs)
    expect(page.get_by_role("region", name="Claims")).to_contain_text(re.compile("Rewrite the cache.*bob"))
    expect_seqs(page.get_by_role("region", name="Findings"), [6, 5, 3, 2])
    expect(page.locator(".badge.retired")).to_have_text(["resolved", "corrected"])
    expect(get_card(page, 2)).to_have_css("border-top-style", "dashed")


def test_filters_combine_and_agents_keep_their_colors(page, open_page, repository_board):
    open_page(repository_board)
    color = get_card(page, 5).locator(".author").evaluate("node => getComputedStyle(node).color")
    page.get_by_label("Filter by agent").select_option("bob")
    expect_seqs(page, [6, 5, 2])
    expect(get_card(page, 5).locator(".author")).to_have_css("color", color)
    page.get_by_label("Filter by kind").select_option("warning")
    expect_seqs(page, [5])
    page.get_by_label("Filter by standing").select_option("current")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_text("Back to the latest").click()
    page.get_by_label("Filter by path").fill("src")
    page.keyboard.press("Enter")
    expect_seqs(page, [2])


def test_stale_findings_are_marked_and_filtered(page, home, tmp_path):
    (repository := tmp_path / "repository").mkdir()
    (repository / ".git").mkdir()
    (repository / ".git" / "HEAD").write_text("ref: refs/heads/main")
    home.mkdir()
    with BoardService(str(home / "boards.db"), working_tree=WorkingTree.discover(repository)) as boards:
        for name in ("a.py", "b.py"):
            (repository / name).write_text("x = 1")
            boards.append_finding("main", "ada", f"{name} sets x.", paths=[name])
    (repository / "a.py").write_text("x = 22")
    with start_ui("main", cwd=repository) as link:
        page.goto(link)
        expect_seqs(page.locator(".stale"), [1])
        page.get_by_label("Filter by standing").select_option("stale")
        expect_seqs(page, [1])


def test_search_ranks_and_highlights_matches(page, open_page, repository_board):
    open_page(repository_board)
    page.get_by_label("Search findings").fill("migration locks cache")
    expect(page.locator(".banner")).to_contain_text("results for")
    expect(page.locator(".entry").first.locator("mark")).to_have_text(["migration", "locks"])
    expect(get_card(page, 2).locator(".replacement")).to_contain_text("expires after an hour")


def test_search_result_updates_when_it_is_corrected(page, web_server, repository_board):
    page.goto(f"{web_server.get_link(repository_board)}&query=migrations")
    expect_seqs(page, [4])
    web_server.boards.append_finding(repository_board, "ada", "Not since 15.", "correction", 4)
    expect(get_card(page, 4).locator(".badge.retired")).to_have_text("corrected")
    expect(get_card(page, 4)).to_contain_text("Not since 15.")


def test_back_returns_from_a_result_to_the_results(page, open_page, long_board):
    open_page(long_board)
    page.get_by_label("Search findings").fill("item 137")
    expect(page.locator(".banner")).to_contain_text("item 137")
    page.get_by_role("link", name="#137").click()
    expect(page.get_by_text("Item 136.")).to_be_in_viewport()
    assert page.url.endswith("seq=137")
    page.go_back()
    expect(page.locator(".entry").first.locator("mark").last).to_have_text("137")
    expect(page.get_by_label("Search findings")).to_have_value("item 137")


def test_address_goes_to_a_finding_from_the_url_the_search_box_and_a_text(page, open_page, long_board):
    open_page(long_board)
    page.get_by_role("button", name="#7", exact=True).click()
    expect(get_card(page, 7)).to_be_focused()
    page.evaluate("location.hash = '137'")
    expect(get_card(page, 137)).to_be_focused()
    page.reload()
    expect(get_card(page, 137)).to_be_focused()
    page.get_by_label("Search findings").fill("#250")
    expect(get_card(page, 250)).to_be_focused()
    page.evaluate("location.hash = '9999'")
    expect(page.locator(".banner")).to_contain_text("There is no entry #9999")


def test_pages_load_earlier_and_later(page, open_page, long_board):
    open_page(long_board)
    page.get_by_text("Show earlier").click()
    expect(page.get_by_text("Item 200.")).to_be_attached()
    page.get_by_text("challenges #3").click()
    expect(get_card(page, 3)).to_contain_text("challenged by critic")
    page.get_by_text("Show later").click()
    expect_seqs(page.get_by_role("region", name="Findings"), range(152, 0, -1))


def test_outage_keeps_the_position_and_counts_every_new_finding(page, web_server):
    boards = web_server.boards
    boards.open_board("outage")
    for index in range(60):
        boards.append_finding("outage", "a", f"Old {index}.")
    page.goto(web_server.get_link("outage"))
    page.get_by_text("Old 20.").scroll_into_view_if_needed()
    position = get_card(page, 21).bounding_box()["y"]
    page.route("**/api/view", lambda route: route.abort())
    boards.append_finding("outage", "a", "This ends the pending poll.")
    expect(page.locator(".status")).to_have_text("reconnecting")
    for index in range(299):
        boards.append_finding("outage", "a", f"New {index}.")
    page.unroute("**/api/view")
    expect(page.locator(".new-findings")).to_have_text("300 new findings ↑")
    assert get_card(page, 21).bounding_box()["y"] == pytest.approx(position, abs=2)
    page.locator(".new-findings").click()
    expect(page.get_by_text("New 298.")).to_be_in_viewport()
    expect(page.locator(".new-findings")).to_be_hidden()


def test_owner_pins_resolves_and_redacts(page, web_server, repository_board):
    page.goto(web_server.get_link(repository_board))
    click_action(page, 3, "Pin")
    expect_seqs(page.get_by_role("region", name="Pinned"), [3, 1])
    click_action(page, 4, "Resolve")
    page.get_by_role("dialog").get_by_role("textbox").fill("It runs online now.")
    page.get_by_role("dialog").get_by_role("button", name="Resolve").click()
    expect(page.get_by_role("region", name="Open warnings")).to_be_hidden()
    expect(get_card(page, 4).locator(".badge.retired")).to_have_text("resolved")
    click_action(page, 2, "Redact")
    page.get_by_role("dialog").get_by_role("button", name="Redact").click()
    expect(get_card(page, 2).locator(".markdown")).to_have_text("[redacted]")
    assert web_server.boards.findings.get_findings(repository_board, [2])[0]["finding"] == "[redacted]"


def test_limited_token_has_no_owner_actions(page, web_server, repository_board):
    _, token = tokens.create_token(web_server.boards, repository_board, "ada", False, None)
    page.goto(web_server.get_link(repository_board, token))
    expect(get_card(page, 3).locator(".actions button")).to_have_text(["Copy", "View source"])


def test_child_and_parent_boards_link_to_each_other(page, web_server, repository_board):
    web_server.boards.open_board("question", "Which cache?", parent=repository_board)
    page.goto(web_server.get_link(repository_board))
    page.get_by_role("region", name="Questions").get_by_role("button", name="question").click()
    expect(page.locator(".task")).to_contain_text("Which cache?")
    page.get_by_role("region", name="Parent board").get_by_role("button").click()
    expect(page.locator("h1")).to_have_text(repository_board)


@pytest.mark.parametrize(
    ("task", "expected_preview"),
    [('Why?\n\nAttached file "a.md":\n```\nx\n```', "Why?"), ("x" * 300, "x" * 200 + "…")],
    ids=["attachment", "long"],
)
def test_board_links_preview_only_the_question(page, web_server, repository_board, task, expected_preview):
    web_server.boards.open_board(child := uuid4().hex, task, parent=repository_board)
    page.goto(web_server.get_link(repository_board))
    expect(page.get_by_role("region", name="Questions").locator("small")).to_have_text(expected_preview)
    expect(page.get_by_role("link", name=child).locator("span")).to_have_text(expected_preview)


def test_ui_opens_on_the_board_of_its_repository(page, tmp_path, monkeypatch):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    run_muffin("init", "--board", "shop", "--client", "claude-code")
    run_muffin("post", "other", "This board is the most recently active.", "--create")
    with start_ui() as link:
        page.goto(link)
        expect(page.locator("h1")).to_have_text("shop")
