import socket

import pytest

from tests.behavioral.harness import harness  # noqa: F401
from tests.credentials.mock_service import MockService
from tests.scripted import scripted  # noqa: F401


@pytest.fixture
def service(harness, monkeypatch, tmp_path):  # noqa: F811
    """Yield a mock service. No cloud library can find a real credential or a metadata server."""
    with MockService(harness.model.url) as running:
        environment = {
            "AWS_CONFIG_FILE": tmp_path / "none",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "none",
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "CLOUDSDK_CONFIG": tmp_path / "none",
            "GCE_METADATA_HOST": running.url.removeprefix("http://"),
            "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "service-account.json",
            "IDENTITY_ENDPOINT": f"{running.url}/token",
            "IDENTITY_HEADER": "dummy-identity-header",
            "NO_GCE_CHECK": "true",
            "NO_PROXY": "*",
            "no_proxy": "*",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        yield running


@pytest.fixture(autouse=True)
def allow_only_loopback(monkeypatch):
    """Fail a test whose process would look up any other host, without looking it up."""
    resolve, refused_hosts = socket.getaddrinfo, []

    def resolve_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            refused_hosts.append(host)
            raise socket.gaierror(f"{host} is not loopback")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    yield
    assert refused_hosts == []
