"""The model providers, under the names that pydantic-ai gives them where it has one."""

from msgspec import Struct

from skill_tiers.core.gateway import ApiFormat
from skill_tiers.gateway.providers.clouds import CloudPlatform
from skill_tiers.gateway.providers.clouds.aws import Bedrock
from skill_tiers.gateway.providers.clouds.azure import Azure
from skill_tiers.gateway.providers.clouds.google import Vertex

OAUTH_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"
OAUTH_CLI = "claude"
BEARER_VARIABLES = (
    OAUTH_VARIABLE,
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "AZURE_OPENAI_AD_TOKEN",
)
"""Sent as `Authorization: Bearer`, whatever the provider's `key_header`."""


class ModelProvider(Struct, frozen=True):
    base_url: str
    """Empty for self-hosted software."""
    key_variables: tuple[str, ...]
    """The first that is set is used."""
    api_format: ApiFormat = "chat"
    url_variable: str = ""
    vendor: str = ""
    """If this is an alias that shares another provider's account, that provider."""
    key_header: str = "authorization"
    client: str = ""
    """The pydantic-ai provider that writes our own requests, if not the one of this name."""
    price_list: str = ""
    """The provider's id in genai-prices, if not its vendor's name."""
    platform: type[CloudPlatform] | None = None
    """Its default credentials are used if no key variable is set."""
    cli: str = ""
    """For a subscription, the command of the only agent that may use it."""
    uses_login_file: bool = False
    headers: dict[str, str] = {}
    renamed_parameters: dict[str, str] = {}
    """The request keys that it rejects, each with the key that it takes instead."""
    cli_aliases: tuple[str, ...] = ()
    """Model names that the vendor's CLI resolves, and that its API does not know."""


def _define_openai_provider(api_format: ApiFormat, vendor: str = "") -> ModelProvider:
    url = "https://api.openai.com/v1"
    return ModelProvider(url, ("OPENAI_API_KEY",), api_format, "OPENAI_BASE_URL", vendor)


def _define_azure_provider(api_format: ApiFormat, client: str, vendor: str = "") -> ModelProvider:
    variables = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    return ModelProvider(
        "",
        variables,
        api_format,
        "AZURE_OPENAI_ENDPOINT",
        vendor,
        key_header="api-key",
        client=client,
        platform=Azure,
    )


def _define_copilot_provider(api_format: ApiFormat, vendor: str = "") -> ModelProvider:
    variables = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
    return ModelProvider(
        "https://api.githubcopilot.com",
        variables,
        api_format,
        "COPILOT_API_URL",
        vendor,
        cli="copilot",
        headers={"copilot-integration-id": "copilot-developer-cli"},
    )


_CLAUDE_ALIASES = ("best", "default", "fable", "haiku", "opus", "opusplan", "sonnet")
_GEMINI_ALIASES = ("auto", "flash", "flash-lite", "pro")

