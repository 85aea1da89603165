"""Builds the request that a provider receives."""

import re
from typing import Any

import httpx2

from skill_tiers.gateway.api_formats import lenient_json
from skill_tiers.gateway.calls import ModelCall
from skill_tiers.gateway.providers.endpoints import Endpoint

_CONNECT_TIMEOUT_SECONDS = 10
_ORIGINAL_ANTHROPIC_VERSION = "2023-06-01"
_DROPPED_HEADER_PATTERN = re.compile(
    # Hop-by-hop headers.
    r"host|connection|keep-alive|te|upgrade|expect|proxy-.*|.*-encoding|content-length"
    # The agent's own credentials.
    r"|cookie|.*authorization|.*api-key"
    # These choose the account that a cloud identity or a login acts for.
    r"|x-amzn?-.*|x-goog-user-project|chatgpt-account-id"
    # Such as X-HTTP-Method-Override, which would make a POST into another kind of request.
    r"|x-.*method.*"
)


def build_upstream_request(call: ModelCall, endpoint: Endpoint, timeout: float) -> httpx2.Request:
    """Return the agent's request with the URL of `endpoint`, and with no credential."""
    headers = {
        name: value
        for name, value in call.http_request.headers.items()
        if not _DROPPED_HEADER_PATTERN.fullmatch(name) and value.isascii()
    }
    request = httpx2.Request(
        "POST",
        _build_url(call, endpoint.base_url),
        headers=headers | endpoint.definition.headers,
        content=call.http_request.content,
        extensions={"timeout": httpx2.Timeout(timeout, connect=_CONNECT_TIMEOUT_SECONDS).as_dict()},
    )
    renames = endpoint.definition.renamed_parameters
    if not renames.keys() & call.request.body.keys():
        return request
    body = {renames.get(key, key): value for key, value in _parse_body(request).items()}
    return replace_request(request, str(request.url), body)


def replace_request(
    request: httpx2.Request, url: str, body: dict[str, Any] | None = None
) -> httpx2.Request:
    """Return `request` with `url`, and with `body` unless that is None."""
    headers = {
        name: value
        for name, value in request.headers.items()
        if name not in ("host", "content-length")
    }
    content = request.content if body is None else lenient_json.dump_json(body).encode()
    return httpx2.Request(
        "POST", url, headers=headers, content=content, extensions=request.extensions
    )


def move_anthropic_version(request: httpx2.Request, original_version: str) -> dict[str, Any]:
    """Remove the version header from `request`, and return its body with that version in it.

    `original_version` is the platform's own name for the version 2023-06-01.
    """
    version = request.headers.pop("anthropic-version", _ORIGINAL_ANTHROPIC_VERSION)
    is_original = version == _ORIGINAL_ANTHROPIC_VERSION
    return _parse_body(request) | {
        "anthropic_version": original_version if is_original else version
    }


def _parse_body(request: httpx2.Request) -> dict[str, Any]:
    return lenient_json.as_object(lenient_json.parse_json_or_none(request.content))


def _build_url(call: ModelCall, base_url: str) -> str:
    # OpenAI's clients keep the API's version in the base URL, and the others in the path.
    version, rest = call.http_request.path[1:].split("/", 1)
    if call.route.api_format in ("anthropic", "gemini"):
        base_url = f"{base_url.removesuffix('/' + version)}/{version}"
    query = httpx2.QueryParams(call.http_request.target.partition("?")[2]).remove("key")
    return f"{base_url}/{rest}?{query}" if query else f"{base_url}/{rest}"
