"""Minimal requests in each API's format, and a server that returns raw responses."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.scripted import create_session_client

MODELS = {
    "anthropic": "anthropic:claude-haiku-4-5",
    "responses": "openai:gpt-4o",
    "chat": "openai-chat:gpt-4o",
    "gemini": "google:gemini-2.5-flash",
}


def build_request(endpoint, prompt="Hello", stream=False, **extra):
    """Return the path and the body of a request to `endpoint`."""
    if endpoint.api_format == "gemini":
        verb = "streamGenerateContent?alt=sse" if stream else "generateContent"
        body = {"contents": [{"role": "user", "parts": [{"text": prompt}]}]}
        return f"/v1beta/models/{endpoint.model}:{verb}", body | extra
    path, key = {
        "anthropic": ("/v1/messages", "messages"),
        "responses": ("/v1/responses", "input"),
        "chat": ("/v1/chat/completions", "messages"),
    }[endpoint.api_format]
    body = {"model": endpoint.model, key: [{"role": "user", "content": prompt}], "stream": stream}
    return path, body | extra


def send_prompt(session, prompt="Hello", stream=False, headers=None, **extra):
    path, body = build_request(session.endpoint, prompt, stream, **extra)
    with create_session_client(session) as client:
        return client.post(path, json=body, headers=headers)


@contextmanager
def serve_raw_http(respond, tls=None):
    """Yield the port of a server for which `respond(handler)` yields a raw HTTP response."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.content = self.rfile.read(int(self.headers.get("content-length", 0)))
            with suppress(ConnectionError):
                for chunk in respond(self):
                    self.wfile.write(chunk.encode())

        do_GET = do_CONNECT = do_POST  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
