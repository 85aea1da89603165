import pytest


def test_report_shows_only_last_run(project):
    project.skill(body="[a](gone.md)")
    project.run("lint")
    project.run("scripts")
    assert [tier["tier"] for tier in project.report("report")["tiers"]] == ["scripts"]
    assert "gone.md" not in (project.root / ".skill-tiers/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("stored", "expected_text"),
    [(None, "holds no run"), ('{"version": 2}', "Upgrade"), ("{", "corrupt")],
)
def test_report_rejects_missing_newer_or_corrupt_run(project, stored, expected_text):
    if stored:
        project.write(".skill-tiers/report.json", stored)
    result = project.run("report")
    assert (result.code, expected_text in result.err) == (2, True)


def test_list_shows_each_skills_tests(project):
    project.skill("a")
    project.skill("bare")
    project.write(
        "evals/a/evals.json", {"evals": [{"id": 1, "prompt": "p", "expectations": ["x", "y"]}]}
    )
    project.write("evals/a/triggers.json", [{"query": "q", "should_trigger": True}])
    report = project.report("list")
    assert [(case["skill"], case["id"], case["checks"]) for case in report["cases"]] == [
        ("a", "1", 2)
    ]
    assert [(row["trigger_cases"], row["tasks"]) for row in report["tests"]] == [(1, 1), (0, 0)]
    assert "evals/a/triggers.json" in project.run("list").out
    project.write("evals/a/evals.json", '{"evals": [{"prompt": "p",}]}')
    assert project.run("list").code == 2


@pytest.mark.promise(number=1)
def test_report_heading_says_not_applicable(project):
    project.skill()
    project.run("scripts", "--markdown", "r.md", "--html", "r.html")
    for name in ("r.md", "r.html"):
        assert ": not applicable" in (project.root / name).read_text("utf-8")


def test_directory_as_report_file_is_rejected_before_running(project):
    project.skill()
    result = project.run("lint", "--html", "skills")
    assert (result.code, result.out, "is a directory" in result.err) == (2, "", True)


def test_init_and_explain_print_only_json_on_stdout(project):
    result = project.run("init", "--json")
    assert (result.json["outcome"], "wrote  noxfile.py" in result.err) == ("passed", True)
    [rule] = project.report("explain", "dead-link")["rules"]
    assert (rule["name"], rule["tier"], rule["severity"]) == ("dead-link", "lint", "error")
