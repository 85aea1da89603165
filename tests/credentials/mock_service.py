"""A loopback service that verifies a credential, and then forwards to the scripted model.

The verifiers share no code with the libraries that sign.
"""

import base64
import hashlib
import hmac
import json
import re
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import quote, unquote

import httpx2

from skill_tiers.gateway.api_formats import parse_events


class ReceivedRequest(NamedTuple):
    target: str
    headers: dict
    content: bytes


class MockService(ThreadingHTTPServer):
    """`verify(request)` authenticates. `translate(request)` returns the vendor's (path, body)."""

    def __init__(self, model_url):
        super().__init__(("127.0.0.1", 0), _MockServiceHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.client = httpx2.Client(base_url=model_url, trust_env=False, verify=False)
        self.verify = lambda request: False
        self.translate = strip_path_prefix("")
        self.issue_token = lambda request: None
        self.accepted, self.rejected = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *arguments):
        self.shutdown()
        self.client.close()
        super().__exit__(*arguments)


class _MockServiceHandler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.do_POST()

    def do_POST(self):
        service = self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        content = self.rfile.read(int(headers.get("content-length", 0)))
        request = ReceivedRequest(self.path, headers, content)
        if self.path.startswith("/token") and (token := service.issue_token(request)):
            return self.send_content(200, "application/json", json.dumps(token).encode())
        if self.path.startswith("/token") or not service.verify(request):
            service.rejected.append(request)
            echo = json.dumps({"error": {"message": f"rejected {headers.get('authorization')}"}})
            return self.send_content(401, "application/json", echo.encode())
        service.accepted.append(request)
        path, body = service.translate(request)
        response = service.client.post(path, json=body)
        content_type, content = response.headers["content-type"], response.content
        if self.path.endswith("/invoke-with-response-stream") and response.is_success:
            content_type = "application/vnd.amazon.eventstream"
            content = b"".join(map(encode_chunk_frame, parse_events(content)))
        return self.send_content(response.status_code, content_type, content)

    def send_content(self, status, content_type, content):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def require_headers(**expected):
    """Return a verifier of the `expected` headers, which rejects any other credential header."""
    expected = {name.replace("_", "-"): value for name, value in expected.items()}
    names = {"authorization", "x-api-key", "api-key", "x-goog-api-key", *expected}
    return lambda request: all(request.headers.get(name) == expected.get(name) for name in names)


def strip_path_prefix(prefix, replacement=""):
    def translate(request):
        assert request.target.startswith(prefix), request.target
        return replacement + request.target.removeprefix(prefix), json.loads(request.content)

    return translate


def translate_bedrock(request):
    model, stream = re.fullmatch(r"/model/([^/]+)/invoke(-with.*)?", request.target).groups()
    body = json.loads(request.content)
    assert body["anthropic_version"]
    assert not {"model", "stream"} & body.keys()
    assert "anthropic-beta" not in request.headers
    return "/v1/messages", body | {"model": unquote(model), "stream": bool(stream)}


def translate_vertex(request):
    pattern = r"/\w+/projects/my-project/locations/us-east5/publishers/(\w+)/models/(.+):(.+)"
    publisher, model, method = re.fullmatch(pattern, request.target).groups()
    body = json.loads(request.content)
    if publisher == "google":
        return f"/v1beta/models/{model}:{method}", body
    assert body["anthropic_version"]
    assert "model" not in body
    assert method == ("streamRawPredict" if body.get("stream") else "rawPredict")
    return "/v1/messages", body | {"model": model}


def is_signed_with(request, access_key, secret_key, region):
    """Return whether `request` has a valid AWS Signature Version 4 for Bedrock."""
    time = request.headers.get("x-amz-date", "")
    scope = f"{time[:8]}/{region}/bedrock/aws4_request"
    pattern = (
        f"AWS4-HMAC-SHA256 Credential={access_key}/{scope}, SignedHeaders=(.+), Signature=(.+)"
    )
    if not (match := re.fullmatch(pattern, request.headers.get("authorization", ""))):
        return False
    path, _, query = request.target.partition("?")
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in match[1].split(";"))
    body_hash = hashlib.sha256(request.content).hexdigest()
    canonical = "\n".join(["POST", quote(path), query, headers, match[1], body_hash])
    canonical_hash = hashlib.sha256(canonical.encode()).hexdigest()
    key = f"AWS4{secret_key}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{time}\n{scope}\n{canonical_hash}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == match[2]


def encode_frame(headers, body):
    """Return one frame of AWS's event stream encoding."""
    encoded = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in headers.items()
    )
    payload = json.dumps(body).encode()
    frame = struct.pack(">II", len(encoded) + len(payload) + 16, len(encoded))
    frame += struct.pack(">I", zlib.crc32(frame)) + encoded + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


def encode_chunk_frame(event):
    body = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    return encode_frame({":message-type": "event", ":event-type": "chunk"}, body)
