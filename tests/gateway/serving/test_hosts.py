"""Decisions use a stub resolver, and connections go only to a server that the test starts."""

import asyncio
import socket

import pytest

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.serving.hosts import HostAllowlist, HostNotAllowedError
from tests.gateway.traffic import MODELS, serve_raw_http

pytestmark = pytest.mark.promise(number=10)
PUBLIC_ADDRESS = "93.184.216.34"


def resolve_allowed_host(entries, host, port=443, resolved=(PUBLIC_ADDRESS,)):
    async def resolver(name):
        assert resolved, "a name that is not allowed must not be looked up"
        return list(resolved)

    return asyncio.run(HostAllowlist(entries, resolver).resolve_allowed(host, port))


@pytest.mark.parametrize(
    ("entry", "host", "port"),
    [
        ("Example.com", "EXAMPLE.COM.", 80),
        ("*.example.com", "a.b.example.com", 443),
        ("example.com:8443", "example.com", 8443),
        ("bücher.example", "xn--bcher-kva.example", 443),
    ],
)
def test_allowed_name_returns_checked_addresses(entry, host, port):
    assert resolve_allowed_host([entry], host, port) == [PUBLIC_ADDRESS]


@pytest.mark.parametrize(
    ("host", "port"),
    [("example.com", 22), ("a.example.com", 443), ("notexample.org", 443), (PUBLIC_ADDRESS, 443)],
)
def test_unlisted_host_is_refused_without_lookup(host, port):
    with pytest.raises(HostNotAllowedError, match="not among"):
        resolve_allowed_host(["example.com", "*.example.org"], host, port, resolved=())


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "192.168.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"),
        *("224.0.0.1", "::1", "fe80::1%eth0", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"),
    ],
)
def test_allowed_name_with_private_address_is_refused(address):
    with pytest.raises(HostNotAllowedError, match="private or link-local"):
        resolve_allowed_host(["example.com"], "example.com", resolved=[PUBLIC_ADDRESS, address])


def test_literal_private_address_is_allowed_but_link_local_is_not():
    assert resolve_allowed_host(["10.0.0.5:8080"], "10.0.0.5", 8080, resolved=()) == ["10.0.0.5"]
    with pytest.raises(HostNotAllowedError):
        resolve_allowed_host(["*"], "10.0.0.5", resolved=["10.0.0.5"])
    with pytest.raises(HostNotAllowedError):
        resolve_allowed_host(["169.254.1.1"], "169.254.1.1", resolved=())


@pytest.mark.parametrize("entry", ["https://example.com", "example.com/api", "", "a..b"])
def test_invalid_host_entry_is_usage_error(entry):
    with pytest.raises(UsageError, match="is not a host"):
        HostAllowlist([entry])


def send_raw_request(session, request_text):
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(30)
        client.connect(str(session.socket))
        client.sendall(request_text.encode())
        return client.makefile(encoding="utf-8").read()


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize(
    "request_text",
    [
        "GET http://{0}/a?b HTTP/1.1\r\nhost: other\r\nconnection: close\r\n\r\n",
        "CONNECT {0} HTTP/1.1\r\nhost: {0}\r\nconnection: close\r\n\r\n"
        "GET /a?b HTTP/1.1\r\nhost: {0}\r\n\r\n",
    ],
)
def test_proxy_reaches_only_allowed_hosts(gateway, scripted, request_text, allowed):
    endpoint = scripted(str).endpoint(MODELS["chat"])
    with serve_raw_http(
        lambda handler: [f"HTTP/1.1 200 OK\r\n\r\n{handler.headers['host']}{handler.path}"]
    ) as port:
        host = f"127.0.0.1:{port}"
        with gateway.session(endpoint, hosts=[host] * allowed) as session:
            received = send_raw_request(session, request_text.format(host))
    assert received.endswith(f"{host}/a?b") == allowed
    assert received.startswith("HTTP/1.1 200" if allowed else "HTTP/1.1 403")
    assert session.build_transcript().refused_hosts == (() if allowed else (host,))
    assert session.error_message is None


def test_non_http_request_is_rejected(gateway, scripted):
    with gateway.session(scripted(str).endpoint(MODELS["chat"])) as session:
        assert send_raw_request(session, "\x16\x03 hello\r\n\r\n").startswith("HTTP/1.1 400")
