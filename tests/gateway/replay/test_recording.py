import json
from datetime import date

import pytest
from msgspec.structs import replace

from skill_tiers.core.errors import UsageError
from skill_tiers.gateway.gateway import Gateway
from skill_tiers.gateway.replay import recording
from skill_tiers.gateway.replay.recording import Recorder, Replayer
from skill_tiers.gateway.scripted import Failure, call, in_turn
from skill_tiers.gateway.spending.budget import Budget
from tests.gateway.traffic import MODELS, send_prompt

KEY = "real-key-0123456789"


@pytest.fixture
def trial(scripted, tmp_path, monkeypatch):
    """Return a function that runs a two-call agent, whose tool prints `output`, in a recording."""

    def run(
        recording_type,
        output="3 rows",
        system="Rules",
        day=date(2030, 1, 5),
        directory="/tmp/a",
        name="t",
    ):
        monkeypatch.setattr(recording, "get_today", lambda: day)
        gateway = Gateway(Budget(1, 10**6), recording_type(tmp_path))
        with gateway, gateway.session(run.endpoint, name=name) as session:
            session.volatile_paths["workspace"] = directory
            messages = [
                {"role": "system", "content": system},
                {"role": "user", "content": "Go"},
            ]
            for choice in send_prompt(session, messages=messages).json().get("choices", []):
                call_id = choice["message"]["tool_calls"][0]["id"]
                result = {"role": "tool", "tool_call_id": call_id, "content": output}
                send_prompt(session, messages=[*messages, choice["message"], result])
        run.spent = gateway.budget.spent
        return session

    run.model = scripted(in_turn(call("bash", command="count /tmp/a/x.csv"), f"Done with {KEY}"))
    run.endpoint = run.model.endpoint(MODELS["chat"])
    return run


@pytest.mark.promise(number=5)
def test_replay_needs_no_key_or_provider_and_recording_holds_no_key(trial, tmp_path, monkeypatch):
    monkeypatch.setenv("THE_KEY", KEY)
    trial.endpoint = replace(trial.endpoint, key_variable="THE_KEY")
    recorded = trial(Recorder).build_transcript()
    monkeypatch.delenv("THE_KEY")
    replayed = trial(Replayer)
    assert (replayed.error_message, len(trial.model.requests), trial.spent.tokens) == (None, 2, 0)
    assert replayed.build_transcript() == recorded
    assert [KEY in path.read_text() for path in tmp_path.iterdir()] == [False]


def test_replay_ignores_date_and_machine(trial):
    trial(
        Recorder,
        system="Today's date is Saturday, January 5, 2030.\n - OS Version: Linux 6.1\nIn /tmp/a",
        output="Wall time: 0.1 seconds\nMade 2030-01-05T10:00:00Z, due 2030-01-05\n"
        "-rw-r--r-- 1 ann staff 120 Jan  5 10:00 x.csv\nSat Jan  5 10:00:00 UTC 2030",
    )
    session = trial(
        Replayer,
        day=date(2031, 11, 20),
        directory="/var/b",
        system="Today's date is Thursday, November 20, 2031.\n - OS Version: Darwin\nIn /var/b",
        output="Wall time: 2.25 seconds\nMade 2031-11-20T23:59:01Z, due 2031-11-21\n"
        "-rw-r--r-- 1 bob bob 120 Nov 20 23:59 x.csv\nThu Nov 20 23:59:01 UTC 2031",
    )
    assert session.error_message is None
    assert session.build_transcript().tool_calls[0].arguments == {"command": "count /var/b/x.csv"}


@pytest.mark.promise(number=10)
@pytest.mark.parametrize(
    ("field", "old", "new"),
    [
        ("output", "3 rows", "4 rows"),
        ("output", "total 42", "total 43"),
        ("output", "1234567 rows", "1234568 rows"),
        ("output", "due 2020-01-02", "due 2020-02-01"),
        ("output", "Platform: linux", "Platform: none"),
        ("output", "-rw-r--r-- 1 a a 12 Jan  5 10:00 x", "-rw-r--r-- 1 a a 0 Jan  5 10:00 x"),
        ("system", "- csv: Counts rows.", "- csv: Counts columns."),
    ],
)
def test_changed_request_is_reported_and_not_sent(trial, field, old, new):
    trial(Recorder, **{field: f"First\n{old}\nLast"})
    session = trial(Replayer, **{field: f"First\n{new}\nLast"})
    fault = session.error_message
    assert session.has_replay_mismatch
    assert f"it was {old!r} and is now {new!r}" in fault
    assert ("the output of bash" if field == "output" else "the system") in fault
    assert len(trial.model.requests) == 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("b2a641d first", "4646018 first"),
        ("[main b2a641d] Fix", "[main 46460e8] Fix"),
        ("total 0\n-rw-r--r-- x", "total 8\n-rw-r--r-- x"),
        ("Saved to ~/tool-results/bjm5upfg0.txt", "Saved to ~/tool-results/bibnt2qkd.txt"),
        ("<shellId: 0 completed>", "<shellId: 1 completed>"),
    ],
)
def test_replay_ignores_volatile_output(trial, old, new):
    trial(Recorder, output=old)
    assert trial(Replayer, output=new).error_message is None


def test_failed_session_is_not_recorded(trial, tmp_path):
    trial.model.script = lambda request: Failure(500)
    trial(Recorder)
    with pytest.raises(UsageError, match="no recording"):
        Replayer(tmp_path)


def test_unrecorded_session_is_named(trial):
    trial(Recorder)
    session = trial(Replayer, name="../other")
    assert "nothing was recorded for ../other" in session.error_message
    assert not session.has_replay_mismatch


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda text: text[:100], "corrupt"),
        (lambda text: json.dumps(json.loads(text) | {"sections": []}), "corrupt"),
        (lambda text: json.dumps({"version": 3}), "version 3"),
    ],
)
def test_corrupt_or_newer_recording_is_named(trial, tmp_path, change, expected):
    trial(Recorder)
    [path] = tmp_path.iterdir()
    path.write_text(change(path.read_text()))
    fault = trial(Replayer).error_message
    assert expected in fault
    assert str(path) in fault
