"""Creates the HTTP clients that call providers."""

import httpx2

from skill_tiers.core.errors import UsageError

_NO_CONNECTION_LIMIT = httpx2.Limits(max_connections=None)


def create_http_client(*, local: bool) -> httpx2.AsyncClient:
    """Return a client that uses the environment's CA and, unless `local`, its proxy."""
    try:
        direct_transport = httpx2.AsyncHTTPTransport(limits=_NO_CONNECTION_LIMIT) if local else None
        return httpx2.AsyncClient(transport=direct_transport, limits=_NO_CONNECTION_LIMIT)
    except OSError as error:
        raise UsageError(
            f"the trusted certificates cannot be read: {error.strerror}",
            "Check SSL_CERT_FILE and SSL_CERT_DIR.",
        ) from error
    except (ImportError, ValueError, httpx2.InvalidURL) as error:  # Its text may hold a password.
        raise UsageError(
            "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used",
            "Write it as http://HOST:PORT. For a SOCKS proxy, install socksio.",
        ) from error
