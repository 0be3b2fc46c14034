"""Findings that are relevant to a prompt or a file, as the hook requests them."""

import pytest

from muffin_server.board.search import find_relevant_findings
from muffin_server.board.service import BoardService

FINDINGS = [
    ("The payment webhook is retried without an idempotency key, so it can charge twice.", []),
    ("Run the tests with -n0 when you need a debugger.", []),
    ("The cache in store/cache.py never expires.", []),
    ("It is generated: do not edit it.", ["src/api/schema.ts"]),
    ("Every module here needs a licence header.", ["src/vendor"]),
    ("An __init__.py must not import heavy libraries.", []),
]


@pytest.fixture
def find_seqs(sqlite_path):
    with BoardService(sqlite_path) as boards:
        for text, paths in FINDINGS:
            boards.append_finding("main", "peer", text, paths=paths)

        def find_relevant_seqs(**arguments):
            return [finding["seq"] for finding in find_relevant_findings(boards, "main", **arguments)]

        find_relevant_seqs.boards = boards
        yield find_relevant_seqs


@pytest.mark.parametrize(
    ("prompt", "expected_seqs"),
    [
        ("Customers say they were charged twice. Can you look at the payment webhooks?", [1]),
        ("fix the payment webhook", [1]),
        ("Refactor src/store/cache.py, please", [3]),
        pytest.param(
            "".join(f"Log line {number}.\n" for number in range(5_000))
            + "Why is the payment webhook retried?",
            [1],
            id="long",
        ),
        ("Run the tests and fix what you need to", []),
        ("Add a dark theme and a keyboard shortcut for the payment page", []),
        ("yes, continue", []),
        ("?! \x00 \ud800", []),
        ("", []),
    ],
)
def test_prompt_gets_only_the_findings_that_fit(find_seqs, prompt, expected_seqs):
    assert find_seqs(prompt=prompt) == expected_seqs


@pytest.mark.parametrize(
    ("path", "expected_seqs"),
    [
        ("src/store/cache.py", [3]),
        ("src/api/schema.ts", [4]),
        ("src/vendor/zlib/inflate.c", [5]),
        ("src/web/cache.py", []),
        ("src/api/routes.ts", []),
        ("src/api/__init__.py", []),
    ],
)
def test_file_gets_the_findings_that_name_it(find_seqs, path, expected_seqs):
    assert find_seqs(paths=[path]) == expected_seqs


def test_seen_own_and_resolved_findings_are_excluded(find_seqs):
    prompt = "payment webhook"
    assert find_seqs(prompt=prompt, excluded_seqs=[1]) == []
    assert find_seqs(prompt=prompt, excluded_agent="Peer") == []
    find_seqs.boards.append_finding("main", "peer", "The payment webhook has a key now.", "resolution", 1)
    assert find_seqs(prompt=prompt) == []


def test_only_the_latest_verdict_of_a_child_board_is_relevant(find_seqs):
    boards = find_seqs.boards
    boards.open_board("queue", "Which message broker suits the billing queue?", "open", parent="main")
    boards.append_finding("queue", "peer", "Both brokers persist messages.")
    seqs = [boards.summarize("queue", answer)["parent_seq"] for answer in ("Redis", "Kafka", "RabbitMQ")]
    assert find_seqs(prompt="choose a message broker for billing") == seqs[-1:]
