"""Which credential goes where, and the errors for one that is missing or malformed."""

import asyncio
import json

import httpx2
import pytest

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.api_formats import parse_reply
from skill_tiers.gateway.providers.clouds.aws import Bedrock
from skill_tiers.gateway.providers.codex_login import read_codex_login
from skill_tiers.gateway.providers.endpoints import Caller, resolve_endpoints
from tests.credentials.mock_service import encode_frame
from tests.project import require

SECRET = "dummy-Zq81x7PLw04rTb5NcY"
LOGIN = json.dumps({"tokens": {"access_token": SECRET, "account_id": "account-1"}}, indent=2)


def describe_endpoint(model, role="agent", cli="", **flags):
    [endpoint] = resolve_endpoints([Caller(model, role, cli)], **flags).values()
    return endpoint.describe()


@pytest.mark.parametrize(
    ("model", "variable", "value", "expected"),
    [
        ("bedrock:m", "AWS_REGION", "eu-west-1", "bedrock-runtime.eu-west-1.amazonaws.com"),
        (
            "vertex:m",
            "ANTHROPIC_VERTEX_PROJECT_ID",
            "p",
            "//aiplatform.googleapis.com in p, global",
        ),
        ("azure:m", "AZURE_OPENAI_ENDPOINT", "https://r.invalid/", "https://r.invalid/openai/v1"),
        ("azure:m", "AZURE_OPENAI_ENDPOINT", "https://r.invalid/openai/v1/", "invalid/openai/v1"),
        ("foundry:m", "ANTHROPIC_FOUNDRY_RESOURCE", "r", "//r.services.ai.azure.com/anthropic"),
    ],
)
def test_cloud_url_comes_from_environment(service, monkeypatch, model, variable, value, expected):
    with pytest.raises(UsageError, match="has no") as raised:
        describe_endpoint(model)
    assert variable in raised.value.help
    monkeypatch.setenv(variable, value)
    assert expected in describe_endpoint(model)


@pytest.mark.parametrize("model", ["openai-codex:m", "github-copilot:m"])
@pytest.mark.parametrize(("role", "cli"), [("judge", ""), ("agent", "opencode"), ("model", "")])
def test_subscription_provider_is_refused_to_other_callers(model, role, cli):
    with pytest.raises(UsageError, match="is a subscription that only"):
        describe_endpoint(model, role, cli)


def test_subscription_token_is_recognized_in_any_variable(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "sk-ant-oat01-dummy")
    assert describe_endpoint("anthropic:m", cli="claude").startswith("ANTHROPIC_AUTH_TOKEN")
    assert describe_endpoint("anthropic:m", "judge").startswith("ANTHROPIC_API_KEY")


@pytest.mark.promise(number=5)
def test_login_file_is_accepted_from_user_config_only(harness, monkeypatch, tmp_path):
    config = {"behavioral": {"login_file": str(tmp_path / "auth.json")}}
    path = harness.project.write("skill-tiers.yaml", config)
    arguments = ["behavioral", "--agent", "codex", "--dry-run", "--sandbox", "local"]
    result = harness.project.run(*arguments)
    assert result.code == 2
    assert "login_file may not be set in a project's config" in result.out + result.err
    monkeypatch.setenv("SKILL_TIERS_USER_CONFIG", str(path.move(tmp_path / "user.yaml")))
    harness.write_config(base_url=["https://elsewhere.invalid"])
    expected = f"login in {tmp_path / 'auth.json'} -> https://elsewhere.invalid (agent codex)"
    assert expected in harness.project.run(*arguments).err


def test_login_file_is_not_read_unless_named(harness, monkeypatch, tmp_path):
    (tmp_path / "auth.json").write_text(LOGIN)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    flags = ["--sandbox", "local", "--base-url", harness.model.url]
    result = harness.project.run("behavioral", "--agent", "codex:openai-codex:m", *flags)
    assert (result.code, harness.model.requests) == (2, [])
    assert "needs --login-file" in result.out + result.err


@pytest.mark.parametrize(
    "content",
    [LOGIN[:-5].encode(), LOGIN.encode("utf-16"), b'{"OPENAI_API_KEY": "a"}', b"[]", b""],
)
def test_read_codex_login_error_names_file_without_secret(tmp_path, content):
    (path := tmp_path / "auth.json").write_bytes(content)
    with pytest.raises(UsageError, match=r"auth\.json") as raised:
        read_codex_login(str(path))
    assert SECRET not in raised.value.message


def test_read_codex_login_accepts_bom_and_crlf(tmp_path):
    (path := tmp_path / "auth.json").write_text(LOGIN, encoding="utf-8-sig", newline="\r\n")
    assert read_codex_login(str(path)).build_headers()["chatgpt-account-id"] == "account-1"


def test_missing_extra_is_named_before_any_call(harness, service, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setattr(Bedrock, "library", "uninstalled.module")
    result = harness.project.run("behavioral", "--model", "bedrock:m", "--base-url", service.url)
    assert result.code == 2
    assert "skill-tiers[bedrock]" in result.out + result.err


@pytest.mark.integration
def test_bedrock_exception_frame_becomes_error_event():
    require(Bedrock.is_library_installed(), "the bedrock extra")
    headers = {":message-type": "exception", ":exception-type": "throttlingException"}
    response = httpx2.Response(
        200,
        headers={"content-type": "application/vnd.amazon.eventstream"},
        content=encode_frame(headers, {"message": "Too many requests"}),
    )

    async def read_stream():
        return b"".join([chunk async for chunk in Bedrock(None).decode_stream(response)])

    content = asyncio.run(read_stream())
    assert parse_reply("anthropic", content).error == "Too many requests"
    assert b"rate_limit_error" in content


def test_mistral_gets_its_own_parameter_names(harness):
    harness.write_config(params={"max_tokens": 50, "seed": 7})
    harness.run("--model", "mistral:mistral-large-latest", "--no-baseline")
    body = harness.agent_calls[0].body
    assert (body["max_tokens"], body["random_seed"]) == (50, 7)
    assert not {"max_completion_tokens", "seed"} & body.keys()
