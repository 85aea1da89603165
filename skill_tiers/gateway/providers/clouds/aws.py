"""Claude on Amazon Bedrock: the InvokeModel API, signed by botocore."""

import base64
import json
from collections.abc import AsyncIterator
from functools import cached_property
from typing import Any
from urllib.parse import quote

lazy import httpx2
lazy from botocore.auth import SigV4Auth
lazy from botocore.awsrequest import AWSRequest
lazy from botocore.eventstream import EventStreamBuffer, ParserError
lazy from botocore.exceptions import BotoCoreError, NoCredentialsError
lazy from botocore.session import Session

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.api_formats import lenient_json
from skill_tiers.gateway.providers.clouds import CloudLocation, CloudPlatform
from skill_tiers.gateway.providers.variables import read_location_variable
lazy from skill_tiers.gateway.calls import ModelCall
lazy from skill_tiers.gateway.providers.outgoing import move_anthropic_version, replace_request

_EVENT_STREAM_CONTENT_TYPE = "application/vnd.amazon.eventstream"
_RETRYABLE_EXCEPTION_TYPES = {
    "throttlingException": "rate_limit_error",
    "serviceUnavailableException": "overloaded_error",
    "internalServerException": "api_error",
}


class Bedrock(CloudPlatform):
    identity_title = "the default AWS credentials"
    extra = "bedrock"
    library = "botocore"
    counts_tokens = False
    decodes_streams = True

    @classmethod
    def resolve_location(cls, provider: str, url: str) -> CloudLocation:
        region = read_location_variable("AWS_REGION", "AWS_DEFAULT_REGION")
        if not region and cls.is_library_installed():
            try:
                region = Session().get_config_variable("region")
            except BotoCoreError as error:
                raise UsageError(f"the AWS config cannot be read: {error}") from error
        if not region:
            raise UsageError(f"{provider} has no region", "Set AWS_REGION, such as to us-east-1.")
        return CloudLocation(url or f"https://bedrock-runtime.{region}.amazonaws.com", region)

    def convert_request(self, call: ModelCall, request: httpx2.Request) -> httpx2.Request:
        body = move_anthropic_version(request, "bedrock-2023-05-31")
        for key in ("model", "stream"):
            body.pop(key, None)
        if betas := request.headers.pop("anthropic-beta", ""):
            body["anthropic_beta"] = [beta.strip() for beta in betas.split(",")]
        operation = "invoke-with-response-stream" if call.request.stream else "invoke"
        # The sandbox chooses the model, and a dot segment in it would change the signed path.
        model = quote(call.request.model.strip(".") or "-", safe=":")
        url = f"{self._endpoint.base_url}/model/{model}/{operation}"
        return replace_request(request, url, body)

    def authenticate(self, request: httpx2.Request) -> list[str]:
        credentials = self._credentials.get_frozen_credentials()
        signed = AWSRequest(request.method, str(request.url), data=request.content)
        SigV4Auth(credentials, "bedrock", self._endpoint.region).add_auth(signed)
        request.headers.update(dict(signed.headers))
        return [credentials.access_key, credentials.secret_key, credentials.token or ""]

    def decode_stream(self, response: httpx2.Response) -> AsyncIterator[bytes] | None:
        is_stream = _EVENT_STREAM_CONTENT_TYPE in response.headers.get("content-type", "")
        return _iter_server_sent_events(response) if is_stream else None

    @cached_property
    def _credentials(self) -> Any:
        if (credentials := Session().get_credentials()) is None:
            raise NoCredentialsError
        return credentials


async def _iter_server_sent_events(response: httpx2.Response) -> AsyncIterator[bytes]:
    buffer = EventStreamBuffer()
    async for chunk in response.aiter_bytes():
        buffer.add_data(chunk)
        try:
            events = [_parse_frame(frame.headers, frame.payload) for frame in buffer]
        except (ParserError, ValueError) as error:
            raise httpx2.DecodingError(f"the event stream is corrupt: {error}") from error
        for event in filter(None, events):
            data = lenient_json.dump_json(event)
            yield f"event: {event.get('type')}\ndata: {data}\n\n".encode()


def _parse_frame(headers: dict[str, str], payload: bytes) -> dict[str, Any]:
    """Return the Messages API event in a frame, or an empty one if the frame has none."""
    body = lenient_json.as_object(lenient_json.parse_json_or_none(payload))
    if headers.get(":message-type") == "event":
        content = base64.b64decode(lenient_json.as_string(body.get("bytes")))
        return lenient_json.as_object(json.loads(content or b"{}"))
    name = headers.get(":exception-type") or headers.get(":error-code", "")
    message = body.get("message") or headers.get(":error-message", name)
    error = {"type": _RETRYABLE_EXCEPTION_TYPES.get(name, name), "message": message}
    return {"type": "error", "error": error}
