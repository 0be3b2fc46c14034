import pytest

from muffin_server.board.findings.paths import paths_overlap
from muffin_server.errors import BoardError
from muffin_server.store.queries import subtasks


@pytest.fixture
def claims(boards):
    """The claims of a board on which `ann` holds `build`, and `test` depends on `build`."""
    definitions = [{"subtask": "build"}, {"subtask": "test", "depends_on": ["build"]}]
    boards.open_board("main", subtasks=definitions)
    boards.claims.claim_subtask("main", "ann", "build", ["src/core"], ttl=100)
    return boards.claims


@pytest.fixture
def advance_clock(monkeypatch):
    """A function that adds seconds to the database's clock."""

    def advance_clock(seconds):
        get_clock_ms = subtasks.get_clock_ms
        monkeypatch.setattr(
            subtasks, "get_clock_ms", lambda connection: get_clock_ms(connection) + seconds * 1000
        )

    return advance_clock


def test_refusal_names_the_holder_and_the_expiry(claims):
    result = claims.claim_subtask("main", "bob", "BUILD")
    (claim,) = claims.list_claims("main")
    assert (result["granted"], result["holder"], result["expires_at"]) == (False, "ann", claim["expires_at"])


def test_blocked_subtask_is_refused(claims):
    result = claims.claim_subtask("main", "bob", "test")
    assert (result["granted"], "'build'" in result["reason"]) == (False, True)


def test_claim_without_a_name_takes_the_next_unblocked_subtask(claims):
    assert claims.claim_subtask("main", "bob")["subtask"] is None
    claims.release_subtask("main", "ann", "build", done=True)
    result = claims.claim_subtask("main", "bob")
    assert (result["granted"], result["subtask"], result["holder"]) == (True, "test", "bob")


def test_done_subtask_cannot_be_claimed(claims):
    claims.release_subtask("main", "ann", "build", done=True)
    assert not claims.claim_subtask("main", "ann", "build")["granted"]


def test_released_subtask_reopens(claims):
    assert claims.release_subtask("main", "ann", "build")["status"] == "open"
    assert claims.claim_subtask("main", "bob")["subtask"] == "build"


def test_retried_release_posts_the_result_once(boards, claims):
    results = [claims.release_subtask("main", "ann", "build", True, "It builds.") for _ in range(2)]
    (finding,) = boards.read_peer_findings("main", "bob")["findings"]
    assert results == [{"subtask": "build", "status": "done", "seq": finding["seq"], "masked": 0}] * 2
    assert (finding["finding"], finding["paths"]) == ("It builds.", ["src/core"])


@pytest.mark.parametrize("first_result", [None, "It builds."])
@pytest.mark.parametrize("done", [True, False])
def test_new_result_of_a_finished_subtask_is_posted_once(boards, claims, first_result, done):
    claims.release_subtask("main", "ann", "build", True, first_result)
    subtasks = claims.list_subtasks("main")
    results = [claims.release_subtask("main", "ann", "build", done, "It needs GCC.") for _ in range(2)]
    *earlier_findings, finding = boards.read_peer_findings("main", "bob")["findings"]
    assert (len(earlier_findings), finding["finding"]) == (bool(first_result), "It needs GCC.")
    assert [result["seq"] for result in results] == [finding["seq"]] * 2
    assert claims.list_subtasks("main") == subtasks


def test_result_after_a_redacted_one_is_refused(boards, claims):
    boards.redact_entry("main", claims.release_subtask("main", "ann", "build", True, "A secret.")["seq"])
    with pytest.raises(BoardError, match=r"redacted.*append_finding"):
        claims.release_subtask("main", "ann", "build", True, "It builds.")


def test_former_holder_cannot_finish_a_subtask_that_was_taken_over(claims, advance_clock):
    advance_clock(101)
    assert claims.claim_subtask("main", "bob")["subtask"] == "build"
    with pytest.raises(BoardError, match="'bob' holds it"):
        claims.release_subtask("main", "ann", "build", done=True)


def test_expired_lease_that_nobody_took_over_can_be_finished(claims, advance_clock):
    advance_clock(101)
    assert claims.list_claims("main") == []
    assert claims.release_subtask("main", "ann", "build", done=True)["status"] == "done"


@pytest.mark.parametrize("method, arguments", [("claim_subtask", ["build"]), ("renew_leases", [])])
def test_renewal_extends_a_lease_by_its_own_ttl(claims, advance_clock, method, arguments):
    advance_clock(60)
    getattr(claims, method)("main", "Ann", *arguments)
    advance_clock(60)
    assert [claim["paths"] for claim in claims.list_claims("main")] == [["src/core"]]
    advance_clock(60)
    assert claims.list_claims("main") == []


def test_renewal_without_a_lease_does_not_write(boards, claims, monkeypatch):
    monkeypatch.delattr(type(boards.store), "write")
    assert claims.renew_leases("main", "bob") == 0


def test_release_claims_ends_only_the_leases_of_one_agent(claims):
    claims.claim_subtask("main", "bob", "docs")
    assert claims.release_claims("main", "ann") == ["build"]
    assert [claim["subtask"] for claim in claims.list_claims("main")] == ["docs"]


def test_overlapping_path_is_refused_and_creates_no_subtask(claims):
    result = claims.claim_subtask("main", "bob", "refactor", ["docs", "src/core/a.py"])
    assert (result["granted"], result["holder"]) == (False, "ann")
    assert len(claims.list_subtasks("main")) == 2


def test_claims_of_one_agent_may_overlap(claims):
    assert claims.claim_subtask("main", "ann", "refactor", ["src"])["granted"]


def test_claims_are_filtered_by_path(claims):
    assert [len(claims.list_claims("main", path=path)) for path in ("src/core/a.py", "src/b.py")] == [1, 0]


def test_invalid_ttl_is_rejected(claims):
    for ttl in (-1, 10**9, float("nan")):
        with pytest.raises(BoardError, match="`ttl`"):
            claims.claim_subtask("main", "ann", "build", ttl=ttl)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("src/a.py", "./src//a.py", True),
        ("src\\a.py", "src/", True),
        (".", "src/a.py", True),
        ("src/a", "src/ab.py", False),
        ("src/*.py", "src/a.py", True),
        ("src/*.py", "src/a.md", False),
        ("src/*.py", "src", True),
        ("src/*.py", "src/test_*", True),
        ("src/*.py", "src/*.md", False),
        ("src/**", "src/a/b.py", True),
        ("src/**", "src/**", True),
        ("src/**", "docs/**", False),
        ("**/*.py", "src/a/b.py", True),
        ("**/*.py", "src", True),
        ("**/*.py", "README.md", False),
        ("**/*.py", "**/*.md", False),
        ("app/[id].tsx", "app/i.tsx", False),
        ("app/[id].*", "app/[id].tsx", True),
    ],
)
def test_paths_overlap(first, second, expected):
    assert paths_overlap(first, second) == paths_overlap(second, first) == expected
