import json
import shutil
import ssl
import subprocess

import pytest

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.providers.endpoints import Endpoint
from tests.gateway.traffic import send_prompt, serve_raw_http
from tests.project import require

REPLY = ["HTTP/1.0 200 OK\r\n\r\n", json.dumps({"choices": [{"message": {"content": "Hi"}}]})]


def run_session(gateway, url):
    with gateway.session(Endpoint(provider="openai-chat", model="m", base_url=url)) as session:
        send_prompt(session)
    return session


@pytest.fixture(autouse=True)
def clear_network_environment(scripted, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("trusted", [True, False])
def test_server_certificate_must_be_trusted(gateway, tmp_path, monkeypatch, trusted):
    require(shutil.which("openssl"), "openssl")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=own"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
    with serve_raw_http(lambda _: REPLY, tls) as port:
        session = run_session(gateway, f"https://127.0.0.1:{port}")
    assert session.build_transcript().answer == ("Hi" if trusted else "")
    assert trusted or "SSL_CERT_FILE" in gateway.stopped.help


def test_proxy_is_used_except_for_loopback(gateway, monkeypatch):
    requested_paths = []

    def reject_request(handler):
        requested_paths.append(handler.path)
        yield "HTTP/1.0 407 Who are you\r\n\r\n"

    with serve_raw_http(reject_request) as proxy, serve_raw_http(lambda _: REPLY) as port:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy}")
        assert run_session(gateway, f"http://127.0.0.1:{port}").error_message is None
        run_session(gateway, "https://models.invalid")
    assert set(requested_paths) == {"models.invalid:443"}
    assert "407" in gateway.stopped.message


def test_invalid_proxy_stops_run_without_showing_password(gateway, monkeypatch):
    monkeypatch.setenv("https_proxy", "gopher://me:hunter2@127.0.0.1")
    assert "hunter2" not in run_session(gateway, "https://models.invalid").error_message
    assert isinstance(gateway.stopped, UsageError)
