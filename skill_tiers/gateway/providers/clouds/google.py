"""Claude and Gemini on Vertex AI, authenticated by google-auth."""

from functools import cached_property
from typing import Any
from urllib.parse import quote

lazy import httpx2
lazy from google.auth import default as load_default_credentials
lazy from google.auth.transport.requests import Request as TokenTransport

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.providers.clouds import CloudLocation, CloudPlatform
from skill_tiers.gateway.providers.variables import read_location_variable
lazy from skill_tiers.gateway.calls import ModelCall
lazy from skill_tiers.gateway.providers.outgoing import move_anthropic_version, replace_request

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_MULTI_REGION_HOSTS = {
    "global": "aiplatform.googleapis.com",
    "us": "aiplatform.us.rep.googleapis.com",
    "eu": "aiplatform.eu.rep.googleapis.com",
}


class Vertex(CloudPlatform):
    identity_title = "Google's application default credentials"
    extra = "vertex"
    library = "google.auth"

    @classmethod
    def resolve_location(cls, provider: str, url: str) -> CloudLocation:
        projects, regions = ["GOOGLE_CLOUD_PROJECT"], ["GOOGLE_CLOUD_LOCATION"]
        if provider == "vertex":  # Anthropic's clients have their own variables.
            projects.insert(0, "ANTHROPIC_VERTEX_PROJECT_ID")
            regions.insert(0, "CLOUD_ML_REGION")
        if not (project := read_location_variable(*projects)):
            raise UsageError(f"{provider} has no project", f"Set {projects[0]} to a project id.")
        region = read_location_variable(*regions) or "global"
        host = _MULTI_REGION_HOSTS.get(region, f"{region}-aiplatform.googleapis.com")
        return CloudLocation(url or f"https://{host}", region, project)

    def convert_request(self, call: ModelCall, request: httpx2.Request) -> httpx2.Request:
        endpoint = self._endpoint
        origin = endpoint.base_url.removesuffix("/v1")
        publishers = f"projects/{endpoint.project}/locations/{endpoint.region}/publishers"
        if call.route.api_format == "gemini":
            method = request.url.raw_path.decode().rpartition("/models/")[2]
            return replace_request(request, f"{origin}/v1beta1/{publishers}/google/models/{method}")
        body = move_anthropic_version(request, "vertex-2023-10-16")
        if call.route.counts_tokens:
            method = "count-tokens:rawPredict"
        else:
            body.pop("model", None)
            operation = "streamRawPredict" if call.request.stream else "rawPredict"
            method = f"{quote(call.request.model, safe='@')}:{operation}"
        return replace_request(request, f"{origin}/v1/{publishers}/anthropic/models/{method}", body)

    def authenticate(self, request: httpx2.Request) -> list[str]:
        credentials, headers = self._credentials, dict[str, str]()
        if not credentials.valid:
            credentials.refresh(TokenTransport())
        credentials.apply(headers)  # The token, and the quota project if there is one.
        request.headers.update(headers)
        return [credentials.token]

    @cached_property
    def _credentials(self) -> Any:
        return load_default_credentials(scopes=[_SCOPE])[0]
