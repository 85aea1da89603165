import os
import subprocess
import sys

import pytest

from skill_tiers.core.errors import InvalidFileError

TASK = {"prompt": "Convert it.", "expected_output": "A table."}
TRIGGER = {"prompt": "A table, please.", "should_trigger": True}


def get_prompts(project, **settings):
    catalog = project.catalog(**settings)
    return {
        skill.folder.relative_to(project.root).as_posix(): [
            case.prompt for case in catalog.tests.get_cases(skill)
        ]
        for skill in catalog.skills
    }


def get_first_skill(project):
    catalog = project.catalog()
    return catalog.tests, catalog.skills[0]


def relative(project, paths):
    return sorted(path.relative_to(project.root).as_posix() for path in paths)


@pytest.mark.parametrize(
    "directory",
    [
        "evals/x",
        "plugin/evals/x",
        "plugin/skills/evals/x",
        "tests/evals/x",
        "plugin/skills/x/evals",
        "plugin/skills/x/tests",
        "plugin/skills/x/tests/evals",
        "plugin/skills/x",
    ],
)
def test_eval_file_is_found_in_every_supported_location(project, directory):
    project.skill("x", at="plugin/skills")
    project.skill("y", at="plugin/skills")
    written = [
        project.write(f"{directory}/evals.json", [TASK]),
        project.write(f"{directory}/trigger-cases.json", [TRIGGER]),
        project.write(f"{directory}/test_it.py", ""),
    ]
    catalog = project.catalog()
    (x, y), tests = catalog.skills, catalog.tests
    assert [case.prompt for case in tests.get_task_cases(x, runnable=True)] == [TASK["prompt"]]
    assert [case.prompt for case in tests.get_trigger_cases(x)] == [TRIGGER["prompt"]]
    assert tests.list_scripts(x) == (written[2],)
    assert all({path, *path.parents} & {*tests.list_test_paths(x)} for path in written)
    assert x.folder not in tests.list_test_paths(x)
    assert (tests.list_test_paths(y), tests.get_orphan_diagnostics()) == ((), [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("evals/evals.json", {"skill_name": "y", "evals": [TASK]}),
        ("tests/evals.json", [TASK | {"skill": "y"}]),
        ("evals/routing.json", [TASK | {"expected_skill": "y"}]),
        ("evals/cases/y.json", [TASK]),
        ("evals/y-evals.json", [TASK]),
        ("evals/suite/evals.json", {"skill_name": "y", "evals": [TASK]}),
        ("evals/a.json", [TASK | {"scorers": [{"name": "skill_invoked", "args": {"skill": "y"}}]}]),
    ],
)
def test_shared_file_is_assigned_to_the_skill_that_it_names(project, name, content):
    project.skill("x")
    project.skill("y")
    project.write(name, content)
    assert get_prompts(project) == {"skills/x": [], "skills/y": [TASK["prompt"]]}


def test_shared_file_defaults_to_the_only_skill(project):
    project.skill("x")
    project.write("tests/evals.json", [TASK])
    project.write("tests/test_the_website.py", "")
    tests, skill = get_first_skill(project)
    assert (len(tests.get_cases(skill)), tests.list_scripts(skill)) == (1, ())


def test_prompt_for_no_skill_is_a_near_miss_of_each_listed_skill(project):
    for name in "xyz":
        project.skill(name)
    routes = [{"prompt": str(name), "expected_skill": name} for name in ("x", None, "y")]
    project.write("evals/routing.json", routes)
    assert list(get_prompts(project).values()) == [["x", "None"], ["y", "None"], []]


def test_same_name_skills_get_their_nearest_tests(project):
    project.skill("x")
    project.skill("x", at="plugin/skills")
    project.write("evals/x/evals.json", [TASK | {"prompt": "outer"}])
    project.write("plugin/evals/x/evals.json", [TASK | {"prompt": "inner"}])
    assert get_prompts(project) == {"plugin/skills/x": ["inner"], "skills/x": ["outer"]}


def test_root_skill_and_nested_skill_keep_their_own_tests(project):
    project.write("SKILL.md", "---\nname: top\ndescription: a\n---\n")
    project.skill("x")
    project.write(
        "evals/evals.json", [TASK | {"prompt": "a"}, TASK | {"prompt": "b", "skill": "x"}]
    )
    project.write("evals/top/evals.json", [TASK | {"prompt": "c"}])
    project.write("evals/x/test_it.py", "")
    project.write("../tests/evals.json", [TASK | {"prompt": "another project's"}])
    assert get_prompts(project) == {".": ["c", "a"], "skills/x": ["b"]}
    tests, top = get_first_skill(project)
    assert tests.list_scripts(top) == ()


