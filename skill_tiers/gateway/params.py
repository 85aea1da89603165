"""Converts a case's model parameters, which use OpenAI's names, to pydantic-ai settings."""

from collections.abc import Mapping
from typing import Any, cast

from pydantic_ai.settings import ModelSettings

from skill_tiers.core.gateway import ApiFormat

_PARAMETER_ALIASES = {
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "stop": "stop_sequences",
}
_PORTABLE_PARAMETERS = {
    *("temperature", "top_p", "top_k", "max_tokens", "stop_sequences", "seed", "logit_bias"),
    *("presence_penalty", "frequency_penalty", "parallel_tool_calls", "tool_choice"),
}
_ANTHROPIC_MAX_TOKENS = 20_000
"""That API requires a limit, and its SDK rejects the model's maximum unless it streams."""


def build_model_settings(
    api_format: ApiFormat, params: Mapping[str, Any], *, cache: bool
) -> ModelSettings:
    """Return the settings for `params`. Provider-specific ones go unchanged in `extra_body`."""
    extra = {
        _PARAMETER_ALIASES.get(key, key): value
        for key, value in params.items()
        if value is not None
    }
    settings = {key: extra.pop(key) for key in _PORTABLE_PARAMETERS & extra.keys()}
    if isinstance(stop := settings.get("stop_sequences"), str):
        settings["stop_sequences"] = [stop]
    if "tool_choice" in settings:
        settings["tool_choice"] = _convert_tool_choice(settings["tool_choice"])
    if effort := extra.pop("reasoning_effort", None):
        if api_format in ("chat", "responses"):
            settings["openai_reasoning_effort"] = effort
        else:
            settings["thinking"] = effort != "none" and effort
    if api_format == "anthropic":
        settings.setdefault("max_tokens", _ANTHROPIC_MAX_TOKENS)
        settings["anthropic_cache_messages"] = cache  # The other APIs cache by default.
    if extra:
        settings["extra_body"] = extra
    return cast(ModelSettings, settings)


def _convert_tool_choice(choice: Any) -> Any:
    """Convert any API's form of `tool_choice` to pydantic-ai's."""
    match choice:
        case {"function": {"name": name}} | {"name": name}:
            return [name]
        case {"type": kind}:
            return _convert_tool_choice(kind)
        case "any":
            return "required"
        case "auto" | "none" | "required" | list():
            return choice
    return [choice]
