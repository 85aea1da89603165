"""Generates the Dockerfile that adds an agent and its dependencies to a base image."""

import json
import shutil

from msgspec import Struct

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import Package
from skill_tiers.sandboxes.docker.base_image import BaseImage
from skill_tiers.sandboxes.node import (
    NPM_DIRECTORY,
    NodeInstallation,
    find_node,
    format_node_requirement,
    is_version_at_least,
)
from skill_tiers.sandboxes.packages import NPM_OPTIONS, NpmPlatform, build_install_scripts_command
from skill_tiers.sandboxes.paths import (
    AGENT_PATH,
    GROUP_ENTRY,
    NODE_DIRECTORY,
    PACKAGE_DIRECTORY,
    PASSWD_ENTRY,
    USER_ID,
)
from skill_tiers.settings.sandbox import SandboxSettings

_NODE_VERSION = "26"
NODE_IMAGE = f"node:{_NODE_VERSION}-bookworm-slim"
"""Built on an older Debian than the default base, so that its Node.js runs on more bases."""
_DEFAULT_PACKAGES = "ca-certificates curl git procps ripgrep"

_APT_SCRIPT = (
    "export DEBIAN_FRONTEND=noninteractive; apt-get update"
    ' && apt-get install --yes --no-install-recommends -- "$@" && rm -rf /var/lib/apt/lists/*'
)
_PIP_SCRIPT = 'PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir -- "$@"'
_CREATE_USER_SCRIPT = (
    f"sed -i '/^agent:/d; /^[^:]*:[^:]*:{USER_ID}:/d' /etc/passwd /etc/group"
    f" && echo {PASSWD_ENTRY} >>/etc/passwd && echo {GROUP_ENTRY} >>/etc/group"
)
FALLBACK_LIBRARY_DIRECTORY = "spare"
"""The subdirectory of Node.js that holds copies of the system libraries that it links."""
_COPY_LIBRARIES_SCRIPT = (
    'cd "$1" && mkdir "$2" && ldd bin/node | sed -n "s/.* => \\(.*\\) (.*/\\1/p" | xargs cp -t "$2"'
)
# A library that the base already has takes precedence, so that its own programs keep working.
_REGISTER_LIBRARIES_SCRIPT = (
    'cd "$1" && /sbin/ldconfig && known=$(/sbin/ldconfig -p)'
    ' && for name in *; do case $known in *"$name ("*) rm "$name"; esac; done'
    ' && echo "$1" >/etc/ld.so.conf.d/node.conf && /sbin/ldconfig'
)


class ImageBuildSpec(Struct, frozen=True):
    dockerfile: str
    node: NodeInstallation | str | None = None
    """The host installation to copy into the build context as `node`, or an image to copy from."""
    download: tuple[Package, NpmPlatform] | None = None
    """The package that the host's npm downloads into the build context as `agent`."""


def plan_image_build(
    base: BaseImage, sandbox_settings: SandboxSettings, package: Package | None
) -> ImageBuildSpec:
    """Return the Dockerfile and the build context that add `package` to `base`."""
    steps = [f"FROM {base.name}", "USER 0", _format_run_instruction(_CREATE_USER_SCRIPT)]
    if debian_packages := _list_debian_packages(base, sandbox_settings):
        steps.append(_format_run_instruction(_APT_SCRIPT, *debian_packages))
    if sandbox_settings.python_packages:
        steps.append(_format_run_instruction(_PIP_SCRIPT, *sandbox_settings.python_packages))
    steps.append(f"ENV PATH={AGENT_PATH}:$PATH")

    node = (
        _select_node_source(base, package) if sandbox_settings.image else NODE_IMAGE
    )  # Skills' scripts use it too.
    if isinstance(node, NodeInstallation):
        steps.append(f"COPY node {NODE_DIRECTORY}")
    elif node:
        stage = [
            f"FROM {node} AS node",
            _format_run_instruction(
                _COPY_LIBRARIES_SCRIPT, "/usr/local", FALLBACK_LIBRARY_DIRECTORY
            ),
        ]
        steps = [*stage, *steps, f"COPY --from=node /usr/local {NODE_DIRECTORY}"]
    if node:
        steps.append(
            _format_run_instruction(
                _REGISTER_LIBRARIES_SCRIPT, f"{NODE_DIRECTORY}/{FALLBACK_LIBRARY_DIRECTORY}"
            )
        )
    if not package:
        return ImageBuildSpec("\n".join(steps), node)

    # The host's npm knows the user's registry, and works where the engine has no network.
    if download := (package, base.platform) if shutil.which("npm") else None:
        steps.append(f"COPY agent {PACKAGE_DIRECTORY}")
        npm = build_install_scripts_command(package)
    else:
        npm = ["npm", "install", *NPM_OPTIONS, "--prefix=.", "--", str(package)]
    steps += [f"WORKDIR {PACKAGE_DIRECTORY}", f"RUN {json.dumps(npm)}"]
    return ImageBuildSpec("\n".join(steps), node, download)


def _list_debian_packages(base: BaseImage, sandbox_settings: SandboxSettings) -> list[str]:
    """Return the packages to install. A custom base gets only requested and required ones."""
    packages = [] if sandbox_settings.image else _DEFAULT_PACKAGES.split()
    if "bash" in base.missing:
        packages.append("bash")
    if "python" in base.missing:
        packages.append("python3")
    if sandbox_settings.python_packages and "pip" in base.missing:
        packages.append("python3-pip")
    return list(dict.fromkeys([*packages, *sandbox_settings.packages]))


def _select_node_source(base: BaseImage, package: Package | None) -> NodeInstallation | str | None:
    """Return the Node.js to add for `package`, or None if the base needs none.

    The host's is preferred, because it also works on an engine with no network.
    """
    if not package or (base.node_version and is_version_at_least(base.node_version, package.node)):
        return None
    node = find_node() if base.platform == NpmPlatform.detect_host() else None
    # Debian's own Node.js has no npm beside it, and is spread over too many directories to copy.
    if (
        node
        and is_version_at_least(node.version, package.node)
        and NPM_DIRECTORY in node.get_files()
    ):
        return node
    if base.platform.libc == "glibc" and is_version_at_least(
        _NODE_VERSION, package.node.partition(".")[0]
    ):
        return NODE_IMAGE
    raise Unmeasured(
        f"{package} needs {format_node_requirement(package)}; the image {base.name} has "
        f"{base.node_version or 'none'}, and no compatible Node.js can be added",
        "Set sandbox.image to an image that holds it.",
    )


def _format_run_instruction(script: str, *arguments: str) -> str:
    """Return a RUN instruction. `arguments` are passed to `script`, never interpolated into it."""
    return f"RUN {json.dumps(['/bin/sh', '-c', script, 'sh', *arguments])}"
