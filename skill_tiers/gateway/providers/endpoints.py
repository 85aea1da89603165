"""Resolves the base URL and the credential for each caller of a model."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from ipaddress import ip_address
from typing import Literal, NamedTuple, get_args
from urllib.parse import urlsplit

from msgspec import Struct, structs

from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import format_list, format_suggestion
from skill_tiers.core.gateway import ApiFormat
from skill_tiers.core.secrets import redact_secrets
from skill_tiers.gateway.providers.clouds import CloudLocation
from skill_tiers.gateway.providers.known import (
    OAUTH_CLI,
    OAUTH_VARIABLE,
    PROVIDERS,
    ModelProvider,
    get_vendor,
)
from skill_tiers.gateway.providers.variables import read_variable

CallerRole = Literal["agent", "judge", "model"]

DUMMY_KEY = "skill-tiers-dummy-key"
_OPENAI_API_FORMATS: tuple[ApiFormat, ...] = ("responses", "chat")
# The limit keeps a pasted key that holds a `=` from being quoted as an unknown provider.
_PROVIDER_VALUE_PATTERN = re.compile(r"([\w-]{1,24})=(.+)")

_OAUTH_TOKEN_PREFIX = "sk-ant-oat"


class Caller(NamedTuple):
    """A user of a model. Two callers of one model can have different credentials."""

    model: str
    """`PROVIDER:NAME`."""
    role: CallerRole = "model"
    cli: str = ""
    """The agent command that writes the requests, or empty if this library writes them."""

    def describe(self) -> str:
        return f"{self.role} {self.cli}".strip()


class Endpoint(Struct, frozen=True, kw_only=True):
    """A model's URL and credential source. It holds no secret, so it is safe to show and store."""

    provider: str
    model: str
    """Empty for an agent's own default."""
    base_url: str
    key_variable: str = ""
    """Empty for a server that needs no key, and for a login or a cloud identity."""
    login_file: str = ""
    region: str = ""
    project: str = ""
    is_scripted: bool = False
    """The scripted model serves the vendor's own API, and gets no login or cloud identity."""

    @property
    def definition(self) -> ModelProvider:
        definition = PROVIDERS[self.provider]
        if self.is_scripted:
            return structs.replace(definition, platform=None, uses_login_file=False)
        return definition

    @property
    def api_format(self) -> ApiFormat:
        return get_native_api_format(self.provider)

    @property
    def api_formats(self) -> tuple[ApiFormat, ...]:
        return get_api_formats(self.provider)

    @property
    def key_missing(self) -> bool:
        return bool(self.key_variable) and not read_variable(self.key_variable)

    @property
    def oauth(self) -> bool:
        return _holds_oauth_token(self.key_variable)

    @property
    def local(self) -> bool:
        return _is_local(self.base_url)

    def describe(self) -> str:
        location = ", ".join(filter(None, [self.project, self.region]))
        return f"{self.describe_credential()} -> {self.base_url}" + f" in {location}" * bool(
            location
        )

    def describe_credential(self) -> str:
        if self.definition.uses_login_file:
            return f"the ChatGPT login in {self.login_file or '--login-file'}"
        platform = self.definition.platform
        return self.key_variable or (platform.identity_title if platform else "no key")


def get_native_api_format(provider: str) -> ApiFormat:
    return PROVIDERS[_validate_provider(provider)].api_format


def get_api_formats(provider: str) -> tuple[ApiFormat, ...]:
    """Return the APIs that `provider` may serve, its native one first.

    Many OpenAI-compatible servers serve both of OpenAI's APIs.
    """
    native = get_native_api_format(provider)
    return (
        tuple(dict.fromkeys([native, *_OPENAI_API_FORMATS]))
        if native in _OPENAI_API_FORMATS
        else (native,)
    )


def resolve_endpoints(
    callers: Iterable[Caller],
    *,
    base_urls: Sequence[str] = (),
    key_variables: Sequence[str] = (),
    login_file: str = "",
) -> dict[Caller, Endpoint]:
    """Return the endpoint of each of `callers`.

    A flag value is `VALUE` or `PROVIDER=VALUE`. One of `key_variables` can also be `ROLE=VALUE`.
    """
    parts = {caller: split_model(caller.model) for caller in callers}
    providers = {provider for provider, _ in parts.values()}
    urls = _parse_provider_values("--base-url", "URL", base_urls, providers)
    endpoints = {}
    for caller, (provider, name) in parts.items():
        location = _resolve_location(provider, urls.get(provider))
        endpoints[caller] = Endpoint(
            provider=provider,
            model=name,
            base_url=location.base_url,
            region=location.region,
            project=location.project,
            login_file=login_file if PROVIDERS[provider].uses_login_file else "",
        )
    return assign_key_variables(endpoints, key_variables)


def assign_key_variables(
    endpoints: Mapping[Caller, Endpoint], key_variables: Sequence[str]
) -> dict[Caller, Endpoint]:
    """Return `endpoints`, each with the key variable that its caller may use on this machine."""
    by_role, other_values = {}, []
    for value in key_variables:
        role, equals, name = value.partition("=")
        if equals and role in get_args(CallerRole):
            by_role[role] = name
        else:
            other_values.append(value)
    providers = {each.provider for caller, each in endpoints.items() if caller.role not in by_role}
    by_provider = _parse_provider_values("--api-key-env", "NAME", other_values, providers)
    return {
        caller: structs.replace(
            endpoint,
            key_variable=_resolve_key_variable(
                caller, endpoint, by_role.get(caller.role, by_provider.get(endpoint.provider))
            ),
        )
        for caller, endpoint in endpoints.items()
    }


