"""Builds and caches the image that contains an agent."""

import hashlib
import io
import logging
import tarfile
import tempfile
from collections import deque
from typing import IO

import docker
import msgspec
from docker.errors import APIError, DockerException, NotFound

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import truncate_line
from skill_tiers.core.sandbox import Package
from skill_tiers.core.text import print_progress, strip_ansi_colors
from skill_tiers.sandboxes.docker.base_image import DEFAULT_BASE_IMAGE, PROBE_SCRIPT, BaseImage
from skill_tiers.sandboxes.docker.build_spec import (
    FALLBACK_LIBRARY_DIRECTORY,
    ImageBuildSpec,
    plan_image_build,
)
from skill_tiers.sandboxes.docker.containers import run_container
from skill_tiers.sandboxes.docker.engine import translate_docker_errors
from skill_tiers.sandboxes.identity import REVISION
from skill_tiers.sandboxes.node import NPM_SYMLINKS, NodeInstallation
from skill_tiers.sandboxes.packages import lock_downloaded_package
from skill_tiers.settings.sandbox import SandboxSettings

_log = logging.getLogger(__name__)


def ensure_image(
    api: docker.APIClient, sandbox_settings: SandboxSettings, package: Package | None
) -> str:
    """Return the tag of the image for `sandbox_settings` and `package`, building it if absent."""
    name = sandbox_settings.image or DEFAULT_BASE_IMAGE
    base_id = _get_or_pull_image(api, name)
    inputs = (
        REVISION,
        base_id,
        sandbox_settings.packages,
        sandbox_settings.python_packages,
        package,
    )
    tag = f"skill-tiers:{hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()[:16]}"
    with translate_docker_errors(f"build the image {tag}"):
        if not _get_image_id(api, tag):
            print_progress(
                f"Building {tag} from {name}{f' for {package}' if package else ''}, once"
            )
            with run_container(api, base_id, ["/bin/sh", "-c", PROBE_SCRIPT]) as probe:
                base = BaseImage.parse_probe_output(name, probe.read(4096).decode(errors="replace"))
            spec = plan_image_build(base, sandbox_settings, package)
            if isinstance(spec.node, str):
                _get_or_pull_image(api, spec.node)
            with tempfile.TemporaryFile() as context:
                _write_build_context(context, spec)
                _build_image(api, context, tag)
    return tag


def _get_or_pull_image(api: docker.APIClient, name: str) -> str:
    """Return the id of the image `name`, pulling it if absent."""
    help = "Set sandbox.image to one that the engine has, with Python and Node.js."
    with translate_docker_errors(f"get the image {name}", help):
        return _get_image_id(api, name) or _pull_image(api, name)


def _get_image_id(api: docker.APIClient, name: str) -> str:
    """Return the id of the image `name`, or an empty string if the engine lacks it."""
    try:
        return str(api.inspect_image(name)["Id"])  # type: ignore[no-untyped-call]
    except NotFound:
        return ""


def _pull_image(api: docker.APIClient, name: str) -> str:
    print_progress(f"Pulling {name}, once")
    try:
        events = api.pull(name, stream=True, decode=True)
    except APIError:
        raise
    except DockerException as error:  # A credential helper failed, which a public image survives.
        print_progress(f"  without credentials: {truncate_line(str(error))}")
        events = api.pull(name, stream=True, decode=True, auth_config={})
    for event in events:
        if failure := event.get("errorDetail"):
            raise OSError(failure["message"])
        if event.get("status") == "Pull complete":
            print_progress(f"  layer {event['id']}")
    return _get_image_id(api, name)


def _write_build_context(context: IO[bytes], spec: ImageBuildSpec) -> None:
    with tarfile.open(fileobj=context, mode="w") as archive:
        dockerfile = tarfile.TarInfo("Dockerfile")
        dockerfile.size = len(text := spec.dockerfile.encode())
        archive.addfile(dockerfile, io.BytesIO(text))
        if isinstance(spec.node, NodeInstallation):
            for name, path in spec.node.get_files().items():
                archive.add(path.resolve(), f"node/{name}", filter=_make_world_readable)
            for name, path in spec.node.find_system_libraries().items():
                archive.add(
                    path, f"node/{FALLBACK_LIBRARY_DIRECTORY}/{name}", filter=_make_world_readable
                )
            for name, target in NPM_SYMLINKS.items():
                link = tarfile.TarInfo(f"node/bin/{name}")
                link.type, link.linkname = tarfile.SYMTYPE, target
                archive.addfile(link)
        if spec.download:
            with lock_downloaded_package(*spec.download) as directory:
                archive.add(directory, "agent", filter=_make_world_readable)
    context.seek(0)


def _make_world_readable(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    entry.uid = entry.gid = 0
    return entry


def _build_image(api: docker.APIClient, context: IO[bytes], tag: str) -> None:
    output: deque[str] = deque(maxlen=4)
    events = api.build(
        fileobj=context, custom_context=True, tag=tag, rm=True, forcerm=True, decode=True
    )
    for event in events:
        if failure := event.get("errorDetail"):
            detail = truncate_line("; ".join(output) or failure["message"], 600)
            raise Unmeasured(
                f"the sandbox's image could not be built: {detail}",
                "--verbose shows the whole build. An engine with no network cannot add packages: "
                "set sandbox.image to an image that already holds python3, Node.js and all else.",
            )
        for line in filter(str.strip, strip_ansi_colors(event.get("stream", "")).splitlines()):
            if line.startswith(("Step ", "STEP ")):
                output.clear()
                print_progress(f"  {truncate_line(line, 90)}")
            elif not line.startswith((" --->", "--> ", "Removing intermediate")):
                _log.debug("%s", line)
                output.append(line)
