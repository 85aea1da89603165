"""Creates restricted containers, and removes abandoned ones."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from typing import Any

import docker
from docker.errors import APIError, NotFound
from docker.types import LogConfig

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.temp_directories import get_owner_id, is_owner_alive
from skill_tiers.sandboxes.docker.attach_stream import AttachStream
from skill_tiers.sandboxes.docker.engine import (
    TIMEOUT_SECONDS,
    connect_to_engine,
    translate_docker_errors,
)
from skill_tiers.sandboxes.paths import HOST_NAME, USER_ID

_log = logging.getLogger(__name__)

OWNER_LABEL = "skill-tiers.owner"

_START_TIMEOUT_SECONDS = 600
"""After this, another machine's container that is not running counts as abandoned."""


@contextmanager
def run_container(
    api: docker.APIClient,
    image: str,
    command: list[str],
    *,
    env: Mapping[str, str] | None = None,
    archives: Mapping[str, bytes] | None = None,
    **host_options: Any,
) -> Iterator[AttachStream]:
    """Start `command` in `image`, yield its attach stream, and remove the container on exit.

    Each of `archives` is unpacked into a volume at its path. If this process dies, even by SIGKILL,
    the container's stdin closes, it exits, and the engine removes it.
    """
    with translate_docker_errors("create a container"):
        container_id = api.create_container(
            image,
            entrypoint=command,
            user=f"{USER_ID}:{USER_ID}",
            hostname=HOST_NAME,
            environment=dict(env or {}),
            volumes=list(archives or {}),
            labels={OWNER_LABEL: get_owner_id()},
            stdin_open=True,
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,  # A proxy's address can hold a password.
            host_config=api.create_host_config(
                network_mode="none",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                read_only=True,
                init=False,
                auto_remove=True,
                log_config=LogConfig(type="none"),
                **host_options,
            ),
        )["Id"]
    try:
        with translate_docker_errors("start a container"):
            for path, archive in (archives or {}).items():
                if archive:  # Each upload makes the engine mount and unmount the container.
                    api.put_archive(container_id, path, archive)
            stream = AttachStream(api, container_id)
        with closing(stream):
            with translate_docker_errors("start a container"):
                api.start(container_id)
            yield stream
    finally:
        # Removal overlaps with storing the trial. Python joins this thread before it exits.
        threading.Thread(
            target=_try_remove_container, args=(api, container_id), daemon=False
        ).start()


def remove_abandoned_containers() -> list[str]:
    """Remove the containers whose owner has exited, and return their short ids."""
    try:
        api = connect_to_engine()
    except Unmeasured:
        return []
    with closing(api), translate_docker_errors("remove leftover containers"):
        labelled = api.containers(all=True, filters={"label": OWNER_LABEL})
        abandoned = [details["Id"] for details in labelled if _is_abandoned(details)]
        for container_id in abandoned:
            _remove_container(api, container_id)
    return [container_id[:12] for container_id in abandoned]


def _is_abandoned(details: dict[str, Any]) -> bool:
    alive = is_owner_alive(details["Labels"][OWNER_LABEL])
    if alive is None:
        age = time.time() - int(details["Created"])
        return age > _START_TIMEOUT_SECONDS and str(details["State"]) != "running"
    return not alive


def _try_remove_container(api: docker.APIClient, container_id: str) -> None:
    try:
        with translate_docker_errors("remove a container"):
            _remove_container(api, container_id)
    except Unmeasured as error:
        _log.debug("%s; %.12s is left for `clean`", error, container_id)


def _remove_container(api: docker.APIClient, container_id: str) -> None:
    """Remove a container, polling while a removal is in progress.

    The engine's own `wait` can miss a removal and hang.
    """
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with suppress(NotFound):
        while True:
            try:
                return api.remove_container(container_id, v=True, force=True)
            except APIError as error:
                if error.status_code != HTTPStatus.CONFLICT or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)
