import pickle

import pytest

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.providers.endpoints import Caller, resolve_endpoints
from skill_tiers.gateway.providers.keys import build_key_header

LOCAL_URL = "http://localhost:8000/v1"


def resolve_models(models, **flags):
    return resolve_endpoints([Caller(model, "agent", "claude") for model in models], **flags)


def describe_endpoints(*models, **flags):
    return [endpoint.describe() for endpoint in resolve_models(models, **flags).values()]


def test_provider_has_default_key_variable_and_url(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "k")
    assert describe_endpoints("anthropic:a", "openai-chat:b", "google:c", "ollama:llama3:8b") == [
        "ANTHROPIC_API_KEY -> https://api.anthropic.com",
        "OPENAI_API_KEY -> https://api.openai.com/v1",
        "GEMINI_API_KEY -> https://generativelanguage.googleapis.com",
        "no key -> http://localhost:11434/v1",
    ]


@pytest.mark.promise(number=10)
@pytest.mark.parametrize("flag", [{"base_urls": [LOCAL_URL]}, {"key_variables": ["MY_KEY"]}])
def test_flag_must_name_provider_when_run_has_several(flag):
    with pytest.raises(UsageError, match="anthropic and openai"):
        resolve_models(["anthropic:a", "openai:b"], **flag)


def test_provider_flag_leaves_other_providers_unchanged():
    flags = {"base_urls": [f"openai-chat={LOCAL_URL}"], "key_variables": ["openai-chat=MINE"]}
    assert describe_endpoints("openai-chat:a", "openai:b", "anthropic:c", **flags) == [
        f"MINE -> {LOCAL_URL}",
        "OPENAI_API_KEY -> https://api.openai.com/v1",
        "ANTHROPIC_API_KEY -> https://api.anthropic.com",
    ]


@pytest.mark.parametrize("value", [LOCAL_URL, f"openai={LOCAL_URL}/"])
def test_openai_apis_share_base_url_that_needs_no_key(value):
    assert (
        describe_endpoints("openai:a", "openai-chat:b", base_urls=[value])
        == [f"no key -> {LOCAL_URL}"] * 2
    )


def test_base_url_comes_from_sdk_variable(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://proxy.example")
    [endpoint] = resolve_models(["anthropic:"]).values()
    assert (endpoint.base_url, endpoint.key_missing) == ("https://proxy.example", True)


def test_oauth_token_is_used_without_api_key(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "the-token\n")
    [endpoint] = resolve_models(["anthropic:a"]).values()
    assert endpoint.oauth
    assert build_key_header(endpoint) == {"authorization": "Bearer the-token"}
    assert b"the-token" not in pickle.dumps(endpoint)


@pytest.mark.parametrize(
    ("model", "flags", "expected"),
    [
        ("gpt-4o", {}, "names no provider"),
        ("antropic:a", {}, "Did you mean 'anthropic'"),
        ("vllm:a", {}, "--base-url vllm=URL"),
        ("openai:a", {"base_urls": ["localhost:8000"]}, "not an HTTP address"),
        ("openai:a", {"base_urls": ["http://localhost:port"]}, "not an HTTP address"),
        ("openai:a", {"base_urls": ["https://me:hunter2@example.com"]}, "password"),
        ("openai:a", {"key_variables": ["sk-hunter2"]}, "not the key"),
    ],
)
def test_resolve_endpoints_error_explains_cause_without_secret(model, flags, expected):
    with pytest.raises(UsageError) as caught:
        resolve_models([model], **flags)
    assert expected in str(caught.value.args)
    assert "hunter2" not in str(caught.value.args)


def test_openrouter_model_requires_organization():
    with pytest.raises(UsageError, match="lacks the organization prefix"):
        resolve_models(["openrouter:gpt-5"])
    assert resolve_models(["openrouter:openai/gpt-5"])
