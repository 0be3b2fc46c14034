import csv
import errno
import io
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from muffin_client.errors import MuffinError, UsageError
from muffin_client.views.exports import export_board
from muffin_server.board.service import BoardService
from muffin_server.view_model import BoardViewer
from tests.support.browser import MARKUP_INJECTION, create_sample_board

FORMATS = ("html", "md", "jsonl", "csv")
CONTROL_CHARACTERS = "\x1b[2J\x9b1m\u202e\u2028\rend 日本"


@pytest.fixture
def board_with_escapes(boards):
    boards.open_board("b", CONTROL_CHARACTERS, "text", [{"agent": "a", "role": CONTROL_CHARACTERS}])
    boards.submit_step(
        "b", "a", CONTROL_CHARACTERS, CONTROL_CHARACTERS, CONTROL_CHARACTERS, CONTROL_CHARACTERS
    )


def test_jsonl_round_trips_the_header_and_all_entries(boards, run_cli):
    create_sample_board(boards)
    boards.append_finding("sums", "guest", CONTROL_CHARACTERS)
    header, *entries = map(json.loads, run_cli("export", "SUMS", "--format", "jsonl").splitlines())
    assert (header["version"], header["task"], header["answer"]) == (1, "What is 6 times 7?", "42")
    assert entries == boards.list_entries("sums")["entries"]


def test_csv_escapes_spreadsheet_formulas(boards, run_cli):
    formulas = ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\t=1", "\n=1", "＝1"]
    literals = ["-5", 'a;=1,"b"\nc']
    for text in formulas + literals:
        boards.append_finding("main", "=name", text)
    rows = list(csv.DictReader(io.StringIO(run_cli("export", "main", "--format", "csv"), newline="")))
    assert [row["finding"] for row in rows] == [f"'{text}" for text in formulas] + literals
    assert {row["agent"] for row in rows} == {"'=name"}


def test_markdown_contains_the_answer_vote_and_findings(boards, run_cli):
    create_sample_board(boards)
    text = run_cli("export", "sums")
    for part in (
        "## Answer (reviewed)\n\n> 42",
        "> Both now agree.",
        "### #5 challenge by critic",
        "- 2 for 42",
    ):
        assert part in text


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    with BoardService(str(tmp_path_factory.mktemp("exports") / "boards.db")) as boards:
        yield BoardViewer(boards, lambda *_: None)


@given(st.text("a1.#-=+>*_`~[]()<!&|\\ \n\t", min_size=1, max_size=12).filter(str.strip))
@example(MARKUP_INJECTION)
@example("```\n# title")
@example("![a](http://localhost/)")
@example("1. a")
def test_markdown_never_parses_agent_text_as_markup(viewer, text):
    boards, name = viewer.boards, " ".join(text.split())
    boards.open_board("b", text, "text", [{"agent": name, "role": text}])
    boards.submit_step("b", name, text, text, text, text)
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse("".join(export_board(viewer, "b", "md")))
    )
    boards.delete_board("b")
    allowed_blocks = {"heading", "paragraph", "blockquote", "bullet_list", "list_item", "inline", "fence"}
    assert {token.type.removesuffix("_open").removesuffix("_close") for token in tokens} <= allowed_blocks
    assert {child.type for token in tokens for child in token.children or ()} <= {"text", "code_inline"}
    assert sum(token.type == "heading_open" for token in tokens) in (6, 7)
    assert sum(token.type == "list_item_open" for token in tokens) in (1, 2)
    assert sum(token.content.strip() == text.strip() for token in tokens) >= 4


@pytest.mark.parametrize("export_format", FORMATS)
def test_format_is_inferred_from_the_file_extension(board_with_escapes, run_cli, tmp_path, export_format):
    output_path = tmp_path / f"board.{export_format}"
    assert run_cli("export", "b", "-o", str(output_path)) == ""
    text = run_cli("export", "b", "--format", export_format)
    assert text == output_path.read_bytes().decode()


