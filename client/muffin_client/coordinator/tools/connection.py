"""Connects to another MCP server and lists its tools."""

from contextlib import AsyncExitStack
from typing import Any, TextIO

from mcp import Client, StdioServerParameters, stdio_client
from mcp.types import Tool

from muffin_client.coordinator.tools.config import ToolServerConfig
from muffin_client.errors import MuffinError

_MAX_TOOL_LIST_PAGES = 1_000


async def connect_to_server(config: ToolServerConfig, error_log: TextIO, stack: AsyncExitStack) -> Client:
    """Return a client that `stack` closes. A subprocess writes its standard error to `error_log`."""
    transport = await _create_transport(config, error_log, stack)
    return await stack.enter_async_context(Client(transport))


async def list_all_tools(client: Client) -> list[Tool]:
    tools: list[Tool] = []
    cursor = None
    for _ in range(_MAX_TOOL_LIST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise MuffinError(f"its list of tools has more than {_MAX_TOOL_LIST_PAGES:,} pages")


async def _create_transport(config: ToolServerConfig, error_log: TextIO, stack: AsyncExitStack) -> Any:
    if config.command:
        parameters = StdioServerParameters(
            command=config.command, args=config.args, env=config.env, cwd=config.cwd
        )
        return stdio_client(parameters, errlog=error_log)
    assert config.url
    if config.type == "sse":
        from mcp.client.sse import sse_client

        return sse_client(config.url, headers=config.headers)
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    http_client = await stack.enter_async_context(httpx2.AsyncClient(headers=config.headers, timeout=None))
    return streamable_http_client(config.url, http_client=http_client, keep_open_on_network_error=True)
