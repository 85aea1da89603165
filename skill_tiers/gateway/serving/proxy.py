"""An HTTP proxy, with CONNECT, to the hosts that a case allows."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from urllib.parse import SplitResult, urlsplit

from skill_tiers.gateway.http_messages import HttpRequest, make_error_response
from skill_tiers.gateway.serving.connection import HttpConnection
from skill_tiers.gateway.serving.hosts import HostAllowlist, HostNotAllowedError, format_host_entry

_CONNECT_TIMEOUT_SECONDS = 15
_DROPPED_HEADER_PREFIXES = (
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "expect",
    "proxy-",
)


async def handle_proxy_request(
    connection: HttpConnection,
    http_request: HttpRequest,
    hosts: HostAllowlist,
    on_refusal: Callable[[str], None],
) -> None:
    """Relay `http_request` if `hosts` allows its target; else call `on_refusal` and send 403."""
    is_tunnel = http_request.method == "CONNECT"
    try:
        url = urlsplit(f"//{http_request.target}" if is_tunnel else http_request.target)
        host, port = url.hostname, url.port or 80
    except ValueError:
        host = None
    if not host or url.scheme not in ("", "http"):
        return await connection.send_response(
            make_error_response("the proxy needs an http:// URL or CONNECT")
        )
    try:
        reader, writer = await _open_connection(await hosts.resolve_allowed(host, port), port)
    except HostNotAllowedError as reason:
        on_refusal(format_host_entry(host, port))
        return await connection.send_response(
            make_error_response(f"{format_host_entry(host, port)} is refused: {reason}", 403)
        )
    except (OSError, UnicodeError) as error:
        return await connection.send_response(
            make_error_response(f"{host} cannot be reached: {error}", 502)
        )
    with closing(writer):
        if is_tunnel:
            await connection.open_tunnel(reader, writer)
        else:
            writer.write(_serialize_request(http_request, url))
            await connection.relay_bytes(reader)
    raise ConnectionResetError  # Raw bytes were relayed, so the HTTP state is invalid.


async def _open_connection(
    addresses: list[str], port: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    for address in addresses:
        with suppress(OSError):
            return await asyncio.wait_for(
                asyncio.open_connection(address, port), _CONNECT_TIMEOUT_SECONDS
            )
    raise OSError(f"no address accepts connections on port {port}")


def _serialize_request(http_request: HttpRequest, url: SplitResult) -> bytes:
    """Serialize `http_request` for the origin server, without proxy headers."""
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    headers = {
        "host": url.netloc.rpartition("@")[2],
        **{
            name: value
            for name, value in http_request.headers.items()
            if not name.startswith(_DROPPED_HEADER_PREFIXES)
        },
        "content-length": str(len(http_request.content)),
        "connection": "close",
    }
    lines = [f"{http_request.method} {target} HTTP/1.1", *map(": ".join, headers.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1") + http_request.content
