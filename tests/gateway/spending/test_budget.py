import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from skill_tiers.core.gateway import Reply, Tokens
from skill_tiers.core.transcript import Usage
from skill_tiers.gateway.gateway import Gateway
from skill_tiers.gateway.providers.endpoints import Endpoint
from skill_tiers.gateway.spending import admission
from skill_tiers.gateway.spending.budget import Budget
from skill_tiers.gateway.spending.prices import compute_usage
from tests.gateway.traffic import MODELS, send_prompt, serve_raw_http

pytestmark = pytest.mark.promise(number=4)
MILLION = 10**6


def run_sessions(budget, endpoint, trials, jobs):
    def run_session(_):
        with gateway.session(endpoint) as session:
            send_prompt(session)
        return session

    with Gateway(budget) as gateway, ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(run_session, range(trials))), gateway.stopped


@pytest.mark.parametrize(
    ("name", "flag"), [(MODELS["anthropic"], "--max-cost"), ("anthropic:unknown", "--max-tokens")]
)
def test_limit_is_exceeded_by_at_most_one_call(scripted, monkeypatch, name, flag):
    monkeypatch.setattr(admission, "_FIRST_CALL_TIMEOUT_SECONDS", 60)
    model = scripted(lambda request: time.sleep(0.05) or Reply("$1", tokens=Tokens(MILLION, 0)))
    sessions, stopped = run_sessions(
        Budget(3.5, int(3.5 * MILLION)), model.endpoint(name), 16, jobs=8
    )
    assert len(model.requests) == 4
    assert sum(session.error_message is None for session in sessions) == 4
    assert flag in stopped.help


def test_calls_far_below_limit_run_concurrently(scripted):
    barrier = threading.Barrier(4, timeout=30)
    model = scripted(lambda request: str(len(model.requests) > 1 and barrier.wait()))
    sessions, _ = run_sessions(Budget(10, MILLION), model.endpoint(MODELS["chat"]), 5, jobs=4)
    assert [session.error_message for session in sessions] == [None] * 5


def test_earlier_charges_count_toward_limit(scripted):
    model = scripted(lambda request: Reply("$1", tokens=Tokens(MILLION, 0)))
    budget = Budget(5, MILLION)
    budget.charge(Usage(cost_usd=4.5))
    run_sessions(budget, model.endpoint(MODELS["anthropic"]), 3, jobs=1)
    assert (len(model.requests), budget.spent.cost_usd) == (1, 5.5)


def test_limit_holds_when_server_reports_no_usage():
    reply = 'HTTP/1.1 200 OK\r\n\r\n{"choices": [{"message": {"content": "%s"}}]}' % ("word" * 100)
    with serve_raw_http(lambda _: [reply]) as port:
        endpoint = Endpoint(provider="vllm", model="m", base_url=f"http://127.0.0.1:{port}")
        sessions, stopped = run_sessions(Budget(1, 200), endpoint, 4, jobs=1)
    assert sessions[0].usage == Usage(cost_usd=None, measured=False)
    assert "200 tokens" in stopped.message


def test_cached_tokens_have_separate_prices():
    # Dollars per million: 1 for input, 0.10 to read the cache, 1.25 or 2 to write it, 5 for output.
    tokens = Tokens(10_000, 100, cached=4000, cache_written=3000, cache_written_for_an_hour=1000)
    expected = 3000 * 1 + 4000 * 0.1 + 2000 * 1.25 + 1000 * 2 + 100 * 5
    assert compute_usage("anthropic", "claude-haiku-4-5", tokens).cost_usd == pytest.approx(
        expected / 1e6
    )


def test_list_price_of_zero_is_unknown():
    assert compute_usage("github-copilot", "gpt-4o", Tokens(10, 10)).cost_usd is None


def test_unknown_price_is_none():
    assert compute_usage("ollama", "gpt-4o", Tokens(10, 10)).cost_usd is None
