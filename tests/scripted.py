"""The scripted model and a gateway, as fixtures. Import the ones that a test file uses."""

from contextlib import ExitStack

import httpx2
import pytest

from skill_tiers.gateway.gateway import Gateway
from skill_tiers.gateway.providers import upstream
from skill_tiers.gateway.scripted import ScriptedModel
from skill_tiers.gateway.spending.budget import Budget


@pytest.fixture
def scripted(monkeypatch):
    """Yield a function that starts a scripted model, with this process's retry delays shortened."""
    monkeypatch.setattr(upstream, "BACKOFF_SECONDS", (0.001,) * len(upstream.BACKOFF_SECONDS))
    with ExitStack() as stack:
        yield lambda script: stack.enter_context(ScriptedModel(script))


@pytest.fixture
def gateway():
    with Gateway(Budget(max_cost=100, max_tokens=10**8)) as running:
        yield running


def create_session_client(session):
    """Return an HTTP client on the session's socket, like that of an agent in a sandbox."""
    transport = httpx2.HTTPTransport(uds=str(session.socket), verify=False)
    return httpx2.Client(transport=transport, base_url="http://gateway", timeout=60)
