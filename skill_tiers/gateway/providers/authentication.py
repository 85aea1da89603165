"""Adds an endpoint's credential to a request: a key, a login or a cloud identity."""

import asyncio
import threading
from collections.abc import Mapping

lazy import httpx2

from skill_tiers.core.errors import Unmeasured, UsageError
from skill_tiers.core.formatting import format_list, truncate_line
from skill_tiers.gateway.providers.clouds import CloudPlatform
from skill_tiers.gateway.providers.codex_login import read_codex_login
from skill_tiers.gateway.providers.endpoints import Caller, Endpoint
from skill_tiers.gateway.providers.keys import KeyRedactor, build_key_header
from skill_tiers.gateway.providers.known import OAUTH_CLI, OAUTH_VARIABLE
from skill_tiers.gateway.providers.variables import read_variable


class Authenticator:
    def __init__(
        self, endpoint: Endpoint, platform: CloudPlatform | None, redactor: KeyRedactor
    ) -> None:
        self._endpoint = endpoint
        self._platform = platform
        self._redactor = redactor
        self._lock = threading.Lock()

    async def authenticate(self, request: httpx2.Request) -> None:
        """Add the credential to `request`, and its secrets to the redactor."""
        if self._endpoint.definition.uses_login_file:
            # Read for each request, so that a token that Codex has refreshed is used.
            login = read_codex_login(self._endpoint.login_file)
            self._redactor.add_secrets(login.secrets)
            request.headers.update(login.build_headers())
        elif self._platform and not self._endpoint.key_variable:
            await asyncio.to_thread(self._add_cloud_identity, self._platform, request)
        else:
            request.headers.update(build_key_header(self._endpoint))

    def _add_cloud_identity(self, platform: CloudPlatform, request: httpx2.Request) -> None:
        try:
            with self._lock:  # Concurrent calls share one token refresh.
                self._redactor.add_secrets(platform.authenticate(request))
        except Exception as error:  # Each source in a library's chain raises its own types.
            cause = truncate_line(self._redactor(str(error) or type(error).__name__), 400)
            raise Unmeasured(
                f"{platform.identity_title} could not be loaded: {cause}",
                "Sign in with the platform's CLI or set its variables, then rerun with --resume.",
            ) from None


def validate_credentials(endpoints: Mapping[Caller, Endpoint]) -> None:
    """Raise `UsageError` unless this machine has a credential for each of `endpoints`."""
    for endpoint in endpoints.values():
        validate_credential_source(endpoint)
    missing = {caller: each for caller, each in endpoints.items() if each.key_missing}
    if not missing:
        return
    help = "--dry-run and --rehearse need none, and --api-key-env names another variable."
    denied = [
        caller
        for caller, each in missing.items()
        if each.provider == "anthropic" and caller.cli != OAUTH_CLI
    ]
    if denied and read_variable(OAUTH_VARIABLE):
        help = f"{OAUTH_VARIABLE} is for Claude Code only, not the {denied[0].describe()}."
        help += f" --judge {OAUTH_CLI} judges through it." * (denied[0].role == "judge")
    names = dict.fromkeys(each.key_variable for each in missing.values())
    raise UsageError(f"there is no key: set {format_list(names)}", help)


def validate_credential_source(endpoint: Endpoint) -> None:
    """Raise `UsageError` if the login file or the library that `endpoint` needs is unusable."""
    definition = endpoint.definition
    if definition.uses_login_file:
        read_codex_login(endpoint.login_file)
    elif definition.platform and (definition.platform.decodes_streams or not endpoint.key_variable):
        definition.platform.require_library()
