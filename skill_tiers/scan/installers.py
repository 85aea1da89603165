"""Decide which downloads are well-known toolchain installers, or trusted by the project."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

from skill_tiers.core.findings import Severity
from skill_tiers.scan.detections import Detection, DetectionKind
from skill_tiers.scan.taint.hosts import is_loopback, parse_host
from skill_tiers.settings.scan import TrustedUrl

_GITHUB = "raw.githubusercontent.com"
WELL_KNOWN_INSTALLERS = {
    "Azure CLI": "aka.ms/InstallAzureCLIDeb aka.ms/install-azd.sh aka.ms/install-azd.ps1",
    "Bun": "bun.sh/install bun.sh/install.ps1 bun.com/install bun.com/install.ps1",
    "Chocolatey": "community.chocolatey.org/install.ps1 chocolatey.org/install.ps1",
    "Claude Code": "claude.ai/install.sh claude.ai/install.ps1 claude.ai/install.cmd",
    "Composer": "getcomposer.org/installer",
    "Deno": "deno.land/install.sh deno.land/install.ps1 deno.land/x/install/install.sh",
    "Docker": "get.docker.com",
    "fnm": "fnm.vercel.app/install",
    "Foundry": "foundry.paradigm.xyz",
    "GHCup": "get-ghcup.haskell.org",
    "golangci-lint": "golangci-lint.run/install.sh"
    f" {_GITHUB}/golangci/golangci-lint/HEAD/install.sh"
    f" {_GITHUB}/golangci/golangci-lint/master/install.sh",
    "Google Cloud CLI": "sdk.cloud.google.com",
    "Helm": f"{_GITHUB}/helm/helm/main/scripts/get-helm-[34]",
    "Homebrew": f"{_GITHUB}/Homebrew/install/HEAD/install.sh"
    f" {_GITHUB}/Homebrew/install/main/install.sh {_GITHUB}/Homebrew/install/master/install.sh",
    "Hugging Face CLI": "hf.co/cli/install.sh hf.co/cli/install.ps1",
    "juliaup": "install.julialang.org",
    "K3s": "get.k3s.io",
    "micromamba": "micro.mamba.pm/install.sh micro.mamba.pm",
    "Miniconda": "repo.anaconda.com/miniconda/Miniconda3-*.sh",
    "mise": "mise.run mise.jdx.dev/install.sh",
    ".NET": "dot.net/v1/dotnet-install.sh dot.net/v1/dotnet-install.ps1",
    "Nix": "nixos.org/nix/install install.determinate.systems/nix",
    "NodeSource": "deb.nodesource.com/setup_*.x rpm.nodesource.com/setup_*.x",
    "nvm": f"{_GITHUB}/nvm-sh/nvm/v[0-9].*/install.sh {_GITHUB}/nvm-sh/nvm/master/install.sh",
    "Ollama": "ollama.com/install.sh ollama.ai/install.sh",
    "PDM": "pdm-project.org/install-pdm.py pdm-project.org/install.sh",
    "pip": "bootstrap.pypa.io/get-pip.py",
    "Pixi": "pixi.sh/install.sh pixi.sh/install.ps1",
    "pnpm": "get.pnpm.io get.pnpm.io/install.sh get.pnpm.io/install.ps1",
    "Poetry": "install.python-poetry.org",
    "Pulumi": "get.pulumi.com",
    "pyenv": "pyenv.run",
    "Ruff": "astral.sh/ruff/install.sh astral.sh/ruff/install.ps1"
    " astral.sh/ruff/[0-9]*/install.sh astral.sh/ruff/[0-9]*/install.ps1",
    "rustup": "sh.rustup.rs win.rustup.rs",
    "RVM": "get.rvm.io",
    "Scoop": "get.scoop.sh",
    "SDKMAN": "get.sdkman.io",
    "uv": "astral.sh/uv/install.sh astral.sh/uv/install.ps1"
    " astral.sh/uv/[0-9]*/install.sh astral.sh/uv/[0-9]*/install.ps1",
    "Volta": "get.volta.sh",
    "Wasmtime": "wasmtime.dev/install.sh",
}
"""The HTTPS URLs of each tool's installer. A glob matches within one path segment.

