import pytest

from skill_tiers.gateway.scripted import call, in_turn
from tests.behavioral.harness import (
    FAILING_ANSWER,
    PASSING_ANSWER,
    SKILL_INSTRUCTION,
    build_case,
    get_statuses,
    is_offered,
)
from tests.project import DESCRIPTION
from tests.sandboxing import ISOLATING, get_sandbox_flags

OLD_RULE = "Print the rows in whatever way seems best to you at the time."
OTHER = "Draws charts of numbers. Use when the user wants a chart."
LOAD = call("load_skill", name="csv-table")


def follow_instructions(request):
    if not request.turn and "csv-table" in request.text:
        return LOAD
    return PASSING_ANSWER if SKILL_INSTRUCTION in request.text else FAILING_ANSWER


def commit_old_version(harness):
    harness.project.skill(body=OLD_RULE)
    harness.project.write("skills/csv-table/evals/notes.txt", "the answer is 42")
    harness.project.commit()
    harness.project.git("tag", "v1")
    harness.project.skill(body=SKILL_INSTRUCTION)
    harness.agent = follow_instructions


@pytest.mark.promise(number=6)
@pytest.mark.parametrize("sandbox", ISOLATING)
def test_sandbox_has_no_checks_answers_or_host_files(harness, sandbox):
    harness.sandbox = get_sandbox_flags(sandbox)
    harness.project.write("private.txt", "CANARY-host")
    harness.project.write("skills/csv-table/scripts/make.sh", "CANARY-skill")
    harness.project.write("skills/csv-table/evals/files/in.csv", "CANARY-fixture")
    harness.write_cases().unlink()
    hidden = build_case(1, "CANARY-check", files=["files/in.csv"], expected_output="CANARY-answer")
    harness.project.write("skills/csv-table/evals/evals.json", {"evals": [hidden]})
    search = (
        f"grep -rhoE 'CANARY-[a-z]+' ~ /workspace /tmp {harness.project.root} 2>/dev/null | sort -u"
    )
    harness.agent = in_turn(call("bash", command=search), PASSING_ANSWER)

    harness.run()

    found = {is_offered(r): r.results[0].split()[:2] for r in harness.agent_calls if r.results}
    assert found == {True: ["CANARY-fixture", "CANARY-skill"], False: ["CANARY-fixture"]}
    for word in ("check", "answer", "host"):
        assert not any(f"CANARY-{word}" in request.text for request in harness.agent_calls)


@pytest.mark.promise(number=6)
def test_arms_share_fixtures_and_only_with_skill_installs_skill(harness):
    harness.project.write("evals/csv-table/files/data/a.bin", bytes(range(256)))
    harness.project.write("skills/csv-table/tests/test_it.py", "assert 42")
    harness.write_cases(build_case(1, files=["files/data"]))
    harness.agent = in_turn(
        call("bash", command="cksum data/*; cd; find . -path '*skills/*' -type f"), PASSING_ANSWER
    )
    harness.run()
    seen = {is_offered(r): r.results[0].splitlines() for r in harness.agent_calls if r.results}
    assert seen[True] == [*seen[False], "./.agents/skills/csv-table/SKILL.md"]
    assert seen[False][0].endswith(" 256 data/a.bin")
    assert {request.prompt for request in harness.agent_calls} == {
        "Make table 1.\n\nIn the working directory: data"
    }


def test_contaminated_baseline_is_errored(harness):
    text = (harness.project.root / "skills/csv-table/SKILL.md").read_text()
    harness.write_cases(build_case(1, files={"notes.md": text}))
    harness.agent = in_turn(call("read_file", path="notes.md"), PASSING_ANSWER)
    baseline = harness.report()["trials"][1]
    assert (baseline["status"], baseline["stage"]) == ("errored", "arm")


