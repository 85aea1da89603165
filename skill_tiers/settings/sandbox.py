"""Settings of the sandboxes."""

from typing import Annotated

from skill_tiers.settings.option import SettingsSection, option


class SandboxSettings(SettingsSection, frozen=True):
    kind: Annotated[
        str | None,
        option(
            "docker, bubblewrap, or local (no isolation). By default, whichever of the first two "
            "is available.",
            flag="--sandbox",
            metavar="NAME",
        ),
    ] = None
    image: Annotated[
        str | None,
        option(
            "The base image of the Docker sandbox. By default, Debian with Node.js, Python and "
            "git.",
            flag="--sandbox-image",
            metavar="IMAGE",
            pattern="^[A-Za-z0-9][A-Za-z0-9_.:/@-]*$",
        ),
    ] = None
    packages: Annotated[
        tuple[str, ...], option("Debian packages to install in the Docker image.")
    ] = ()
    python_packages: Annotated[
        tuple[str, ...], option("pip requirements to install in the Docker image.")
    ] = ()
    disk_mb: Annotated[
        int, option("The size limit of each of the workspace, HOME and /tmp, in megabytes.", ge=1)
    ] = 1024
    memory_mb: Annotated[
        int,
        option("The memory limit of one Docker sandbox, including its files, in megabytes.", ge=64),
    ] = 4096
    processes: Annotated[
        int, option("The maximum number of processes and threads in one Docker sandbox.", ge=32)
    ] = 1024