GitHub serves a fork's commits under the upstream's path, so only named refs are listed.
"""

_DEFAULT_PORTS = {"https": "443", "http": "80"}
_PLAIN_URL = re.compile(
    r"(?ai)(https?)://([a-z\d.-]+)(?::(\d+))?(/(?:[\w./~%@+=:,-]|\$\{\w*\})*)?(?:\?([^\s#]*))?"
)
"""Has no userinfo, backslash, fragment or curl glob, each of which can change what is fetched."""
_URL_IN_TEXT = re.compile(r"(?i)\b(?:https?|ftp)://[^\s\"'`<>|;)\]]*[^\s\"'`<>|;)\].,:*]")


class ParsedUrl(NamedTuple):
    scheme: str
    host: str
    port: str
    segments: tuple[str, ...]
    query: str

    def has_prefix(self, prefix: ParsedUrl) -> bool:
        """Return whether this URL has the origin of `prefix` and starts with its path segments."""
        return (
            (self.scheme, self.host, self.port) == (prefix.scheme, prefix.host, prefix.port)
            and self.segments[: len(prefix.segments)] == prefix.segments
            and prefix.query in ("", self.query)
        )


def parse_plain_url(url: str) -> ParsedUrl | None:
    """Return the parts of `url`, or None if clients could disagree on the resource it names."""
    match = _PLAIN_URL.fullmatch(url)
    if not match:
        return None
    scheme, host, port, path, query = match.groups("")
    decoded_path = unquote(path)
    if ".." in decoded_path or "\\" in decoded_path or "%" in decoded_path:
        return None
    scheme, segments = scheme.lower(), tuple(filter(None, path.split("/")))
    return ParsedUrl(scheme, host.lower(), port or _DEFAULT_PORTS[scheme], segments, query)


def find_well_known_installer(url: str) -> str | None:
    """Return the name of the tool whose installer `url` is exactly, or None."""
    parsed = parse_plain_url(url)
    if not parsed or (parsed.scheme, parsed.port, parsed.query) != ("https", "443", ""):
        return None
    if "$" in url or "%" in url:
        return None
    parts = (parsed.host, *parsed.segments)
    for tool, patterns in WELL_KNOWN_INSTALLERS.items():
        for pattern in patterns.split():
            globs = pattern.split("/")
            if len(globs) == len(parts) and all(map(fnmatchcase, parts, globs, strict=True)):
                return tool
    return None


def find_trusted_entry(url: str, trusted_urls: Sequence[TrustedUrl]) -> TrustedUrl | None:
    parsed = parse_plain_url(url)
    for entry in trusted_urls if parsed else ():
        if parsed and (prefix := parse_plain_url(entry.url)) and parsed.has_prefix(prefix):
            return entry
    return None


def apply_installer_policy(
    detection: Detection, text: str, trusted_urls: Sequence[TrustedUrl]
) -> Detection:
    """Return `detection` accepted or lowered to a warning if all of its URLs allow that.

    URLs in its span of `text` count too, since an argument can redirect an installer.
    """
    kinds = (DetectionKind.DOWNLOAD_AND_RUN, DetectionKind.INSTALL_LURE)
    if detection.kind not in kinds or detection.encoding:
        return detection
    written_urls = _URL_IN_TEXT.findall(text, detection.start, detection.end)
    addresses = list(detection.identifiers)
    if detection.kind is DetectionKind.INSTALL_LURE:  # Its identifiers are hosts.
        hosts = set(map(parse_host, written_urls))
        addresses = written_urls + [name for name in addresses if parse_host(name) not in hosts]
    else:
        addresses += [
            url
            for url in written_urls
            if not is_loopback(parse_host(url))
            and not any(address.startswith(re.split(r"[${]", url)[0]) for address in addresses)
        ]
    entries = [find_trusted_entry(address, trusted_urls) for address in addresses]
    tools = [find_well_known_installer(address) for address in addresses]
    if not addresses or not all(entry or tool for entry, tool in zip(entries, tools, strict=True)):
        return detection
    if all(entries) and entries[0]:
        return detection._replace(suppression_reason=entries[0].reason)
    message = f"{detection.message}, the installer of {next(filter(None, tools))}"
    severity = Severity.NOTE if detection.severity is Severity.NOTE else Severity.WARNING
    return detection._replace(message=message, severity=severity)