PROVIDERS = {
    "anthropic": ModelProvider(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", OAUTH_VARIABLE),
        "anthropic",
        "ANTHROPIC_BASE_URL",
        key_header="x-api-key",
        cli_aliases=_CLAUDE_ALIASES,
    ),
    "openai": _define_openai_provider("responses"),
    "openai-chat": _define_openai_provider("chat", vendor="openai"),
    "openai-responses": _define_openai_provider("responses", vendor="openai"),
    "google": ModelProvider(
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "gemini",
        "GOOGLE_GEMINI_BASE_URL",
        key_header="x-goog-api-key",
        cli_aliases=_GEMINI_ALIASES,
    ),
    "bedrock": ModelProvider(
        "",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "anthropic",
        "ANTHROPIC_BEDROCK_BASE_URL",
        client="anthropic",
        price_list="aws",
        platform=Bedrock,
    ),
    "vertex": ModelProvider(
        "",
        (),
        "anthropic",
        "ANTHROPIC_VERTEX_BASE_URL",
        client="anthropic",
        price_list="google",
        platform=Vertex,
    ),
    "google-cloud": ModelProvider(
        "",
        (),
        "gemini",
        "GOOGLE_VERTEX_BASE_URL",
        client="google",
        price_list="google",
        platform=Vertex,
        cli_aliases=_GEMINI_ALIASES,
    ),
    "azure": _define_azure_provider("responses", "openai"),
    "azure-chat": _define_azure_provider("chat", "openai-chat", vendor="azure"),
    "foundry": ModelProvider(
        "",
        ("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"),
        "anthropic",
        "ANTHROPIC_FOUNDRY_BASE_URL",
        key_header="x-api-key",
        client="anthropic",
        price_list="anthropic",
        platform=Azure,
        cli_aliases=_CLAUDE_ALIASES,
    ),
    "openai-codex": ModelProvider(
        "https://chatgpt.com/backend-api/codex",
        (),
        "responses",
        vendor="openai",
        cli="codex",
        uses_login_file=True,
    ),
    "github-copilot": _define_copilot_provider("chat"),
    "github-copilot-responses": _define_copilot_provider("responses", vendor="github-copilot"),
    "alibaba": ModelProvider(
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        ("ALIBABA_API_KEY", "DASHSCOPE_API_KEY"),
    ),
    "cerebras": ModelProvider("https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",)),
    "crusoe": ModelProvider("https://api.inference.crusoecloud.com/v1", ("CRUSOE_API_KEY",)),
    "deepseek": ModelProvider("https://api.deepseek.com", ("DEEPSEEK_API_KEY",)),
    "fireworks": ModelProvider("https://api.fireworks.ai/inference/v1", ("FIREWORKS_API_KEY",)),
    "groq": ModelProvider(
        "https://api.groq.com/openai/v1", ("GROQ_API_KEY",), client="openai-chat"
    ),
    "litellm": ModelProvider("", ("LITELLM_API_KEY",)),
    "meta": ModelProvider("https://api.meta.ai/v1", ("META_API_KEY",), "responses"),
    "mistral": ModelProvider(
        "https://api.mistral.ai/v1",
        ("MISTRAL_API_KEY",),
        client="openai-chat",
        renamed_parameters={"max_completion_tokens": "max_tokens", "seed": "random_seed"},
    ),
    "moonshotai": ModelProvider("https://api.moonshot.ai/v1", ("MOONSHOTAI_API_KEY",)),
    "nebius": ModelProvider("https://api.studio.nebius.com/v1", ("NEBIUS_API_KEY",)),
    "ollama": ModelProvider(
        "http://localhost:11434/v1", ("OLLAMA_API_KEY",), url_variable="OLLAMA_BASE_URL"
    ),
    "openrouter": ModelProvider("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "ovhcloud": ModelProvider(
        "https://oai.endpoints.kepler.ai.cloud.ovh.net/v1", ("OVHCLOUD_API_KEY",)
    ),
    "sambanova": ModelProvider("https://api.sambanova.ai/v1", ("SAMBANOVA_API_KEY",)),
    "together": ModelProvider("https://api.together.xyz/v1", ("TOGETHER_API_KEY",)),
    "vercel": ModelProvider("https://ai-gateway.vercel.sh/v1", ("VERCEL_AI_GATEWAY_API_KEY",)),
    "vllm": ModelProvider("", ("VLLM_API_KEY",), url_variable="VLLM_BASE_URL"),
    "xai": ModelProvider("https://api.x.ai/v1", ("XAI_API_KEY",), client="openai-chat"),
    "zai": ModelProvider("https://api.z.ai/api/paas/v4", ("ZAI_API_KEY",)),
}


def get_vendor(provider: str) -> str:
    return PROVIDERS[provider].vendor or provider


def find_subscription_provider(cli: str) -> str:
    """Return the provider that only the command `cli` may use, or "" if there is none."""
    return next((name for name, each in PROVIDERS.items() if cli and each.cli == cli), "")
