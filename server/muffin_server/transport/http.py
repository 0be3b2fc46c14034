"""The HTTP transport: MCP at /mcp and the server's custom routes, all behind `AuthMiddleware`."""

import asyncio
import ipaddress
import logging
import signal
import socket
from collections.abc import Iterable

import uvicorn
from mcp.server.transport_security import RequestBodyLimitMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from muffin_server import limits
from muffin_server.auth.middleware import AuthMiddleware, build_error_response
from muffin_server.auth.permissions import get_request_permissions
from muffin_server.errors import BoardError, ForbiddenError, StoreError, UnknownBoardError
from muffin_server.protocol.server import BoardServer
from muffin_server.transport import request_limits

logger = logging.getLogger(__name__)

_STATUS_CODE_BY_ERROR = {UnknownBoardError: 404, ForbiddenError: 403, StoreError: 503}


def build_app(server: BoardServer, owner_token: str | None, allowed_hosts: Iterable[str] = ()) -> ASGIApp:
    """Build the ASGI app. It accepts `allowed_hosts`, localhost and IP addresses in the Host header."""
    # Stateless mode lets any process behind a load balancer handle any request.
    app = server.streamable_http_app(
        stateless_http=True,
        max_request_body_size=limits.MAX_REQUEST_BYTES,
        # AuthMiddleware prevents DNS rebinding instead, for every route and bind address.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    app.add_exception_handler(BoardError, _handle_board_error)
    limited_app = RequestBodyLimitMiddleware(_ValueLimitMiddleware(app), limits.MAX_REQUEST_BYTES)
    return AuthMiddleware(limited_app, server.boards, owner_token, allowed_hosts, server.public_paths)


async def _handle_board_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, BoardError)
    message = get_request_permissions(request).format_error(error)
    return build_error_response(_STATUS_CODE_BY_ERROR.get(type(error), 400), message)


class _ValueLimitMiddleware:
    """Reject a request body that has too many JSON values.

    Must be wrapped by `RequestBodyLimitMiddleware`, which delivers the whole body as one ASGI message.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        buffered_messages = [await receive()]
        body = buffered_messages[0].get("body", b"")
        if request_limits.has_too_many_values(body):
            response = build_error_response(413, request_limits.format_value_count_error(len(body)))
            return await response(scope, receive, send)
        # Do not keep the body in memory for the duration of a long poll.
        del body

        async def receive_buffered() -> Message:
            return buffered_messages.pop() if buffered_messages else await receive()

        return await self._app(scope, receive_buffered, send)


def create_listener(host: str, port: int) -> socket.socket:
    """Return a listening TCP socket. Port 0 selects a free port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise BoardError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Select another address or --port."
        ) from error
    # Accepted sockets inherit TCP_NODELAY. Without it, a response sent in two writes is delayed by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def get_listener_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve_http(
    server: BoardServer, listener: socket.socket, owner_token: str | None, allowed_hosts: Iterable[str] = ()
) -> None:
    """Serve until SIGTERM or Ctrl-C."""

    class GracefulServer(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            logger.info("Shutting down: ending pending long polls")
            server.boards.release_waiters()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        build_app(server, owner_token, allowed_hosts),
        log_level="warning",
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=1,
        # Exceeds the keep-alive timeout of proxies and clients, so that the server never closes a
        # connection that they are about to reuse.
        timeout_keep_alive=75,
    )
    # uvicorn re-raises the signal after shutdown, and the default handler would skip the caller's cleanup.
    signal.signal(signal.SIGTERM, lambda *_: None)
    asyncio.run(GracefulServer(config).serve([listener]))
