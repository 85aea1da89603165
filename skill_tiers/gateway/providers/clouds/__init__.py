"""Cloud platforms, which serve the vendors' APIs at their own URLs and with their own identity."""

from collections.abc import AsyncIterator
from importlib.util import find_spec
from typing import NamedTuple

lazy import httpx2

from skill_tiers.core.errors import UsageError
lazy from skill_tiers.gateway.calls import ModelCall
lazy from skill_tiers.gateway.providers.endpoints import Endpoint


class CloudLocation(NamedTuple):
    base_url: str
    region: str = ""
    project: str = ""


class CloudPlatform:
    """An instance serves one endpoint, and caches the credentials of the platform's library."""

    identity_title: str
    """Names the library's default credential chain in the plan and in errors."""
    extra: str
    library: str
    counts_tokens = True
    decodes_streams = False
    """Whether `library` is needed to read replies, and so even with an API key."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    @classmethod
    def resolve_location(cls, provider: str, url: str) -> CloudLocation:
        """Return the location that the environment names. `url` is the user's, or empty."""
        raise NotImplementedError

    @classmethod
    def is_library_installed(cls) -> bool:
        try:
            return find_spec(cls.library) is not None
        except ModuleNotFoundError:  # Its parent package is absent.
            return False

    @classmethod
    def require_library(cls) -> None:
        if not cls.is_library_installed():
            raise UsageError(
                f"{cls.__name__} needs the module {cls.library}, which is not installed",
                f"Install skill-tiers[{cls.extra}].",
            )

    def convert_request(self, call: ModelCall, request: httpx2.Request) -> httpx2.Request:
        """Return the platform's form of `request`, which is in the vendor's own form."""
        return request

    def authenticate(self, request: httpx2.Request) -> list[str]:
        """Add the identity's headers to `request`, and return the secrets. It may block."""
        raise NotImplementedError

    def decode_stream(self, response: httpx2.Response) -> AsyncIterator[bytes] | None:
        """Return `response` as server-sent events if it is a stream in another encoding."""
        return None