@pytest.mark.parametrize(("mode", "cause"), [("offered", "never listed"), ("loaded", "never sent")])
@pytest.mark.integration
def test_unlisted_skill_fails_preflight_or_errors_trial(harness, mode, cause):
    program = (
        "import json, sys, urllib.request as u\n"
        "body = dict(model='m', messages=[dict(role='user', content='Hello')])\n"
        "u.urlopen(sys.argv[1] + '/v1/chat/completions', json.dumps(body).encode())"
    )
    blind = {"command": ["python3", "-c", program, "{gateway}"], "wires": {"chat": {}}}
    harness.project.write("skill-tiers.yaml", {"agent_definitions": {"blind": blind}})
    flags = "--agent", "blind", "--no-baseline", "--mode", mode

    stopped = harness.run(*flags)
    assert (stopped.code, harness.model.requests) == (3, [])
    assert "known-good skill" in stopped.err

    (trial,) = harness.report(*flags, "--no-probe")["trials"]
    assert (trial["status"], trial["stage"]) == ("errored", "arm")
    assert cause in trial["error"]


def test_baseline_ref_installs_old_version_and_keeps_delta_sign(harness):
    commit_old_version(harness)
    report = harness.report("--baseline", "v1")
    assert (get_statuses(report), get_statuses(report, "old_skill")) == (["passed"], ["failed"])
    assert all(trial["skill_loaded"] for trial in report["trials"])
    arms = sorted(
        path.parent.name for path in harness.results_directory.glob("iteration-1/eval-1/*/run-1")
    )
    assert arms == ["new_skill", "old_skill"]
    assert (
        harness.read_stored_json("iteration-1/benchmark.json")["run_summary"]["delta"]["pass_rate"]
        == "+1.00"
    )


@pytest.mark.integration
def test_old_version_excludes_its_tests(harness):
    commit_old_version(harness)
    harness.project.git("rm", "-r", "skills/csv-table/evals")
    harness.agent = in_turn(
        call("bash", command="find ~ -name notes.txt -o -name SKILL.md"), PASSING_ANSWER
    )
    harness.run("--baseline", "v1")
    listings = [request.results[0] for request in harness.agent_calls if request.results]
    assert [("SKILL.md" in text, "notes" in text) for text in listings] == [(True, False)] * 2


def test_baseline_previous_selects_last_version_with_different_files(harness):
    commit_old_version(harness)
    first = harness.project.git("rev-parse", "HEAD").stdout[:12]
    assert f"old_skill at {first}" in harness.run("--baseline", "previous", "--dry-run").err
    harness.project.commit()
    harness.project.write("skills/csv-table/evals/notes.txt", "the answer is 43")
    harness.project.commit()
    assert f"old_skill at {first}" in harness.run("--baseline", "previous", "--dry-run").err


def test_missing_old_version_is_usage_error(harness):
    def complaint(baseline):
        result = harness.run("--baseline", baseline)
        assert (result.code, harness.model.requests) == (2, [])
        return result.err

    assert "not in a git repository" in complaint("previous")
    harness.project.commit()
    assert "no previous version" in complaint("previous")
    assert "names no commit" in complaint("v9")
    harness.project.skill("new", OTHER)
    harness.write_cases(build_case(1), skill="new")
    assert "new has no version at HEAD" in complaint("HEAD")


def test_siblings_are_installed_in_every_arm_except_copies(harness):
    harness.project.skill("charts", OTHER)
    harness.project.skill(at="vendor")
    harness.project.write("skills/csv-table/evals/evals.json", {"evals": [build_case(1)]})
    harness.write_cases().unlink()
    harness.run("skills", "--siblings")
    seen = sorted((DESCRIPTION in r.text, OTHER in r.text) for r in harness.agent_calls)
    assert seen == [(False, True), (True, True)]


@pytest.mark.parametrize("install", ["folders", "plugin"])
@pytest.mark.parametrize("source", ["path", "git"])
@pytest.mark.integration
def test_library_adds_ungated_arm(harness, source, install):
    harness.project.skill("charts", OTHER, at="rivals")
    where = {"path": "rivals"}
    if source == "git":
        harness.project.commit()
        harness.project.git("tag", "v1")
        harness.project.git("rm", "-r", "rivals")
        where = {"git": harness.project.root.as_uri(), "ref": "v1", "subfolder": "rivals"}
    harness.write_config(libraries={"rival": {**where, "install": install}})

    report = harness.report("skills", "--library", "rival")

    assert (report["outcome"], get_statuses(report, "rival")) == ("passed", ["failed"])
    (request,) = (request for request in harness.agent_calls if OTHER in request.text)
    assert ("rival:charts" in request.text) == (install == "plugin")
    arms = sorted(
        path.parent.name for path in harness.results_directory.glob("iteration-1/eval-1/*/run-1")
    )
    assert arms == ["with_skill", "without_skill", "x_rival"]


