"""A recording holds no recognized secret, and still replays."""

import json

import pytest
from msgspec.structs import replace

from skill_tiers.gateway.api_formats import parse_reply
from skill_tiers.gateway.gateway import Gateway
from skill_tiers.gateway.replay.recording import Recorder, Replayer
from skill_tiers.gateway.scripted import call, in_turn
from skill_tiers.gateway.spending.budget import Budget
from tests.gateway.traffic import MODELS, send_prompt

pytestmark = pytest.mark.promise(number=5)
TOKEN_BODY = "Zq7Lm2Xc9Vb4Nk8Rt3Wy6Pd1Hs5Jf0Ga7Ue2"
TOKEN = "ghp" + f"_{TOKEN_BODY}"
PASSWORD = "w7Kq/2xVn9=Lp4Tz"


@pytest.fixture
def converse(scripted, tmp_path):
    """Return a function that sends each prompt through a recorder or a replayer."""

    def run(recording_type, reply, *prompts, api_format="chat", stream=False, workspace="/w/1"):
        endpoint = scripted(in_turn(reply)).endpoint(MODELS[api_format])
        gateway = Gateway(Budget(1, 10**6), recording_type(tmp_path))
        with gateway, gateway.session(endpoint) as session:
            session.volatile_paths["workspace"] = workspace
            for prompt in prompts:
                send_prompt(session, prompt, stream)
        return session

    return run


def assert_not_recorded(directory, secret, api_format="chat"):
    [path] = directory.glob("*.json")
    text = path.read_text()
    replies = [
        parse_reply(api_format, recorded["reply"].encode())
        for recorded in json.loads(text)["calls"]
    ]
    assert secret[:8] not in text + repr(replies)
    assert secret[-8:] not in text + repr(replies)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api_format", MODELS)
@pytest.mark.parametrize(
    ("prompt", "secret"), [(f"Use {TOKEN}", TOKEN_BODY), (f"password: {PASSWORD}", PASSWORD)]
)
def test_secret_copied_from_request_is_restored_in_replay(
    converse, tmp_path, prompt, secret, api_format, stream
):
    reply = replace(call("bash", command=f'login "{secret}"'), text=f"It is {secret}.")
    options = {"api_format": api_format, "stream": stream}
    recorded = converse(Recorder, reply, prompt, f"Again: {secret}", **options)
    assert_not_recorded(tmp_path, secret, api_format)
    replayed = converse(Replayer, "unused", prompt, f"Again: {secret}", **options)
    assert replayed.error_message is None
    assert replayed.build_transcript() == recorded.build_transcript()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api_format", MODELS)
def test_secret_only_in_reply_is_replayed_as_dummy(converse, tmp_path, api_format, stream):
    reply = replace(call("login", password=PASSWORD), text=TOKEN)
    options = {"api_format": api_format, "stream": stream}
    converse(Recorder, reply, "Go", f"Used {PASSWORD}", **options)
    assert_not_recorded(tmp_path, TOKEN_BODY, api_format)
    assert_not_recorded(tmp_path, PASSWORD, api_format)
    replayed = converse(Replayer, "unused", "Go", "Used x0Xx/0xXx0=Xx0Xx", **options)
    assert replayed.error_message is None
    assert replayed.build_transcript().tool_calls[0].arguments == {"password": "x0Xx/0xXx0=Xx0Xx"}


@pytest.mark.parametrize(
    "code",
    [
        "token = config.access_token_v2",
        'url = "postgres://app:postgres@db/postgres"',
        '{"url":"http://db:80","to":"a@b"}',
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB",
    ],
)
def test_code_that_resembles_secret_is_replayed_unchanged(converse, code):
    converse(Recorder, call("write", content=code), "Go", code)
    replayed = converse(Replayer, "unused", "Go", code)
    assert replayed.error_message is None
    assert replayed.build_transcript().tool_calls[0].arguments == {"content": code}


def test_secret_after_volatile_text_is_restored(converse):
    converse(Recorder, TOKEN, f"Wall time: 1.5 then {TOKEN}")
    replayed = converse(Replayer, "unused", f"Wall time: 12.25 then {TOKEN}")
    assert (replayed.error_message, replayed.build_transcript().answer) == (None, TOKEN)


def test_change_beside_secret_is_reported_without_secret(converse):
    converse(Recorder, "Done", f"3 rows for {TOKEN}")
    replayed = converse(Replayer, "unused", f"4 rows for {TOKEN}")
    assert replayed.has_replay_mismatch
    assert TOKEN_BODY not in replayed.error_message


def test_path_split_across_stream_events_is_relocated(converse):
    converse(Recorder, "/tmp/first/workspace", "Go", stream=True, workspace="/tmp/first/workspace")
    replayed = converse(Replayer, "unused", "Go", stream=True, workspace="/tmp/second")
    assert replayed.build_transcript().answer == "/tmp/second"


def test_behavioral_replays_command_that_uses_secret_from_fixture(project, scripted):
    project.skill()
    project.write("evals/csv-table/files/config.txt", f"{TOKEN}\n")
    checks = [{"kind": "contains", "file": "count.txt", "value": "1"}]
    case = {"prompt": "Count it.", "files": ["files/config.txt"], "checks": checks}
    project.write("evals/csv-table/evals.json", {"evals": [case]})
    script = in_turn(
        call("load_skill", name="csv-table"),
        call("bash", command="cat config.txt"),
        call("bash", command=f"grep -c {TOKEN} config.txt | tee count.txt"),
        f"Found {TOKEN}.",
    )
    endpoint = ("--model", "openai-chat:m", "--base-url", scripted(script).base_url("openai-chat"))
    arguments = ("behavioral", *endpoint, "--sandbox", "local", "--no-baseline")
    assert project.run(*arguments, "--record", "recording").code == 0
    assert_not_recorded(project.root / "recording", TOKEN_BODY)
    assert project.run(*arguments, "--replay", "recording").code == 0
