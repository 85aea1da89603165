"""Connects to the Docker engine and translates its errors."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import docker
from docker.constants import DEFAULT_DOCKER_API_VERSION
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException
from urllib3.exceptions import HTTPError

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import truncate_line

DOCKER_ERRORS = (DockerException, StoreError, HTTPError, OSError)
TIMEOUT_SECONDS = 120


def connect_to_engine() -> docker.APIClient:
    """Return a client for the configured Linux engine, or raise `Unmeasured`."""
    try:
        with closing(_create_client(DEFAULT_DOCKER_API_VERSION, timeout=10)) as client:
            engine = client.version(api_version=False)
    except DOCKER_ERRORS as error:
        raise Unmeasured(
            f"no Docker engine answers ({format_root_cause(error)})",
            "Install and start Docker, or point DOCKER_HOST at an engine that you may use.",
        ) from None
    if engine["Os"] != "linux":
        raise Unmeasured(f"the Docker engine runs {engine['Os']}", "Switch it to Linux containers.")
    return _create_client(engine["ApiVersion"], timeout=TIMEOUT_SECONDS)


def _create_client(version: str, timeout: int) -> docker.APIClient:
    api = docker.from_env(version=version, timeout=timeout, max_pool_size=64).api
    api.trust_env = False  # Or REQUESTS_CA_BUNDLE would take the place of the engine's own CA.
    # Images are pulled before a build, so it needs no credentials. The client would run the
    # credential helper of every configured registry, and fail if one of them does.
    api._set_auth_headers = lambda headers: None  # type: ignore[attr-defined]
    return api


def is_podman(api: docker.APIClient) -> bool:
    components = api.version().get("Components") or []
    return any("Podman" in component["Name"] for component in components)


def format_root_cause(error: BaseException) -> str:
    """Return the message of the engine or the system, without the libraries' wrappers."""
    if isinstance(error, APIError):
        return truncate_line(str(error.explanation), 400)
    while isinstance(inner := error.__cause__ or error.__context__, DOCKER_ERRORS):
        error = inner
    return truncate_line(getattr(error, "strerror", None) or str(error), 400)


@contextmanager
def translate_docker_errors(action: str, help: str = "") -> Iterator[None]:
    """Convert a Docker error to `Unmeasured`, as "Docker could not `action`"."""
    try:
        yield
    except DOCKER_ERRORS as error:
        cause = format_root_cause(error)
        if isinstance(error.__context__, HTTPError):  # The connection failed, not the request.
            message = f"Docker could not {action}: its engine does not answer ({cause})"
            raise Unmeasured(message, "Restart the Docker engine.") from error
        raise Unmeasured(f"Docker could not {action}: {cause}", help) from error