def test_ids_stay_distinct_across_files_and_a_linked_file_counts_once(project):
    directory = project.skill("x")
    project.write("evals/x/evals.json", [TASK])
    project.write("evals/x/edge.json", [TASK])
    (directory / "evals").symlink_to(project.root / "evals/x")
    tests, skill = get_first_skill(project)
    assert [case.id for case in tests.get_cases(skill)] == ["1", "edge-1"]


@pytest.mark.promise(number=6)
def test_test_paths_include_expected_answers_but_no_runtime_file(project):
    directory = project.skill("x", body="Run test_connection.py, then read assets/a.csv.")
    for name in ("assets/a.csv", "checks/answer.py", "test_connection.py", "test_it.sh"):
        project.write(directory / name, "")
    project.write(directory / "examples.json", [TASK])
    project.write("data/b.csv", "")
    verifier = {"kind": "verifier", "command": "true", "files": ["checks/answer.py"]}
    case = TASK | {"files": ["assets/a.csv", "data/b.csv"], "checks": [verifier]}
    project.write(directory / "evals.json", [case])
    tests, skill = get_first_skill(project)
    assert relative(project, tests.list_test_paths(skill)) == [
        "data/b.csv",
        "skills/x/checks/answer.py",
        "skills/x/evals.json",
        "skills/x/test_it.sh",
    ]


def test_script_in_a_fixture_is_not_a_test_of_the_skill(project):
    project.skill("x")
    for name in ("unit/test_a.py", "fixtures/test_b.py", "repo/test_c.py"):
        project.write(f"evals/x/{name}", "")
    project.write("evals/x/evals.json", [TASK | {"workspace": "repo"}])
    tests, skill = get_first_skill(project)
    assert relative(project, tests.list_scripts(skill)) == ["evals/x/unit/test_a.py"]


@pytest.mark.promise(number=3)
@pytest.mark.parametrize(
    ("entries", "stops_trigger"),
    [
        ([TASK | TRIGGER | {"files": ["none.csv"]}], False),
        ([TASK | {"asertions": []}], False),
        ([TASK | {"shuld_trigger": True}], True),
        ([TRIGGER | {"should_trigger": "yes"}], True),
        ([TRIGGER | {"prompt": "TODO: a prompt"}], True),
        ([TRIGGER, {"prompt": "I forgot the label."}], True),
        ([TRIGGER, "a bare string"], True),
    ],
)
def test_any_error_blocks_a_paid_run_but_only_routing_errors_block_trigger(
    project, entries, stops_trigger
):
    project.skill("x")
    project.write("evals/x/evals.json", entries)
    tests, skill = get_first_skill(project)
    with pytest.raises(InvalidFileError):
        tests.get_task_cases(skill, runnable=True)
    if stops_trigger:
        with pytest.raises(InvalidFileError):
            tests.get_trigger_cases(skill)
    else:
        assert len(tests.get_trigger_cases(skill)) == ("should_trigger" in entries[0])


def test_named_pipe_is_rejected_without_being_opened(project):
    project.skill("x")
    (project.root / "evals/x").mkdir(parents=True)
    for name in ("evals.json", "other.json"):
        os.mkfifo(project.root / "evals/x" / name)
    tests, skill = get_first_skill(project)
    with pytest.raises(
        InvalidFileError, match=r"evals\.json cannot be read: it is not a regular file"
    ):
        tests.get_trigger_cases(skill)


def test_valid_eval_file_is_parsed_without_importing_jsonschema(project):
    project.skill("x")
    project.write("evals/x/evals.json", [TASK])
    program = (
        "import sys; from skill_tiers.cli import main; "
        "sys.exit(main(['list']) or 'jsonschema' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


def test_case_marked_for_another_skill_is_kept(project):
    directory = project.skill("x")
    project.skill("y", at="skills/x")
    project.write(directory / "evals.json", [TASK | {"skill": "y"}])
    tests, skill = get_first_skill(project)
    (remark,) = tests.get_diagnostics(skill)
    assert "marked for 'y' is read as a test of 'x'" in remark.problem.message
