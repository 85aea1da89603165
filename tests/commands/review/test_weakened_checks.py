import pytest

CONFIG = "skill-tiers.yaml"
EVALS_PATH = "evals/csv-table/evals.json"
TRIGGERS_PATH = "evals/csv-table/triggers.json"
TASK = {"id": 1, "prompt": "Convert a.csv", "expectations": ["Has pipes", "Has a header"]}
OTHER_TASK = {"id": 2, "prompt": "Convert b.csv", "expectations": ["Has rows"], "min_pass": 0.9}
TRIGGER = {"query": "CSV to a table", "should_trigger": True}
OTHER_TRIGGER = {"query": "make this CSV Markdown", "should_trigger": True}


@pytest.fixture
def repository(project):
    project.skill(body="See [the guide](references/guide.md).\n")
    project.write(EVALS_PATH, {"evals": [TASK, OTHER_TASK]})
    project.write(TRIGGERS_PATH, [TRIGGER, OTHER_TRIGGER])
    project.write("evals/csv-table/test_table.py", "def test_table():\n    assert True\n")
    project.commit()
    return project


def list_messages(project):
    report = project.report("lint", "--new-since", "main")
    return [row["message"] for row in report["weakened_checks"]]


@pytest.mark.parametrize(
    ("strict", "weak", "expected"),
    [
        ("", "rules: {suppress: [{rule: dead-link, path: a, reason: b}]}", "dead-link in a: b"),
        ("", "scan: {trusted_urls: [{url: 'https://a.invalid/', reason: b}]}", "trusted URL"),
        ("", "trigger: {allow_collisions: [{skills: [a, b], reason: c}]}", "collision of a, b"),
        ("", "rules: {ignore: [dead-*]}", "turned off: dead-"),
        ("", "rules: {select: [dead-link]}", "rules turned off"),
        ("", "rules: {severity: {dead-link: note}}", "dead-link lowered from error to note"),
        ("", "exclude: [drafts]", "new exclude pattern drafts"),
        ("", "skills: [skills]", "skills narrowed to skills"),
        ("strict: true", "", "strict relaxed from true to false"),
        ("trigger: {routing: strict}", "", "from strict to floor"),
        ("", "trigger: {collision_similarity: 0.9}", "from 0.7 to 0.9"),
        ("behavioral: {min_pass: 0.9}", "behavioral: {min_pass: 0.5}", "from 0.9 to 0.5"),
    ],
)
def test_weaker_config_is_listed_and_stricter_is_not(repository, strict, weak, expected):
    repository.write(CONFIG, strict)
    repository.commit()
    repository.write(CONFIG, weak)
    [message] = list_messages(repository)
    assert expected in message
    repository.commit()
    repository.write(CONFIG, strict)
    assert list_messages(repository) == []


@pytest.mark.parametrize(
    ("path", "content", "expected"),
    [
        (EVALS_PATH, [OTHER_TASK], 'case 1 of csv-table ("Convert a.csv") deleted'),
        (EVALS_PATH, [TASK | {"expectations": ["Has pipes"]}, OTHER_TASK], 'header" removed'),
        (EVALS_PATH, [TASK, OTHER_TASK | {"min_pass": 0.5}], "min_pass lowered to 0.5 from 0.9"),
        (TRIGGERS_PATH, [OTHER_TRIGGER], '("CSV to a table") deleted'),
        (TRIGGERS_PATH, [TRIGGER | {"lexical": False}, OTHER_TRIGGER], "lexical: false"),
        (TRIGGERS_PATH, [TRIGGER | {"should_trigger": False}, OTHER_TRIGGER], "label reversed"),
        (TRIGGERS_PATH, None, "deleted, with 2 cases"),
        ("evals/csv-table/test_table.py", None, "test file of csv-table deleted"),
    ],
)
def test_deleted_or_relaxed_test_is_listed(repository, path, content, expected):
    if content:
        repository.write(path, {"evals": content} if path == EVALS_PATH else content)
    else:
        (repository.root / path).unlink()
    [message] = list_messages(repository)
    assert expected in message


def test_moved_reordered_or_reworded_tests_are_not_listed(repository):
    repository.write(EVALS_PATH, {"evals": [OTHER_TASK, TASK | {"prompt": "Convert c.csv"}]})
    (repository.root / "evals/csv-table").rename(repository.root / "skills/csv-table/evals")
    assert list_messages(repository) == []


def test_new_baseline_entry_is_listed(repository):
    repository.run("lint", "--record-findings")
    [message] = list_messages(repository)
    assert message.startswith("new baseline entry for dead-link in skills/csv-table/SKILL.md")


def test_suppression_added_with_its_finding_fixes_nothing(repository):
    repository.skill("other", body="See [a](references/a.md).\n")
    entry = "{rule: dead-link, path: skills/other, reason: generated}"
    repository.write(CONFIG, f"rules: {{suppress: [{entry}]}}")
    report = repository.report("lint", "--new-since", "main")
    assert (report["outcome"], report["fixed_findings"]) == ("passed", [])
