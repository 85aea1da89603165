"""Each credential completes a judged trial, with the real CLI and the vendor's own library."""

import base64
import json
import time
from functools import partial
from urllib.parse import parse_qs

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from skill_tiers.agents.rehearsal import follow_skill
from tests.behavioral.harness import JUDGED_CHECK, PASSING_ANSWER, SKILL, build_case, get_statuses
from tests.credentials.mock_service import (
    is_signed_with,
    require_headers,
    strip_path_prefix,
    translate_bedrock,
    translate_vertex,
)
from tests.project import require
from tests.sandboxing import get_sandbox_flags

pytestmark = [pytest.mark.integration, pytest.mark.promise(number=5)]

SECRET = "dummy-Zq81x7PLw04rTb5NcY"
BEARER = f"Bearer {SECRET}"
CLAUDE = "claude-haiku-4-5"
BEDROCK_MODEL = "bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0"


@pytest.fixture
def run_trial(harness, service, monkeypatch):
    """Return a function that runs one judged trial, and asserts that it passes with no leak."""
    harness.write_cases(build_case(1, JUDGED_CHECK, "contains_text: seen.txt:HOME"))
    # The agent saves all that it can see of its credentials.
    command = "(env; cat ~/.codex/auth.json) > seen.txt; true"
    harness.agent = partial(follow_skill, skill=SKILL, command=command, answer=PASSING_ANSWER)

    def run(agent, *flags, url_path="", expected_error="", **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        flags = ["--agent", agent, "--base-url", service.url + url_path, *flags]
        flags += [*get_sandbox_flags("bubblewrap"), "--no-baseline", "--format", "json"]
        result = harness.project.run("behavioral", *flags)
        assert SECRET not in result.out + result.err
        if expected_error:
            assert (result.code, harness.model.requests) == (3, [])
            assert expected_error in result.out + result.err
            return result
        assert (result.code, get_statuses(result.json)) == (0, ["passed"]), result.out
        assert (service.rejected, len(harness.judge_calls)) == ([], 1)
        stored = b"".join(harness.read_stored_files().values())
        assert SECRET.encode() not in stored
        assert b"[key removed]" not in stored
        return result

    return run


def require_module(name):
    try:
        __import__(name)
    except ImportError:
        require(False, f"the extra that has {name}")


def test_auth_token_is_sent_as_bearer(run_trial, service):
    service.verify = require_headers(authorization=BEARER)
    result = run_trial(f"claude:{CLAUDE}", ANTHROPIC_AUTH_TOKEN=SECRET)
    assert f"ANTHROPIC_AUTH_TOKEN -> {service.url} (agent claude, judge)" in result.err


@pytest.mark.parametrize("flags", [["--judge", "claude"], []])
def test_claude_subscription_is_sent_only_with_claude_code_requests(
    run_trial, service, harness, flags
):
    service.verify = require_headers(authorization=BEARER)
    run_trial("claude", *flags, CLAUDE_CODE_OAUTH_TOKEN=SECRET)
    for request in service.accepted:
        assert request.headers["user-agent"].startswith("claude-cli/")
        assert "oauth" in request.headers["anthropic-beta"]
    assert harness.judge_calls[0].tools == {}


def test_agent_and_judge_use_different_credentials(run_trial, service):
    service.verify = lambda request: (
        require_headers(authorization=BEARER)
        if request.headers["user-agent"].startswith("claude-cli/")
        else require_headers(x_api_key=SECRET + "2")
    )(request)
    flags = ["--api-key-env", "agent=CLAUDE_CODE_OAUTH_TOKEN"]
    run_trial(
        f"claude:{CLAUDE}", *flags, CLAUDE_CODE_OAUTH_TOKEN=SECRET, ANTHROPIC_API_KEY=SECRET + "2"
    )


@pytest.mark.parametrize(
    ("secret_key", "expected_error"),
    [(SECRET, ""), (SECRET[::-1], "refused the default AWS credentials")],
)
def test_bedrock_request_is_signed(run_trial, service, secret_key, expected_error):
    require_module("botocore")
    service.translate = translate_bedrock
    service.verify = lambda request: (
        is_signed_with(request, "DUMMYACCESSKEY", SECRET, "eu-west-1")
        and request.headers["x-amz-security-token"] == f"{SECRET}-session"
    )
    run_trial(
        f"claude:{BEDROCK_MODEL}",
        expected_error=expected_error,
        AWS_REGION="eu-west-1",
        AWS_ACCESS_KEY_ID="DUMMYACCESSKEY",
        AWS_SECRET_ACCESS_KEY=secret_key,
        AWS_SESSION_TOKEN=f"{SECRET}-session",
    )


def test_bedrock_api_key_is_sent_as_bearer(run_trial, service):
    require_module("botocore")
    service.translate, service.verify = translate_bedrock, require_headers(authorization=BEARER)
    result = run_trial(
        f"builtin:{BEDROCK_MODEL}", AWS_REGION="us-east-1", AWS_BEARER_TOKEN_BEDROCK=SECRET
    )
    assert "price unknown" not in result.err


@pytest.mark.parametrize(
    "agent", [f"claude:vertex:{CLAUDE}@20251001", "gemini:google-cloud:gemini-2.5-flash"]
)
def test_vertex_token_is_obtained_once_from_service_account(run_trial, service, tmp_path, agent):
    key, issued = rsa.generate_private_key(65537, 2048), []
    encoding = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    account = {
        "type": "service_account",
        "project_id": "my-project",
        "client_email": "tests@example.invalid",
        "private_key": key.private_bytes(*encoding, serialization.NoEncryption()).decode(),
        "token_uri": f"{service.url}/token",
    }
    (tmp_path / "service-account.json").write_text(json.dumps(account))

    def issue_token(request):
        message, _, signature = parse_qs(request.content)[b"assertion"][0].rpartition(b".")
        signature = base64.urlsafe_b64decode(signature + b"==")
        key.public_key().verify(signature, message, padding.PKCS1v15(), hashes.SHA256())
        issued.append(request)
        return {"access_token": SECRET, "expires_in": 3600}

    service.issue_token, service.translate = issue_token, translate_vertex
    service.verify = require_headers(authorization=BEARER)
    result = run_trial(agent, GOOGLE_CLOUD_PROJECT="my-project", GOOGLE_CLOUD_LOCATION="us-east5")
    assert len(issued) == 1
    assert "price unknown" not in result.err


def test_missing_cloud_identity_stops_run_before_any_call(run_trial):
    error = "application default credentials could not be loaded"
    run_trial(f"builtin:vertex:{CLAUDE}", expected_error=error, GOOGLE_CLOUD_PROJECT="my-project")


@pytest.mark.parametrize(
    ("agent", "variable", "header"),
    [
        ("codex:azure:gpt-5.5", "AZURE_OPENAI_API_KEY", "api_key"),
        ("builtin:azure-chat:gpt-4o", "", ""),
        (f"claude:foundry:{CLAUDE}", "", ""),
        (f"builtin:foundry:{CLAUDE}", "ANTHROPIC_FOUNDRY_API_KEY", "x_api_key"),
    ],
)
def test_azure_takes_key_or_else_entra_token(run_trial, service, agent, variable, header):
    def issue_token(request):
        assert request.headers["x-identity-header"] == "dummy-identity-header"
        assert "ai.azure.com" in request.target
        return {"access_token": SECRET, "expires_on": int(time.time()) + 86400}

    require_module("azure.identity")
    url_path = "/anthropic" if "foundry" in agent else ""
    service.issue_token, service.translate = issue_token, strip_path_prefix(url_path or "/openai")
    service.verify = require_headers(**{header: SECRET} if header else {"authorization": BEARER})
    run_trial(agent, url_path=url_path, **{variable: SECRET} if variable else {})


def test_chatgpt_login_is_sent_only_with_codex_requests(run_trial, service, harness, tmp_path):
    tokens = {"access_token": SECRET, "refresh_token": f"{SECRET}-2", "account_id": "account-1"}
    (login := tmp_path / "auth.json").write_text(content := json.dumps({"tokens": tokens}))
    service.translate = strip_path_prefix("/backend-api/codex", "/v1")
    service.verify = require_headers(authorization=BEARER, chatgpt_account_id="account-1")
    result = run_trial("codex", "--login-file", login, url_path="/backend-api/codex")
    assert f"the ChatGPT login in {login} -> " in result.err
    assert all(each.headers["originator"].startswith("codex") for each in service.accepted)
    assert (harness.judge_calls[0].tools, login.read_text()) == ({}, content)


def test_github_token_is_sent_with_copilot_requests(run_trial, service, harness):
    service.translate = strip_path_prefix("", "/v1")
    service.verify = require_headers(
        authorization=BEARER, copilot_integration_id="copilot-developer-cli"
    )
    result = run_trial("copilot:gpt-4.1", GH_TOKEN=SECRET)
    assert "(agent copilot, judge copilot)" in result.err
    assert harness.judge_calls[0].tools == {}


@pytest.mark.parametrize(
    "judge", ["opencode:openai-chat:judge", "pi:openai-chat:judge", "gemini:gemini-2.5-flash"]
)
def test_other_agent_cli_judges_with_no_tools(run_trial, service, harness, judge):
    service.verify = lambda request: SECRET in str(request.headers)
    model, url_path = ("google:m", "") if "gemini" in judge else ("openai-chat:m", "/v1")
    flags = ["--judge", judge, "--api-key-env", "MY_KEY"]
    run_trial(f"builtin:{model}", *flags, url_path=url_path, MY_KEY=SECRET)
    assert harness.judge_calls[0].tools == {}