def is_subscription_only(model: str, key_variables: Sequence[str]) -> bool:
    """Return whether a Claude subscription is the only credential that a judge has for `model`."""
    if split_model(model)[0] != "anthropic":
        return False
    direct, through_cli = Caller(model, "judge"), Caller(model, "judge", OAUTH_CLI)
    endpoints = assign_key_variables(
        dict.fromkeys([direct, through_cli], Endpoint(provider="anthropic", model="", base_url="")),
        key_variables,
    )
    return endpoints[direct].key_missing and not endpoints[through_cli].key_missing


def split_model(model: str) -> tuple[str, str]:
    """Split `PROVIDER:NAME` into its validated provider and its name."""
    provider, colon, name = model.partition(":")
    if not colon:
        raise UsageError(
            f"the model {model!r} names no provider",
            f"Write PROVIDER:NAME, such as anthropic:{model} or openai:{model}.",
        )
    if provider == "openrouter" and name and "/" not in name:
        raise UsageError(
            f"the model {model!r} lacks the organization prefix",
            "Write openrouter:ORGANIZATION/NAME, such as openrouter:openai/gpt-5.",
        )
    if provider == "vertex" and name.startswith("gemini"):
        raise UsageError(
            f"the model {model!r} is not Claude, which is what vertex serves",
            f"Write google-cloud:{name} for Gemini on Vertex AI.",
        )
    return _validate_provider(provider), name


def _validate_provider(provider: str) -> str:
    if provider not in PROVIDERS:
        raise UsageError(
            f"there is no provider named {provider!r}",
            format_suggestion(provider, PROVIDERS)
            or f"Choose from: {', '.join(PROVIDERS)}. "
            "For another OpenAI-compatible server, use openai-chat with --base-url.",
        )
    return provider


def _parse_provider_values(
    flag: str, metavar: str, values: Sequence[str], providers: Collection[str]
) -> dict[str, str]:
    """Map each provider to its value among the `values` of `flag`."""
    vendors = sorted({get_vendor(provider) for provider in providers})
    by_provider = {}
    for value in values:
        if named := _PROVIDER_VALUE_PATTERN.fullmatch(value):
            by_provider[_validate_provider(named[1])] = named[2]
        elif len(vendors) > 1:
            raise UsageError(
                f"{flag} does not say which provider it is for: "
                f"this run uses {format_list(vendors)}",
                f"Write {flag} PROVIDER={metavar}, such as {flag} {vendors[0]}={metavar}.",
            )
        else:
            by_provider.update(dict.fromkeys(providers, value))
    inherited = {
        name: by_provider[get_vendor(name)] for name in providers if get_vendor(name) in by_provider
    }
    return inherited | by_provider


def _resolve_location(provider: str, requested_url: str | None) -> CloudLocation:
    definition = PROVIDERS[provider]
    source = f"the base URL for {provider}" if requested_url else definition.url_variable
    if url := requested_url or read_variable(definition.url_variable) or definition.base_url:
        url = _validate_base_url(url, source)
    if definition.platform:
        return definition.platform.resolve_location(provider, url)
    if not url:
        raise UsageError(f"{provider} has no default base URL", f"Add --base-url {provider}=URL.")
    return CloudLocation(url)


def _validate_base_url(url: str, source: str) -> str:
    if re.search(r"[@?#]", url):
        raise UsageError(
            f"{source} holds a user name, a password or a query",
            "Give the address alone, and name the key's variable with --api-key-env.",
        )
    if not _is_url(url):
        raise UsageError(
            f"{source} is {redact_secrets(url)!r}, which is not an HTTP address",
            "Write a full URL, such as http://localhost:8000/v1.",
        )
    return url.rstrip("/")


def _is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(re.fullmatch(r"https?://[!-~]+", url) and parts.hostname and parts.port != 0)
    except ValueError:
        return False


def _is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _resolve_key_variable(caller: Caller, endpoint: Endpoint, requested: str | None) -> str:
    """Return the name of the variable that holds the key, or "" if none is used.

    A subscription's token goes only to its vendor's own CLI.
    """
    definition = endpoint.definition
    if definition.cli not in ("", caller.cli):
        flag = "--judge" if caller.role == "judge" else "--agent"
        raise UsageError(
            f"{caller.model} is a subscription that only the agent {definition.cli} may use, "
            f"not the {caller.describe()}",
            f"Pass {flag} {definition.cli}:{caller.model}, or choose another provider.",
        )
    if definition.uses_login_file:
        return ""

    def is_allowed(name: str) -> bool:
        is_own_cli = (caller.cli, endpoint.provider) == (OAUTH_CLI, "anthropic")
        return is_own_cli or not _holds_oauth_token(name)

    if requested is not None:
        looks_like_a_key = redact_secrets(requested) != requested and requested not in os.environ
        if looks_like_a_key or not requested.isidentifier():
            example = next(iter(definition.key_variables), "MY_KEY")
            raise UsageError(
                "--api-key-env takes the name of an environment variable, not the key",
                f"Export the key, and give its name, such as {example}.",
            )
        if is_allowed(requested):
            return requested
    if name := next(filter(read_variable, filter(is_allowed, definition.key_variables)), ""):
        return name
    is_custom_server = definition.api_format in _OPENAI_API_FORMATS and (
        endpoint.base_url != definition.base_url or endpoint.local
    )
    if definition.platform or (is_custom_server and not definition.cli):
        return ""
    if not is_allowed(name := definition.key_variables[0]):
        raise UsageError(
            f"{name} holds a Claude subscription token, which the {caller.describe()} may not use",
            f"Put it in {OAUTH_VARIABLE}, and set {name} to an API key or unset it.",
        )
    return name


def _holds_oauth_token(variable: str) -> bool:
    return variable == OAUTH_VARIABLE or read_variable(variable).startswith(_OAUTH_TOKEN_PREFIX)
