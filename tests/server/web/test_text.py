"""Tests of how the page renders the text of findings, in Chromium."""

import json
import random
import re
from importlib.resources import files
from pathlib import Path
from uuid import uuid4

import pytest
from playwright.sync_api import expect

CASES_PATH = Path(__file__).with_name("cases") / "findings.jsonl"
*COMMANDS, FENCES, TABLE, TRACEBACK = map(json.loads, CASES_PATH.read_text().splitlines())
MATH_TASK = r"Compute $\sum_{k=1}^n k$."
WORDS = re.findall(
    r"\S+",
    r"""
    __init__ *args **kwargs _private_ a*b*c 2**3 src/**/*.py **/test_*.py *foo* $HOME $$ $@ ${x} $5 $(pwd)
    run.$$.lock 's/\(a\)/\1/' '^\[x\]' \( \) C:\Users\_me\*.txt \\host\share \n \| a|b || <T> <br> </div>
    &amp; &#35; && ~~old~~ ~/.ssh [a](b) ![a](b) [x]: <http://a.b> x=`date` #include #1 "quoted" -- ... (c)
    word 日本語 é
    """,
)
LINE_PREFIXES = ["", "", "", "", "# ", "> ", ">>> ", "$ ", "- ", "+ ", "* ", "7. ", "3) ", "--- ", "=== "]


@pytest.fixture
def show_findings(page, web_server):
    """Return a function that posts texts on a new board and returns their cards, in the same order."""

    def show_findings(texts, task=None):
        board = uuid4().hex
        web_server.boards.open_board(board, task)
        for text in texts:
            web_server.boards.append_finding(board, "a", text)
        page.goto(web_server.get_link(board))
        expect(page.locator(".finding-card")).to_have_count(len(texts))
        return page.locator(".finding-card").all()[::-1]

    return show_findings


def get_rendered_texts(page):
    return page.locator(".finding-card .markdown").all_text_contents()[::-1]


def generate_line(generator, prefixes):
    return generator.choice(prefixes) + " ".join(generator.choices(WORDS, k=generator.randint(1, 5)))


@pytest.mark.parametrize("task", [None, MATH_TASK])
def test_commands_keep_every_character(page, show_findings, task):
    texts = [*COMMANDS, "It costs $5 and $6.", r"find . \( -name a -o -name b \) -print", r"grep \[WARN\] x"]
    texts += [r"$\unknown{x}$", r"$\frac{1}$", "\\(" * 300, "2**3 + 4**5", "char **argv and int** out"]
    texts += ["echo $$ and kill $$", "## build: compile it", "* * * * * backup.sh", "~~~~ x\ny"]
    show_findings(texts, task)
    assert get_rendered_texts(page) == texts


def test_generated_commands_keep_every_character(page, show_findings):
    generator = random.Random(18)
    texts = [
        "\n".join(generate_line(generator, LINE_PREFIXES) for _ in range(generator.randint(1, 4)))
        for _ in range(120)
    ]
    # This is the one generated form that is a heading.
    texts = [text if not text.startswith("# ") else f"{text}\nls" for text in texts]
    show_findings(texts)
    assert ["".join(text.split()) for text in get_rendered_texts(page)] == ["".join(t.split()) for t in texts]


def test_generated_code_keeps_its_indentation(page, show_findings):
    generator = random.Random(18)
    blocks = [
        "\n".join(["start:", *(generate_line(generator, ["  ", "    ", "\t", "       "]) for _ in range(3))])
        for _ in range(40)
    ]
    show_findings([*blocks, *(f"```sh\n{block}\n```" for block in blocks)])
    assert page.locator(".finding-card pre").all_text_contents()[::-1] == blocks * 2


def test_fences_with_tildes_or_an_info_string_are_highlighted_code(show_findings):
    (card,) = show_findings([FENCES])
    assert card.locator("pre").all_text_contents() == ["const a = 1;", "# install first\nnpm ci"]
    expect(card.locator("figcaption")).to_have_text(['ts title="a.ts"', "sh"])
    expect(card.locator(".hljs-keyword")).to_have_text("const")
    expect(card.locator(".hljs-comment")).to_have_text("# install first")


def test_diff_is_highlighted_with_or_without_a_fence(show_findings):
    diff = "@@ -1 +1 @@\n- a < b && c\n+ a > 'b'"
    for card in show_findings([diff, f"```diff\n{diff}\n```"]):
        expect(card.locator(".hljs-addition")).to_have_text("+ a > 'b'")
        assert card.locator("pre").text_content() == diff


def test_table_is_drawn_and_keeps_pipes_and_excess_cells(show_findings):
    overfull_table = "| a | b |\n|---|---|\n| 1 | 2 | 3 |"
    table, piped, overfull = show_findings([TABLE, "| a |\n|---|\n| `ls | wc` x\\|y |", overfull_table])
    expect(table.locator("td")).to_have_text(["GET /orders", "1,240 ms", "85 ms"])
    expect(table.locator("td").last).to_have_css("text-align", "right")
    expect(piped.locator("td")).to_have_text(r"ls | wc x\|y")
    assert overfull.locator(".markdown").text_content() == overfull_table


