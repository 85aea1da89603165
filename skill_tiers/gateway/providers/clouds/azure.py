"""OpenAI's models and Claude on Azure, authenticated by azure-identity."""

import logging
from collections.abc import Callable
from functools import cached_property

lazy import httpx2
lazy from azure.identity import DefaultAzureCredential, get_bearer_token_provider

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.providers.clouds import CloudLocation, CloudPlatform
from skill_tiers.gateway.providers.variables import read_location_variable

_SCOPE = "https://ai.azure.com/.default"


class Azure(CloudPlatform):
    identity_title = "the default Azure credentials"
    extra = "azure"
    library = "azure.identity"

    @classmethod
    def resolve_location(cls, provider: str, url: str) -> CloudLocation:
        if provider != "foundry":
            if not url:
                help = "Set AZURE_OPENAI_ENDPOINT, such as to https://RESOURCE.openai.azure.com."
                raise UsageError(f"{provider} has no base URL", help)
            is_complete = url.endswith("/v1")
            return CloudLocation(url if is_complete else f"{url.removesuffix('/openai')}/openai/v1")
        if url:
            return CloudLocation(url)
        if not (resource := read_location_variable("ANTHROPIC_FOUNDRY_RESOURCE")):
            raise UsageError(f"{provider} has no base URL", "Set ANTHROPIC_FOUNDRY_RESOURCE.")
        return CloudLocation(f"https://{resource}.services.ai.azure.com/anthropic")

    def authenticate(self, request: httpx2.Request) -> list[str]:
        token = self._token_provider()
        request.headers["authorization"] = f"Bearer {token}"
        return [token]

    @cached_property
    def _token_provider(self) -> Callable[[], str]:
        logging.getLogger("azure.identity").setLevel(logging.ERROR)  # It logs what it also raises.
        return get_bearer_token_provider(DefaultAzureCredential(), _SCOPE)
