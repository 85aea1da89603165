from collections import Counter

import pytest
from jsonschema import Draft202012Validator

from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.settings import load_settings
from skill_tiers.settings.fields import iter_leaf_fields
from skill_tiers.settings.schema import build_config_schema


def load_project_settings(project, *arguments, invoked_from=None):
    return load_settings(arguments, project.root, invoked_from or project.root)


def test_flags_override_project_config_which_overrides_user_config(project, monkeypatch):
    user = project.write("../user.yaml", "jobs: 1\ntimeout: 1\nbehavioral: {repeat: 7}\n")
    monkeypatch.setenv("SKILL_TIERS_USER_CONFIG", str(user))
    project.write("skill-tiers.yaml", "jobs: 2\ntimeout: 2\nbehavioral: {max_cost: 3}\n")
    settings = load_project_settings(project, "--timeout", "3")
    assert (settings.jobs, settings.timeout) == (2, 3)
    assert (settings.behavioral.repeat, settings.behavioral.max_cost) == (7, 3)
    assert load_project_settings(project, "--no-config").jobs == 1


def test_float_flag_accepts_missing_leading_zero(project):
    assert load_project_settings(project, "--timeout", ".5").timeout == 0.5


def test_exclude_flag_appends_and_include_flag_replaces(project):
    project.write("skill-tiers.yaml", "exclude: [a]\ninclude: [a]\n")
    settings = load_project_settings(project, "--exclude", "b", "--include", "b")
    assert (settings.exclude, settings.include) == (("a", "b"), ("b",))


def test_paths_resolve_against_root_or_working_directory(project):
    project.write("skill-tiers.yaml", "output: results\n")
    settings = load_project_settings(
        project, "one", "--strict", "two", invoked_from=project.root / "sub"
    )
    assert settings.paths == (project.root / "sub/one", project.root / "sub/two")
    assert settings.output == project.root / "results"


@pytest.mark.parametrize("text", ["", "# nothing\n", "rules:\n  suppress:\nlint:\n"])
def test_empty_config_gives_defaults(project, text):
    project.write("skill-tiers.yaml", text)
    assert load_project_settings(project).rules == project.settings().rules


@pytest.mark.parametrize(
    ("text", "expected_text", "line"),
    [
        ("jobs: 2\nstrcit: true\n", "Did you mean 'strict'?", 2),
        ("rules:\n  Ignore: [a]\n", "Did you mean 'ignore'?", 2),
        ('strict: "true"\n', "without quotes", 1),
        ("jobs: 0\n", "minimum of 1", 1),
        ("jobs: 1\njobs: 2\n", "set twice", 2),
        ("rules:\n  suppress:\n    - {rule: a, path: b}\n", "has no 'reason'", 3),
        ("rules:\n  suppress:\n    - {rule: a, path: b, reason: ' '}\n", "reason", 3),
        ("changed: main\n", "unknown key 'changed'", 1),
        ("output: ../elsewhere\n", "inside the project", 1),
        ("output: .git/hooks\n", "inside the project", 1),
    ],
)
def test_config_error_is_located(project, text, expected_text, line):
    project.write("skill-tiers.yaml", text)
    with pytest.raises(InvalidFileError) as raised:
        load_project_settings(project)
    [problem] = raised.value.problems
    assert expected_text in f"{problem.message} {problem.help}"
    assert problem.location.line == line


def test_misspelled_config_name_is_rejected(project):
    project.write("skill-tiers.yml", "strict: true\n")
    with pytest.raises(InvalidFileError, match="is not read"):
        load_project_settings(project)


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [(["--stirct"], "'--strict'"), (["--jobs", "0"], ">= 1"), (["--jobs"], "one argument")],
)
def test_invalid_flag_error_names_the_cause(project, arguments, expected_text):
    with pytest.raises(UsageError) as raised:
        load_project_settings(project, *arguments)
    assert expected_text in f"{raised.value.message} {raised.value.help}"


def test_flags_are_unique():
    assert max(Counter(field.flag for field in iter_leaf_fields() if field.flag).values()) == 1


def test_config_schema_matches_metaschema():
    assert (
        list(
            Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(
                build_config_schema()
            )
        )
        == []
    )
