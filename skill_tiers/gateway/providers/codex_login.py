"""Reads the ChatGPT login that `codex login` stores.

The file is never written and its token never refreshed: a refresh token works once, so using it
here would sign the user's own Codex out.
"""

import base64
from pathlib import Path

import msgspec
from msgspec import Struct

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.api_formats.lenient_json import as_object, parse_json_or_none

LOGIN_HELP = "Run `codex login`, and pass the auth.json that it writes as --login-file."


class CodexLogin(Struct, frozen=True):
    access_token: str
    account_id: str | None = None
    id_token: str = ""
    refresh_token: str = ""

    @property
    def secrets(self) -> list[str]:
        return [self.access_token, self.id_token, self.refresh_token]

    def build_headers(self) -> dict[str, str]:
        """Return the headers with which Codex itself authenticates."""
        claims = as_object(self._parse_id_claims().get("https://api.openai.com/auth"))
        headers = {"authorization": f"Bearer {self.access_token}"}
        if account_id := self.account_id or claims.get("chatgpt_account_id"):
            headers["chatgpt-account-id"] = str(account_id)
        if claims.get("chatgpt_account_is_fedramp"):
            headers["x-openai-fedramp"] = "true"
        return headers

    def _parse_id_claims(self) -> dict[str, object]:
        try:
            payload = base64.urlsafe_b64decode(self.id_token.split(".")[1] + "==")
        except IndexError, ValueError:
            return {}
        return as_object(parse_json_or_none(payload))


class _LoginFile(Struct):
    tokens: CodexLogin | None = None


def read_codex_login(path: str) -> CodexLogin:
    """Return the login in the file at `path`, or raise a `UsageError` that quotes none of it."""
    if not path:
        raise UsageError("openai-codex needs --login-file", LOGIN_HELP)
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        login = msgspec.json.decode(text, type=_LoginFile).tokens
    except OSError as error:
        raise UsageError(
            f"--login-file {path} cannot be read: {error.strerror}", LOGIN_HELP
        ) from None
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise UsageError(f"--login-file {path} is not a Codex login: {error}", LOGIN_HELP) from None
    if not (login and login.access_token):
        raise UsageError(f"--login-file {path} has no tokens.access_token", LOGIN_HELP)
    if not all(value.isascii() and value.isprintable() for value in login.build_headers().values()):
        raise UsageError(f"--login-file {path} has a token that is not printable ASCII", LOGIN_HELP)
    return login
