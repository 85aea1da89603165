import pytest

from skill_tiers.agents.rehearsal import NO_SKILL_ANSWER
from skill_tiers.core.case import MockReturn, MockTool
from skill_tiers.core.gateway import Reply, Tokens
from skill_tiers.core.sandbox import FileData
from skill_tiers.gateway.scripted import Failure, Hang, call, in_turn
from tests.agents.running import GREET, make_skill, make_task, run_scripted_agent
from tests.sandboxing import create_provider


def get_tool_results(result):
    return [tool_call.result for tool_call in result.transcript.tool_calls]


def test_builtin_agent_loads_skill_and_runs_script():
    task = make_task(workspace={"in.txt": FileData(b"in")}, setup=("git init -q && touch made",))
    result, requests = run_scripted_agent("builtin", task, GREET)
    assert result.failure is None
    assert list(requests[0].tools) == ["load_skill", "bash", "read_file", "write_file"]
    assert result.listings["greet"].status == "whole"
    assert result.transcript.skills_loaded == ("greet",)
    assert result.transcript.commands[0].endswith("/greet/scripts/greet.sh")
    assert result.transcript.answer == "Greeted."
    assert result.produced == {"greeting.txt"}
    assert {"in.txt", "made"} < set(result.snapshot.files)


def test_rehearsal_without_skill_produces_nothing():
    result, _ = run_scripted_agent("builtin", make_task(skills=()), GREET)
    assert (result.transcript.answer, result.produced) == (NO_SKILL_ANSWER, set())


def test_sandbox_starts_on_first_use():
    closed = create_provider("local")
    closed.close()
    task = make_task(skills=(make_skill(files={}),), workspace={"in.txt": FileData(b"in")})
    result, _ = run_scripted_agent(
        "builtin", task, in_turn(call("load_skill", name="greet"), "Hi."), closed
    )
    assert (result.failure, result.is_loaded("greet"), result.snapshot.files) == (
        None,
        True,
        task.workspace,
    )
    result, _ = run_scripted_agent(
        "builtin", task, in_turn(call("bash", command="true"), "Hi."), closed
    )
    assert result.failure.stage == "sandbox"


def test_tools_handle_files_and_invalid_calls():
    script = in_turn(
        call("write_file", path="-a b/é.txt", content="$(text)\n"),
        call("read_file", path="-a b/é.txt"),
        call("bash", command=f"echo out; read line; exit 3 # {'x' * 200_000}"),
        call("bash", command="yes | head -c 900000"),
        call("read_file", path="missing"),
        call("bash", cmd="true"),
        call("load_skill", name="other"),
        call("fly"),
        "Done.",
    )
    result, _ = run_scripted_agent("builtin", make_task(), script)
    _, read, failed, long, missing, *errors = get_tool_results(result)
    assert (read, failed) == ("$(text)\n", "out\n\n[exit code 3]")
    assert len(long) < 51_000
    assert "No such file" in missing
    assert [text[:6] for text in errors] == ["Error:"] * 3
    assert result.failure is None


def test_hidden_skill_loads_only_when_forced():
    hidden = make_skill(extra="disable-model-invocation: true\n")
    script = in_turn(call("load_skill", name="greet"), "Done.")
    result, _ = run_scripted_agent("builtin", make_task(skills=(hidden,)), script)
    assert (result.is_listed("greet"), result.is_loaded("greet")) == (False, False)
    result, _ = run_scripted_agent("builtin", make_task(skills=(hidden,), forced="greet"), GREET)
    assert (result.is_loaded("greet"), result.produced) == (True, {"greeting.txt"})


def test_history_is_shared_by_turns_but_not_conversations():
    task = make_task(conversations=(("One.", "Two."), ("Three.",)))
    _, requests = run_scripted_agent("builtin", task, in_turn("Yes."))
    messages = [[each.text for each in request.messages[1:]] for request in requests]
    assert messages == [["One."], ["One.", "Yes.", "Two."], ["Three."]]