def test_library_error_has_config_location(harness):
    harness.write_config(libraries={"rival": {"git": str(harness.project.root / "absent")}})
    (finding,) = harness.report("--library", "rival")["findings"]
    assert (finding["path"], finding["line"]) == ("skill-tiers.yaml", 4)


def test_named_fixture_quotes_arguments_and_is_not_output(harness):
    harness.project.write("fixtures/repo/a.txt", "A")
    setup = ['printf %s "$message $count" > made.txt']
    fixture = {"path": "fixtures/repo", "files": {"b.txt": "B"}, "setup": setup}
    harness.write_config(fixtures={"repo": {**fixture, "args": {"message": None, "count": 2}}})
    harness.write_cases(
        build_case(1, fixture={"name": "repo", "args": {"message": "$(echo no); 'x'"}})
    )
    harness.agent = in_turn(call("bash", command="cat a.txt b.txt made.txt"), PASSING_ANSWER)
    (trial,) = harness.report("--no-baseline")["trials"]
    assert harness.agent_calls[-1].results == ["AB$(echo no); 'x' 2"]
    assert trial["files"] == []


def test_named_fixture_rejects_paths_outside_its_directory(harness):
    harness.project.write("private.txt", "secret")
    link = harness.project.write("fixtures/repo/a.txt", "A").with_name("link")
    link.symlink_to("../../private.txt")
    harness.write_cases(build_case(1, fixture="repo"))
    for fixture in ({"path": "fixtures/repo"}, {"files": {"../up.txt": ""}}, {"path": "absent"}):
        harness.write_config(fixtures={"repo": fixture})
        assert (harness.run().code, harness.model.requests) == (2, [])


def test_setup_failure_errors_trial(harness):
    harness.write_cases(build_case(1, setup=["exit 7"]))
    trials = harness.report()["trials"]
    assert {(trial["status"], trial["stage"]) for trial in trials} == {("errored", "setup")}


def test_old_version_follows_moves_by_skill_name(harness):
    def baseline(ref):
        return harness.run("--baseline", ref, "--dry-run").err

    commit_old_version(harness)
    first = f"old_skill at {harness.project.git('rev-parse', 'HEAD').stdout[:12]}"
    harness.project.commit()
    (harness.project.root / "skills").rename(harness.project.root / "moved")
    assert first in baseline("previous")
    harness.project.commit()
    (harness.project.root / "moved").rename(harness.project.root / "again")
    harness.project.commit()
    assert first in baseline("previous")
    assert get_statuses(harness.report("--baseline", "v1"), "old_skill") == ["failed"]

    harness.project.skill(at="namesake", body="Another team's.")
    assert "no version at HEAD" in harness.run("namesake", "--baseline", "HEAD").err


def test_namespace_check_installs_skill_as_plugin(harness):
    harness.write_config(libraries={"team": {"path": "skills", "install": "plugin"}})
    loaded = {"kind": "skill_loaded", "namespace_required": True}
    harness.write_cases(build_case(1, loaded, libraries=["team"]))
    harness.agent = in_turn(call("load_skill", name="team:csv-table"), PASSING_ANSWER)
    report = harness.report()
    assert (report["outcome"], get_statuses(report, "without_skill")) == ("passed", ["failed"])


def test_resume_with_added_baseline_runs_only_baseline(harness):
    commit_old_version(harness)
    harness.agent = lambda _: PASSING_ANSWER
    harness.run("--no-baseline")
    assert "of which 1 will run" in harness.run("--baseline", "v1", "--resume").err
    assert len(harness.agent_calls) == 1
