"""Decides which hosts a trial may reach, and at which addresses."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from skill_tiers.core.errors import UsageError

type Resolver = Callable[[str], Awaitable[list[str]]]
_WEB_PORTS = (80, 443)
_ENTRY_PATTERN = re.compile(
    r"""
    (?P<host>
        \*                                       # Any host.
      | (?:\*\.)?[a-z\d_-]+(?:\.[a-z\d_-]+)*     # A name, its subdomains, or an IPv4 address.
      | \[[\da-f:.]+\]                           # An IPv6 address.
    )
    \.?(?::(?P<port>\d{1,5}))?
    """,
    re.VERBOSE,
)
_NAT64 = ip_network("64:ff9b::/96")


class HostNotAllowedError(Exception):
    """A host may not be reached. The message gives the reason."""


async def resolve_host(host: str) -> list[str]:
    resolved = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in resolved]


class HostAllowlist:
    """Entries are `example.com` or `*.example.com`, for ports 80 and 443 unless one is added."""

    def __init__(self, entries: Sequence[str], resolver: Resolver = resolve_host) -> None:
        self._allowed = [_parse_entry(entry) for entry in entries]
        self._resolve = resolver

    async def resolve_allowed(self, host: str, port: int) -> list[str]:
        """Return the checked addresses of `host`, or raise `HostNotAllowedError`.

        The caller must not resolve the name again, since DNS could then give another address.
        """
        host = host.lower().removesuffix(".")
        patterns = [pattern for pattern, ports in self._allowed if port in ports]
        if not any(_matches_pattern(pattern, host) for pattern in patterns):
            raise HostNotAllowedError("it is not among the case's `hosts`")
        if host in patterns and (literal_address := _parse_address(host)):
            if literal_address.is_link_local or literal_address.is_unspecified:
                raise HostNotAllowedError("a link-local address is never allowed")
            return [host]
        resolved = await self._resolve(host)
        if not all((address := _parse_address(text)) and _is_public(address) for text in resolved):
            raise HostNotAllowedError("it resolves to a private or link-local address")
        return resolved


def format_host_entry(host: str, port: int) -> str:
    """Return the `hosts` entry that would allow `host` on `port`."""
    host = f"[{host}]" if ":" in host else host
    return host if port in _WEB_PORTS else f"{host}:{port}"


def _parse_entry(entry: str) -> tuple[str, tuple[int, ...]]:
    try:
        match = _ENTRY_PATTERN.fullmatch(entry.strip().encode("idna").decode().lower())
    except UnicodeError:
        match = None
    if not match:
        raise UsageError(
            f"{entry!r} in `hosts` is not a host",
            "Write a name alone, such as api.example.com, *.example.com or example.com:8443.",
        )
    return match["host"].strip("[]"), (int(match["port"]),) if match["port"] else _WEB_PORTS


def _matches_pattern(pattern: str, host: str) -> bool:
    return host.endswith(pattern[1:]) if pattern.startswith("*") else host == pattern


def _parse_address(text: str) -> IPv4Address | IPv6Address | None:
    """Parse an IP address, unwrapping IPv4 embedded in IPv6, or return None for a name."""
    try:
        address = ip_address(text)
    except ValueError:
        return None
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or site_local)
