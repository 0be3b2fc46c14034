"""Result types of board calls. Each is a plain dict that is also its tool's structured content."""

from typing import Literal, NotRequired, TypedDict

FINDING_KINDS = ("finding", "challenge", "warning", "correction", "resolution")
STANDINGS = ("current", "corrected", "resolved")
VERDICT_PREFIX = "Verdict of board "
"""The start of the finding that posts a verdict on the parent board."""
REDACTION_MARKER = "[redacted]"

Basis = Literal["none", "reviewed", "unreviewed", "unanimous", "majority"]


class RosterMember(TypedDict):
    agent: str
    role: NotRequired[str]
    subtask: NotRequired[str]


class SubtaskDefinition(TypedDict):
    subtask: str
    description: NotRequired[str]
    depends_on: NotRequired[list[str]]


SubtaskStatus = Literal["open", "blocked", "claimed", "done"]


class Subtask(TypedDict):
    subtask: str
    status: SubtaskStatus
    holder: str | None
    """The agent that holds the lease, or that finished the subtask."""
    description: str | None
    depends_on: list[str]
    paths: list[str]
    expires_at: str | None


class ClaimResult(TypedDict):
    granted: bool
    subtask: str | None
    """None if no subtask was named and none is available."""
    holder: str | None
    """The caller if the claim was granted, otherwise the agent whose claim conflicts with it, if any."""
    expires_at: str | None
    description: str | None
    reason: str | None
    """Why the claim was refused."""
    masked: int


class ReleaseResult(TypedDict):
    subtask: str
    status: SubtaskStatus
    seq: int | None
    """The seq of the finding that contains `result`, if there is one."""
    masked: int


class BoardDescription(TypedDict):
    board: str
    task: str | None
    answer_format: str
    agents: list[RosterMember]
    protocol: str | None
    your_name: str
    findings: int
    cursor: int
    parent: str | None
    subtasks: list[Subtask]
    subtasks_left_out: int
    store_id: str
    """A random id of the database."""
    board_id: str
    """A random id that a move preserves, and that differs for a later board of the same name."""
    masked: int


class BoardListItem(TypedDict):
    board: str
    task: str | None
    """The first 200 characters of the task."""
    answer_format: str
    findings: int
    cursor: int
    at: str


class BoardList(TypedDict):
    boards: list[BoardListItem]
    more: bool


class FindingResponse(TypedDict):
    """A later finding whose `ref` points to this finding."""

    seq: int
    agent: str
    kind: str
    corrected: NotRequired[bool]
    """Present if the response is itself corrected, and therefore has no effect."""


class FindingQuote(TypedDict):
    seq: int
    agent: str
    finding: str


class Finding(TypedDict):
    seq: int
    agent: str
    step: int
    kind: str
    finding: str
    at: str
    ref: int | None
    challenged_by: list[str]
    corrected_by: list[str]
    responses: list[FindingResponse]
    paths: list[str]
    pinned: bool
    branch: str | None
    commit: str | None
    stale: bool | None
    """Whether a file that the finding names has changed since. None without a repository."""
    standing: str
    """One of `STANDINGS`."""
    correction: NotRequired[FindingQuote]
    """The latest correction that is not itself corrected."""
    resolution: NotRequired[FindingQuote]
    builds_on_corrected: NotRequired[int]
    """The seq of the corrected finding from which this one descends through `ref`."""
    responses_left_out: NotRequired[int]
    redacted: NotRequired[bool]
    age: NotRequired[str]
    """Only in tool results, and only from one hour on, such as "3d ago"."""


class FilteredFindings(TypedDict):
    findings: list[Finding]
    more: bool
    """Whether more findings match in the direction of the read."""


class Overview(TypedDict):
    """The current pinned findings and the open warnings and challenges, newest first, with their totals."""

    pinned: list[Finding]
    warnings: list[Finding]
    challenges: list[Finding]
    pinned_count: int
    warning_count: int
    challenge_count: int


class Step(TypedDict):
    seq: int
    kind: Literal["step"]
    agent: str
    step: int
    summary: str
    answer: str | None
    """The answer submitted with this step. None keeps the agent's candidate; `undecided` withdraws it."""
    reason: str | None
    at: str


class Verdict(TypedDict):
    seq: int
    kind: Literal["verdict"]
    agent: str | None
    """The author, if the caller's token or the `agent` argument named one."""
    answer: str
    reason: str | None
    at: str


Entry = Finding | Step | Verdict


class EntryPage(TypedDict):
    entries: list[Entry]
    cursor: int
    """The `after` value for the next forward read."""
    more: bool
    """Whether more entries exist in the direction of the read."""
    amended: list[Entry]
    """The current form of earlier entries that were redacted, pinned or unpinned since `after`."""


class Redaction(TypedDict):
    board: str
    seq: int
    texts: list[str]
    """The removed texts, so that the caller can remove its own copies of them."""
    parent_seqs: list[int]
    """The findings on the parent board that quoted the entry, and were redacted with it."""
    descendants: list[str]
    """The follow-up boards whose task quoted the entry, and now has the marker instead."""
    erase_error: str | None
    """Why the database's files may still contain the text. Redacting the entry again retries."""


class AppendResult(TypedDict):
    seq: int
    new_findings: int
    masked: int
    """How many credentials were replaced."""


class SubmitResult(TypedDict):
    step: int
    seq: int | None
    """The seq of the shared finding, if there is one."""
    new_findings: int
    masked: int


class FindingPage(TypedDict):
    findings: list[Finding]
    cursor: int
    more: bool
    dropped: int
    """How many of the latest `k` findings were omitted, oldest first, to fit the result size limit."""
    skipped_own: bool
    """Whether the result is empty only because the caller's own findings were excluded."""


class Candidate(TypedDict):
    answer: str
    votes: int
    agents: list[str]
    guests: list[str]


class AgentSummary(TypedDict):
    agent: str
    role: str | None
    step: int
    summary: str
    answer: str | None
    reason: str | None
    guest: bool


class Challenge(TypedDict):
    seq: int
    agent: str
    ref: int
    challenged: str


class Outcome(TypedDict):
    board: str
    answer_format: str
    answer: str | None
    basis: Basis
    needs_review: bool
    reason: str | None
    """The verdict's reason, unless the verdict is outdated."""
    candidates: list[Candidate]
    abstained: list[str]
    summaries: list[AgentSummary]
    summaries_shortened: bool
    summaries_left_out: int
    drafts_shortened: list[str]
    """The agents whose `answer` in `summaries` was truncated."""
    open_challenges: list[Challenge]
    verdict: Verdict | None
    verdict_outdated: bool
    findings: list[Finding]
    """A selection of the current findings, if the answer format is `open` or `code`."""
    findings_left_out: int
    findings_retired: int
    """How many of `findings_left_out` are corrected or resolved. The others did not fit."""
    as_of: int
    parent: str | None
    parent_seq: int | None
    """The seq of the finding that reports this board's latest verdict on its parent."""
    masked: int