def test_mock_tools_and_params_are_applied():
    mock = MockTool("bash", "A stand-in.", {"type": "object"}, (MockReturn("mocked"),))
    forced = {"type": "function", "function": {"name": "bash"}}
    params = {"temperature": 0.25, "stop": "END", "tool_choice": forced, "min_p": 0.1}
    script = in_turn(call("bash", command="touch real"), "Done.")
    result, (first, second) = run_scripted_agent(
        "builtin", make_task(tools=(mock,), params=params), script
    )
    assert (get_tool_results(result), result.produced) == (["mocked"], set())
    assert {key: first.body[key] for key in params} == params | {"stop": ["END"]}
    assert second.body["tool_choice"] == "auto"


@pytest.mark.promise(number=2)
@pytest.mark.parametrize(
    ("fields", "action", "stage", "words"),
    [
        ({}, Failure(400, "too long"), "provider", "too long"),
        ({"timeout": 0.3}, Hang(), "provider", "had not answered"),
        ({"setup": ("echo no repository >&2; false",)}, "Hi.", "setup", "no repository"),
        ({"setup": ("sleep 600",), "timeout": 0.3}, "Hi.", "timeout", "did not finish in 0.3 s"),
        ({}, call("load_skill", name="other"), "agent", "after 3 steps"),
    ],
)
def test_failure_reports_its_stage(fields, action, stage, words, monkeypatch):
    monkeypatch.setattr("skill_tiers.agents.drivers.builtin.MAX_STEPS", 3)
    result, _ = run_scripted_agent("builtin", make_task(**fields), in_turn(action))
    assert result.failure.stage == stage
    assert words in result.failure.message


def test_stop_condition_prevents_further_requests():
    script = in_turn(call("bash", command="true"), call("load_skill", name="greet"), "Done.")
    result, requests = run_scripted_agent("builtin", make_task(stop_on_load=True), script)
    assert (result.failure, result.is_loaded("greet"), len(requests)) == (None, True, 2)
    result, requests = run_scripted_agent("builtin", make_task(max_model_calls=1), script)
    assert (result.failure, result.is_loaded("greet"), len(requests)) == (None, False, 1)


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([Reply("The first half", truncated=True)], "output token limit"),
        ([Reply(" ")], "was empty"),
        ([call("bash", command="true"), Reply()], "was empty"),
    ],
)
def test_truncated_or_empty_reply_is_a_failure(replies, words):
    result, _ = run_scripted_agent("builtin", make_task(), in_turn(*replies))
    assert words in result.failure.message


def test_truncated_tool_call_ends_the_trial_without_running():
    cut_call = Reply(tool_calls=call("bash", command="touch made").tool_calls, truncated=True)
    result, requests = run_scripted_agent("builtin", make_task(), in_turn(cut_call))
    assert "output token limit" in result.failure.message
    assert (len(requests), result.produced) == (1, set())


@pytest.mark.parametrize("names", [["greet"], ["first", "second"]])
def test_loop_of_repeated_calls_is_an_agent_failure(names):
    result, requests = run_scripted_agent(
        "builtin",
        make_task(),
        lambda request: call("load_skill", name=names[request.turn % len(names)]),
    )
    assert (result.failure.stage, len(requests)) == ("agent", 7)
    assert "in a loop" in result.failure.message


def test_repeated_call_with_new_results_is_not_a_loop():
    count = call("bash", command="echo >> lines; wc -l lines")
    result, _ = run_scripted_agent("builtin", make_task(), in_turn(*[count] * 8, "Done."))
    assert result.failure is None


@pytest.mark.parametrize("forced", [None, "greet"])
def test_skill_body_is_sent_once_per_conversation(forced):
    load = call("load_skill", name="greet")
    task = make_task(conversations=(("One.",), ("Two.",)), forced=forced)
    _, requests = run_scripted_agent("builtin", task, in_turn(load, load, "Done."))
    assert [requests[i].text.count("Run scripts/greet.sh") for i in (2, 5)] == [1, 1]
    assert ("before you do anything else" in requests[0].text) == (not forced)


@pytest.mark.parametrize(
    ("prompt_tokens", "forced", "is_errored"),
    [(135, None, True), (520, None, False), (10, None, False), (180, "greet", False)],
)
def test_token_count_without_tools_is_a_provider_failure(prompt_tokens, forced, is_errored):
    script = in_turn(Reply("Hello.", tokens=Tokens(prompt_tokens, 2)))
    result, _ = run_scripted_agent("builtin", make_task(forced=forced), script)
    assert bool(result.failure) == is_errored
    assert not is_errored or "the server dropped the tools" in result.failure.message
