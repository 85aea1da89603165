"""Classifies a provider's errors as retryable, fatal to the call, or fatal to the run."""

import email.utils
import re
import time
from collections.abc import Mapping

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import truncate_line
from skill_tiers.gateway.api_formats import get_first_error_message, parse_events
from skill_tiers.gateway.http_messages import HttpResponse
from skill_tiers.gateway.providers.endpoints import Endpoint

MAX_RETRY_AFTER_SECONDS = 300.0
"""A longer requested delay is treated as an exhausted quota."""

_INVALID_KEY_PATTERN = re.compile(
    rb"API_KEY_INVALID|API key (not valid|expired)|invalid_api_key|Incorrect API key"
    rb"|organization_on_hold|organization has been disabled"
    rb"|security token included in the request is (expired|invalid)"
)
_QUOTA_EXHAUSTED_PATTERN = re.compile(
    rb"insufficient[_ ](quota|balance|credit)|billing_(error|hard_limit|not_active)"
    rb"|credit[_ ]balance|(usage|spend)[_ ]limit|quotaId\W+\w*PerDay",
    re.IGNORECASE,
)
# Gemini also uses this wording for a per-minute limit.
_QUOTA_EXCEEDED_PATTERN = re.compile(
    rb"(?i)exceeded your current quota|quota[_ ](exceeded|exhausted)"
)

_OVERLOADED_PATTERN = re.compile(
    rb'(?i)overloaded|rate[_ ]limit|server_error|api_error|"code": (429|5\d\d)\b'
)

_NUMBER = r"\d{1,12}(?:\.\d+)?"
# Gemini's and OpenAI's wording.
_RETRY_DELAY_PATTERN = re.compile(
    rf'(?:"retryDelay":\s*"|try again in )(?P<amount>{_NUMBER})(?P<unit>m?s)\b'.encode()
)


def format_response_error(response: HttpResponse) -> str:
    """Return a one-line message with the status and the error text of `response`."""
    error_text = get_first_error_message(parse_events(response.content))
    detail = truncate_line(error_text or response.content.decode(errors="replace"), 300)
    return f"the provider answered {response.status}" + (f": {detail}" if detail else "")


def is_retryable(status: int, headers: Mapping[str, str]) -> bool:
    """Return whether the providers' own clients would retry this status."""
    should_retry = headers.get("x-should-retry")
    if should_retry in ("true", "false"):
        return should_retry == "true"
    return status in (408, 409, 429) or status >= 500


def is_overloaded(response: HttpResponse) -> bool:
    """Return whether an error inside a stream, which has no status, reports an overload."""
    return bool(_OVERLOADED_PATTERN.search(response.content))


def parse_retry_after(headers: Mapping[str, str], content: bytes) -> float | None:
    """Return the requested delay in seconds, from a Retry-After header or else the body."""
    if re.fullmatch(_NUMBER, milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if re.fullmatch(_NUMBER, after := headers.get("retry-after", "")):
        return float(after)
    if (date := email.utils.parsedate_tz(after)) and 1970 < date[0] < 3000:
        return max(0.0, email.utils.mktime_tz(date) - time.time())
    if delay := _RETRY_DELAY_PATTERN.search(content):
        return float(delay["amount"]) / (1000 if delay["unit"] == b"ms" else 1)
    return None


def find_fatal_error(
    endpoint: Endpoint, response: HttpResponse, retry_after: float | None, *, has_succeeded: bool
) -> Unmeasured | None:
    """Return the error that stops the run, if every further call would fail like `response`.

    `has_succeeded` says whether the endpoint has served a call before.
    """
    status, detail = response.status, format_response_error(response)
    if (
        status == 401
        or (status == 403 and not has_succeeded)
        or _INVALID_KEY_PATTERN.search(response.content)
    ):
        key = endpoint.describe_credential()
        if endpoint.key_variable:
            key = f"the key in {key}"
        elif not (endpoint.login_file or endpoint.definition.platform):
            key = f"a call with {key}"
        return Unmeasured(f"{endpoint.base_url} refused {key} ({detail})", _get_key_help(endpoint))
    if _is_quota_exhausted(endpoint, response, retry_after):
        return Unmeasured(
            f"the quota at {endpoint.base_url} is exhausted ({detail})",
            "Completed trials are saved. Rerun with --resume when quota is available.",
        )
    if (status in (404, 405) or 300 <= status < 400) and not has_succeeded:
        return Unmeasured(
            f"{endpoint.base_url} does not serve {endpoint.model or 'this model'} ({detail})",
            _get_base_url_help(endpoint),
        )
    return None


def make_unreachable_error(endpoint: Endpoint, error: str) -> Unmeasured:
    advice = "Check the address and the provider's status"
    if "CERTIFICATE_VERIFY_FAILED" in error:
        advice = "If a private CA signed the certificate, set SSL_CERT_FILE to the CA's file"
    return Unmeasured(
        f"{endpoint.base_url} is not answering calls ({error})",
        f"{advice}, then rerun with --resume.",
    )


def _is_quota_exhausted(
    endpoint: Endpoint, response: HttpResponse, retry_after: float | None
) -> bool:
    if response.status == 402 or _QUOTA_EXHAUSTED_PATTERN.search(response.content):
        return True
    if retry_after is None:
        return endpoint.api_format != "gemini" and bool(
            _QUOTA_EXCEEDED_PATTERN.search(response.content)
        )
    return retry_after > MAX_RETRY_AFTER_SECONDS


def _get_key_help(endpoint: Endpoint) -> str:
    if endpoint.oauth:
        return "Create a new token with `claude setup-token`."
    if endpoint.login_file:
        return "Its token may have expired. Run `codex` to refresh it, then rerun with --resume."
    if endpoint.definition.platform and not endpoint.key_variable:
        return "Check that the identity is current, and that it may invoke this model."
    if endpoint.key_variable:
        return "Check that the key is current, and that it is for this endpoint."
    return "Name the variable that holds the key with --api-key-env."


def _get_base_url_help(endpoint: Endpoint) -> str:
    advice = "Check the model's name and the base URL."
    if endpoint.api_format == "responses":
        return f"{advice} For a server with only Chat Completions, write openai-chat:NAME."
    return f"{advice} It often ends in /v1." if endpoint.api_format == "chat" else advice