def test_column_markers_stay_aligned(show_findings):
    compiler_error = "a.c:3: error\nx = y + z;\n  ~~~~^~~~"
    cards = show_findings([TRACEBACK, f"It fails:\n{TRACEBACK}", compiler_error])
    assert [card.locator("pre").text_content() for card in cards] == [TRACEBACK, TRACEBACK, compiler_error]
    expect(cards[0].locator("pre")).to_have_css("white-space", "pre")


def test_prose_markup_is_rendered(show_findings):
    (card,) = show_findings(["## Result\n\nIt is **not** `safe`:\n\n1. first\n2. second"])
    expect(card.get_by_role("heading")).to_have_text("Result")
    expect(card.locator("strong, code")).to_have_text(["not", "safe"])
    expect(card.get_by_role("listitem")).to_have_count(2)


def test_unindented_line_after_a_list_is_not_part_of_its_last_item(show_findings):
    (card,) = show_findings(["Causes:\n- the cache\n- the lock,\n  on Linux\nFix both."])
    expect(card.get_by_role("listitem")).to_have_text(["- the cache", "- the lock, on Linux"])
    expect(card.locator(".markdown > p")).to_have_text(["Causes:", "Fix both."])


def test_tex_is_rendered_only_for_a_mathematical_task(page, show_findings):
    expected_selectors = {
        r"So $\frac{a}{12}$.": "mfrac",
        r"\(x_i^2\)": "msubsup",
        "$$\n\\sum_{k=1}^n k\n- 1\n$$": "math[display=block] munderover",
        r"\[\sqrt[3]{x}\]": "mroot",
        r"$\begin{pmatrix}1&2\\3&4\end{pmatrix}$": "mtr:nth-child(2) > mtd:nth-child(2)",
    }
    for card, selector in zip(
        show_findings(expected_selectors, MATH_TASK), expected_selectors.values(), strict=True
    ):
        expect(card.locator(selector)).to_have_count(1)
    show_findings(list(expected_selectors)[:2], "Fix the script that prints $HOME and `\\frac`.")
    assert get_rendered_texts(page) == list(expected_selectors)[:2]


def test_long_finding_is_folded_by_height_outside_its_fence(show_findings):
    code = "\n".join(f"# comment {index}" for index in range(60))
    long_card, wide_card = show_findings([f"```python\n{code}\n```", "word " * 200])
    expect(long_card.get_by_text("Show all")).to_be_visible()
    expect(wide_card.get_by_text("Show all")).to_be_hidden()
    assert long_card.locator("pre").text_content() == code
    assert long_card.bounding_box()["height"] < 400
    long_card.get_by_text("Show all").click()
    assert long_card.bounding_box()["height"] > 1000


def test_finding_can_be_copied_and_viewed_as_source(page, show_findings):
    page.context.grant_permissions(["clipboard-read"])
    (card,) = show_findings([FENCES])
    card.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == FENCES
    card.get_by_role("button", name="View source").click()
    assert card.locator("pre:visible").text_content() == FENCES


@pytest.mark.parametrize(
    ("selector", "expected_text"), [(".step", "**Sum**\n\n`x`"), (".verdict", "`x`")], ids=["step", "verdict"]
)
def test_step_and_verdict_can_be_copied_and_viewed_as_source(page, web_server, selector, expected_text):
    board = uuid4().hex
    web_server.boards.open_board(board, "Name it.", "text", [{"agent": "a"}])
    web_server.boards.submit_step(board, "a", "**Sum**", None, "`x`")
    web_server.boards.summarize(board, "`x`", "It fits.")
    page.context.grant_permissions(["clipboard-read"])
    page.goto(web_server.get_link(board))
    page.locator(".step summary").click()
    page.locator(selector).get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == expected_text
    page.locator(selector).get_by_role("button", name="View source").click()
    assert page.locator(selector).locator("pre:visible").text_content() == expected_text


def test_page_requests_nothing_but_its_own_api(page, web_server, show_findings):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    (card,) = show_findings([f"![a](/a.png) $\\href{{/a}}{{b}}$ $f'(x)$\n{FENCES}"], MATH_TASK)
    expect(card.locator(".hljs-keyword")).to_be_visible()
    assert card.locator("img, [href]:not(.seq)").count() == 0
    assert all(re.fullmatch(rf"{web_server.base_url}(#.*|api/\w+)?", url) for url in urls)


@pytest.mark.parametrize("library", ["markdown-it", "temml", "highlight.js"])
def test_library_is_shipped_with_its_licence(library):
    assert "Copyright" in (files("muffin_server.web") / "assets/vendor" / library / "LICENSE").read_text(
        "utf-8"
    )
