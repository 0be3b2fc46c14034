"""A client for one board. It uses only MCP tool calls, exactly as an external agent does."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, cast

import anyio
from mcp import Client, MCPError
from mcp.types import CallToolResult
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from muffin_client.errors import MuffinError, unwrap_exception_group
from muffin_client.events import Finding
from muffin_server import limits, schemas
from muffin_server.protocol.server import BoardServer

logger = logging.getLogger(__name__)

# The agent name for the coordinator's own reads. It never writes, so its reads exclude no finding.
OBSERVER_NAME = "muffin:coordinator"
_MAX_ATTEMPTS = 5
_INITIAL_BACKOFF_SECONDS = 0.5
_READ_TIMEOUT_SECONDS = 60


class BoardRefusedError(MuffinError):
    """A board tool returned an error result."""


class FindingPage(NamedTuple):
    findings: list[Finding]
    cursor: int
    has_more: bool


@asynccontextmanager
async def connect_to_server(server: BoardServer | str, token: str | None = None) -> AsyncIterator[Client]:
    """Connect an MCP client to an in-process server, or to the server at a URL."""
    if isinstance(server, str):
        from mcp.client.oauth import BearerAuth

        client = Client(
            server,
            auth=BearerAuth(token) if token else None,
            keep_open_on_network_error=True,
            read_timeout_seconds=_READ_TIMEOUT_SECONDS,
            validate_tool_results=False,
        )
    else:
        client = Client(server, validate_tool_results=False)
    is_connected = False
    try:
        async with client:
            is_connected = True
            yield client
    except Exception as error:
        cause = unwrap_exception_group(error)
        if is_connected:
            raise cause from None
        raise MuffinError(
            f"Cannot connect to the board server at {server}: {cause}\n"
            "Check that the URL ends in /mcp and that MUFFIN_TOKEN is set to the server's token."
        ) from None


class BoardClient:
    """Each method calls the MCP tool of the same name on the board `board_name`."""

    def __init__(self, client: Client, board_name: str) -> None:
        self._client = client
        self._board_name = board_name

    async def open_board(self, **metadata: Any) -> schemas.BoardDescription:
        return cast(schemas.BoardDescription, await self._call_tool("open_board", **metadata))

    async def read_peer_findings(self, agent: str, k: int, after: int | None = None) -> FindingPage:
        page = cast(
            schemas.FindingPage, await self._call_tool("read_peer_findings", agent=agent, k=k, after=after)
        )
        return FindingPage(list(map(convert_finding, page["findings"])), page["cursor"], page["more"])

    async def list_findings(self) -> tuple[list[Finding], int]:
        """Return every finding on the board, oldest first, and the cursor after them."""
        findings: list[Finding] = []
        cursor, has_more = 0, True
        while has_more:
            page, cursor, has_more = await self.read_peer_findings(OBSERVER_NAME, limits.MAX_K, cursor)
            findings += page
        return findings, cursor

    async def search_findings(self, query: str) -> tuple[list[Finding], int]:
        """Return the best matches and the number of all matches."""
        result = await self._call_tool("search_findings", query=query)
        return list(map(convert_finding, result["findings"])), result["total_matches"]

    async def claim_subtask(self, agent: str, subtask: str) -> bool:
        return bool((await self._call_tool("claim_subtask", agent=agent, subtask=subtask))["granted"])

    async def release_subtask(self, agent: str, subtask: str, is_done: bool) -> None:
        await self._call_tool("release_subtask", agent=agent, subtask=subtask, done=is_done)

    async def append_finding(
        self, agent: str, request_id: str, finding: str, kind: str, ref: int | None
    ) -> int:
        """Return the finding's seq."""
        result = await self._call_tool(
            "append_finding", agent=agent, request_id=request_id, finding=finding, kind=kind, ref=ref
        )
        return int(result["seq"])

    async def submit_step(self, agent: str, request_id: str, **step_fields: str | None) -> None:
        await self._call_tool("submit_step", agent=agent, request_id=request_id, **step_fields)

    async def summarize(self, **verdict_fields: str | int | None) -> schemas.Outcome:
        return cast(schemas.Outcome, await self._call_tool("summarize", **verdict_fields))

    async def _call_tool(self, tool_name: str, /, **arguments: Any) -> dict[str, Any]:
        """Call a tool, omitting None arguments. Retries are safe because writes carry a request id."""
        # The server reads the text "null" as an omitted argument, and strips a short answer's whitespace.
        arguments = {
            name: "null " if value == "null" else value
            for name, value in arguments.items()
            if value is not None
        }
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(MCPError),
            stop=stop_after_attempt(_MAX_ATTEMPTS),
            wait=wait_exponential(multiplier=_INITIAL_BACKOFF_SECONDS),
            sleep=anyio.sleep,
            before_sleep=lambda state: logger.info(
                "Retrying %s after attempt %d of %d", tool_name, state.attempt_number, _MAX_ATTEMPTS
            ),
            reraise=True,
        )
        try:
            result: CallToolResult = await retrying(
                self._client.call_tool, tool_name, {"board": self._board_name, **arguments}
            )
        except MCPError as error:
            raise MuffinError(
                f"The board server did not respond to {tool_name} after {_MAX_ATTEMPTS} attempts: {error}"
            ) from None
        if result.is_error:
            raise BoardRefusedError(" ".join(part.text for part in result.content if part.type == "text"))
        return cast(dict[str, Any], result.structured_content)


def convert_finding(finding: schemas.Finding) -> Finding:
    """Convert a finding from the board's schema to the form used in events and prompts."""
    return Finding(
        seq=finding["seq"],
        agent=finding["agent"],
        finding=finding["finding"],
        kind=finding["kind"],
        ref=finding["ref"],
        challenged=bool(finding["challenged_by"]),
        corrected=finding["standing"] != "current",
        step=finding["step"],
        stale=bool(finding["stale"]),
    )