@pytest.mark.parametrize("export_format", FORMATS)
def test_export_escapes_control_characters(board_with_escapes, run_cli, export_format):
    text = run_cli("export", "b", "--format", export_format)
    assert "日本" in text
    assert not set("\x1b\x9b\u202e\u2028\r") & set(text.replace("\r\n", ""))


@pytest.mark.parametrize("export_format", FORMATS)
def test_export_streams_a_snapshot_page_by_page(boards, monkeypatch, export_format):
    monkeypatch.setattr("muffin_server.limits.MAX_PAGE_SIZE", 150)
    for index in range(301):
        boards.append_finding("main", "a", f"item-{index}.")
    chunks = export_board(BoardViewer(boards, lambda *_: None), "main", export_format)
    boards.append_finding("main", "a", "item-late.")
    item_counts = [chunk.count("item-") for chunk in chunks]
    assert sum(item_counts) == 301
    assert max(item_counts) <= 150


def test_htm_extension_selects_html(boards, run_cli, tmp_path):
    run_cli("export", "main", "-o", str(tmp_path / "board.HTM"))
    assert (tmp_path / "board.HTM").read_text("utf-8").startswith("<!doctype html>")


def test_unknown_extension_is_refused(boards, run_cli, tmp_path):
    with pytest.raises(UsageError, match=r"got \.pdf"):
        run_cli("export", "main", "-o", str(tmp_path / "board.pdf"))
    assert not (tmp_path / "board.pdf").exists()


def test_exports_include_standing_paths_and_claims(boards, run_cli):
    boards.append_finding("main", "ada", "It is slow.", paths=["a.py", "b.py"], pinned=True)
    boards.append_finding("main", "bob", "It is fast now.", "resolution", 1)
    boards.claims.claim_subtask("main", "bob", "Profile it")
    row = next(csv.DictReader(io.StringIO(run_cli("export", "main", "--format", "csv"), newline="")))
    assert (row["standing"], row["pinned"], row["paths"]) == ("resolved", "True", "a.py\nb.py")
    markdown = run_cli("export", "main")
    for part in (
        "- Profile it: claimed by bob",
        "UTC, pinned, resolved",
        "a.py, b.py, resolution by bob in #2",
    ):
        assert part in markdown


def test_markdown_keeps_a_draft_verbatim(boards, run_cli):
    draft = "def f():\n\n    return  '```'\n"
    boards.open_board("b", "Write it.", "code")
    boards.submit_step("b", "ada", "Wrote it.", None, draft)
    assert draft in [token.content for token in MarkdownIt().parse(run_cli("export", "b"))]


def test_unknown_board_does_not_overwrite_the_output_file(run_cli, tmp_path):
    (output_path := tmp_path / "kept.md").write_text("kept")
    with pytest.raises(MuffinError, match="main"):
        run_cli("export", "maim", "-o", str(output_path))
    assert output_path.read_text() == "kept"


def test_failed_export_keeps_the_previous_output_file(boards, run_cli, tmp_path, monkeypatch):
    def generate_chunks(*_):
        yield "partial"
        raise OSError(errno.ENOSPC, "No space left on device")

    (output_path := tmp_path / "kept.md").write_text("kept")
    monkeypatch.setattr("muffin_client.views.exports.export_board", generate_chunks)
    with pytest.raises(MuffinError, match=r"Cannot write --output .*kept\.md': No space left"):
        run_cli("export", "main", "-o", str(output_path))
    assert output_path.read_text() == "kept"


def test_markdown_includes_the_description_and_dependencies_of_a_subtask(boards, run_cli):
    subtasks = [{"subtask": "fix"}, {"subtask": "ship", "description": "Tag it.", "depends_on": ["fix"]}]
    boards.open_board("main", subtasks=subtasks)
    assert "- fix: open\n- ship: blocked, depends on fix. Tag it.\n" in run_cli("export", "main")
