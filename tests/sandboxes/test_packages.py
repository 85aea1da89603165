"""Installing an agent, with the real npm and a registry of our own."""

import io
import json
import secrets
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import Layout, Package
from skill_tiers.sandboxes.docker import build_spec
from skill_tiers.sandboxes.docker.engine import connect_to_engine
from skill_tiers.sandboxes.docker.image import ensure_image
from skill_tiers.sandboxes.node import is_version_at_least
from skill_tiers.settings.sandbox import SandboxSettings
from tests.project import require
from tests.sandboxing import BASE_IMAGE, create_provider, run_shell

PROGRAM = "#!/usr/bin/env node\nconsole.log(require('fs').readFileSync(__dirname + '/built') + '')"


class RegistryHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        body = self.server.files.get(self.path)
        self.send_response(200 if body else 404)
        self.end_headers()
        self.wfile.write(body or b"{}")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def registry(tmp_path, monkeypatch):
    require(shutil.which("npm"), "npm")
    with ThreadingHTTPServer(("127.0.0.1", 0), RegistryHandler) as server:
        server.url, server.files, server.requested_paths = (
            f"http://127.0.0.1:{server.server_port}",
            {},
            [],
        )
        monkeypatch.setenv("npm_config_registry", server.url)
        monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def publish_package(registry, install_script):
    manifest = {
        "name": "tiny-agent",
        "version": f"1.0.{secrets.randbelow(10**9)}",
        "bin": {"tiny-agent": "main.js"},
        "scripts": {"postinstall": install_script},
    }
    tarball = io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "main.js": PROGRAM}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    release = manifest | {"dist": {"tarball": f"{registry.url}/agent.tgz"}}
    listing = {"name": "tiny-agent", "versions": {manifest["version"]: release}}
    registry.files = {"/tiny-agent": json.dumps(listing).encode(), "/agent.tgz": tarball.getvalue()}
    return Package("tiny-agent", manifest["version"])


@pytest.mark.integration
def test_prepare_installs_package_only_once(sandboxes, registry, tmp_path, capsys):
    outside = tmp_path / "touched"
    package = publish_package(registry, f"touch {outside}; printf ready >built")
    create_provider(sandboxes.name).prepare(package)
    assert f"Installing {package}" in capsys.readouterr().err
    assert outside.exists() == (sandboxes.name == "local")

    registry.requested_paths.clear()
    with create_provider(sandboxes.name).start(Layout(package=package)) as sandbox:
        assert run_shell(sandbox, "tiny-agent").stdout == "ready\n"
        if sandboxes.guarantees:
            assert run_shell(sandbox, "touch /opt/agent/node_modules/tiny-agent/main.js").exit_code
    assert (registry.requested_paths, capsys.readouterr().err) == ([], "")


@pytest.mark.integration
def test_node_from_image_includes_libraries_that_base_lacks(registry, monkeypatch):
    require(BASE_IMAGE, "the engine of .ci/services")
    package, api = publish_package(registry, "printf ready >built"), connect_to_engine()
    source_image = ensure_image(api, SandboxSettings(image=BASE_IMAGE), package)
    dockerfile = f"FROM {source_image}\nRUN cp -a /opt/node/bin /opt/node/lib /usr/local"
    list(api.build(fileobj=io.BytesIO(dockerfile.encode()), tag="skill-tiers-test-node", rm=True))
    monkeypatch.setattr(build_spec, "NODE_IMAGE", "skill-tiers-test-node")
    monkeypatch.setattr(build_spec, "find_node", lambda: None)

    package = publish_package(registry, "printf ready >built")
    with create_provider("docker").start(Layout(package=package)) as sandbox:
        assert run_shell(sandbox, "tiny-agent").stdout == "ready\n"
        assert run_shell(sandbox, "ls /opt/node/spare/libc.so.6").exit_code


@pytest.mark.integration
def test_failed_installation_is_reported_and_not_cached(registry):
    with pytest.raises(Unmeasured, match=r"npm could not install .*404"):
        create_provider("local").prepare(Package("tiny-agent", "1.0.0"))
    package = publish_package(registry, "exit 9")
    for _ in range(2):
        with pytest.raises(Unmeasured, match="code 9"):
            create_provider("local").prepare(package)


def test_outdated_node_is_reported_before_download(sandboxes, registry):
    with pytest.raises(Unmeasured, match=r"tiny-agent@1 needs Node.js 999.1 or later"):
        create_provider(sandboxes.name).prepare(Package("tiny-agent", "1", node="999.1"))
    assert registry.requested_paths == []


@pytest.mark.parametrize(
    ("version", "expected"), [("v22.19.0", True), ("22.9.1", False), ("24.0.0", True)]
)
def test_is_version_at_least_compares_numerically(version, expected):
    assert is_version_at_least(version, "22.19") is expected
