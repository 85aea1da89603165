import pytest

from tests.trigger.catalogs import (
    GENERIC,
    SKILLS,
    add_cases,
    get_active_severities,
    get_routing_row,
    write_cases,
    write_catalog,
)

STRAY = "put the git commits in a grid"


@pytest.mark.parametrize("size", [1, 2, 3])
def test_valid_catalog_passes_strict_routing(project, size):
    write_catalog(project, list(SKILLS)[:size])
    report = project.report("trigger", "--strict", "--routing", "strict")
    assert (report["outcome"], report["findings"]) == ("passed", [])
    assert {row["rank"] for row in report["routing"] if row["should_trigger"]} == {1}
    assert len(report["routing"]) == 5 * size


@pytest.mark.parametrize("size", [1, 3])
def test_generic_description_fails_and_lists_missing_terms(project, size):
    write_catalog(project, list(SKILLS)[:size])
    project.skill("csv-table", GENERIC)
    result = project.run("trigger")
    assert result.code == 1
    assert "error[description-misses-prompts]" in result.out
    assert "the description lacks: convert, markdown, rows, spreadsheet" in result.out


def test_description_that_prefers_near_misses_fails(project):
    write_catalog(project)
    positives = ["a table of last year's sales figures by region", "the data on our many staff"]
    write_cases(project, "csv-table", positives, SKILLS["csv-table"][1])
    assert (
        get_active_severities(project.report("trigger"))["description-prefers-near-misses"]
        == "error"
    )


@pytest.mark.parametrize(
    ("flags", "severity", "code"),
    [([], "warning", 0), (["--strict"], "note", 0), (["--routing", "strict"], "error", 1)],
)
@pytest.mark.parametrize(
    ("cases", "rule"),
    [
        ({"positives": [STRAY]}, "prompt-missed"),
        ({"near_misses": ["convert a Markdown table to CSV rows"]}, "near-miss-drawn"),
    ],
)
def test_one_misrouted_prompt_fails_only_strict_routing(
    project, cases, rule, flags, severity, code
):
    write_catalog(project)
    add_cases(project, "csv-table", **cases)
    result = project.run("trigger", *flags, "--format", "json")
    assert (result.code, get_active_severities(result.json)[rule]) == (code, severity)


def test_single_false_positive_does_not_fail(project):
    write_catalog(project)
    write_cases(project, "csv-table", SKILLS["csv-table"][1], [SKILLS["csv-table"][0]])
    assert project.run("trigger", "--strict").code == 0


def test_strict_routing_requires_margin(project):
    write_catalog(project)
    add_cases(project, "csv-table", near_misses=["a table"])
    project.write("skill-tiers.yaml", "trigger: {routing: strict, margin: 50}")
    assert get_active_severities(project.report("trigger"))["margin-too-small"] == "error"


def test_prompt_missed_shows_winner_and_missing_terms(project):
    write_catalog(project)
    add_cases(project, "csv-table", [STRAY])
    [finding] = project.findings("trigger", rule="prompt-missed")
    assert finding["path"] == "evals/csv-table/trigger-cases.json"
    assert STRAY in finding["excerpt"]
    assert "goes to release-notes" in finding["message"]
    assert finding["details"][0].endswith("on git, commits")
    assert finding["details"][-1] == "the description lacks: git, commits, grid"


def test_unmatched_prompt_is_missed_in_single_skill_catalog(project):
    write_catalog(project, ["csv-table"])
    add_cases(project, "csv-table", ["zzz qqq"])
    assert "matches no skill" in project.findings("trigger", rule="prompt-missed")[0]["message"]


def test_path_argument_scores_against_whole_catalog(project):
    write_catalog(project)
    add_cases(project, "csv-table", [STRAY])
    whole, one = project.report("trigger"), project.report("trigger", "skills/csv-table")
    assert get_routing_row(one, STRAY) == get_routing_row(whole, STRAY)
    assert {row["skill"] for row in one["routing"]} == {"csv-table"}


def test_unjudged_prompts_are_counted_and_never_fail(project):
    write_catalog(project)
    add_cases(
        project, "csv-table", ["把这个做成表格", {"prompt": "make it neat", "lexical": False}]
    )
    project.skill("photo-shrink", GENERIC, extra="disable-model-invocation: true")
    result = project.run("trigger", "--strict", "--routing", "strict")
    assert result.code == 0
    assert "1 prompt (in another script than the description)" in result.out
    assert "1 prompt (marked lexical: false)" in result.out
    assert "5 prompts (the model cannot invoke the skill)" in result.out


def test_task_prompts_are_advisory(project):
    write_catalog(project, ["release-notes"])
    project.skill("csv-table", GENERIC)
    tasks = [{"prompt": text, "expectations": ["Done"]} for text in (STRAY, "zzz")]
    project.write("evals/csv-table/evals.json", {"evals": tasks})
    result = project.run("trigger", "--strict", "--routing", "strict")
    assert result.code == 0
    assert f'advisory: "{STRAY}" goes to release-notes' in result.out
    assert get_routing_row(project.report("trigger"), STRAY)["advisory"]


@pytest.mark.promise(number=1)
def test_trigger_without_cases_warns_and_checks_collisions(project):
    project.skill()
    report = project.report("trigger")
    assert (report["outcome"], get_active_severities(report)) == (
        "passed",
        {"routing-not-checked": "warning"},
    )
    project.skill("copy")
    assert get_active_severities(project.report("trigger"))["description-collision"] == "error"


@pytest.mark.promise(number=1)
def test_unreadable_file_fails_trigger(project):
    write_catalog(project)
    project.write("skills/broken/SKILL.md", "no frontmatter")
    assert get_active_severities(project.report("trigger"))["nothing-to-route-by"] == "error"
    project.write("evals/csv-table/trigger-cases.json", '{"cases": [,]}')
    assert project.run("trigger").code == 2


def test_prompt_flag_ranks_catalog(project):
    write_catalog(project)
    project.skill("csv-table", GENERIC)
    result = project.run("trigger", "--prompt", "compress the images in this changelog")
    assert result.code == 0
    assert [line.split()[:2] for line in result.out.splitlines()[1:3]] == [
        ["1", "photo-shrink"],
        ["2", "release-notes"],
    ]
    assert "compress, images" in result.out
    assert "No skill shares" in project.run("trigger", "--prompt", "zzz").out
    assert project.run("trigger", "--prompt", " ").code == 2


@pytest.mark.promise(number=9)
def test_prompt_is_escaped_and_redacted(project):
    write_catalog(project)
    token = "ghp_" + "a1b2c3d4e5f6" * 3
    add_cases(project, "csv-table", [f"\x1b[2J git commits {token}"])
    for flags in (["--verbose"], ["--format", "json"]):
        out = project.run("trigger", *flags).out
        assert "git commits" in out
        assert "\x1b" not in out
        assert token[8:] not in out


@pytest.mark.parametrize(
    ("near_miss", "reason"),
    [
        ("Sum it up, without CSV or Markdown tables.", "negates the keywords"),
        ("Convert CSV spreadsheets to Markdown charts", "the description excludes"),
    ],
)
def test_negated_or_excluded_near_miss_is_not_judged(project, near_miss, reason):
    project.skill("csv-table", SKILLS["csv-table"][0] + " Not for charts.")
    positives = ["line up the rows of this export neatly", "my sales figures need columns"]
    write_cases(project, "csv-table", positives, [near_miss, f"Please: {near_miss}"])
    report = project.report("trigger", "--routing", "strict")
    assert report["outcome"] == "passed"
    assert reason in get_routing_row(report, near_miss)["not_judged"]


@pytest.mark.parametrize(("flags", "severity"), [([], "warning"), (["--routing=strict"], "error")])
def test_low_similarity_of_description_that_agrees_with_body_is_warning(project, flags, severity):
    description = SKILLS["csv-table"][0]
    project.skill("csv-table", description, body=description)
    write_cases(project, "csv-table", ["tidy this export", "my boss likes grids"])
    severities = get_active_severities(project.report("trigger", *flags))
    assert severities["description-misses-prompts"] == severity


@pytest.mark.parametrize(("agents", "is_first"), [([], True), (["claude"], True), (["pi"], False)])
def test_when_to_use_is_scored_for_agents_that_list_it(project, agents, is_first):
    write_catalog(project)
    project.skill("csv-table", SKILLS["csv-table"][0], extra="when_to_use: For zebra quizzes.")
    add_cases(project, "csv-table", ["zebra quizzes"])
    project.write("skill-tiers.yaml", {"agents": agents})
    assert get_routing_row(project.report("trigger"), "zebra quizzes")["as_labelled"] is is_first


def test_unspaced_description_needs_fewer_terms_in_body(project):
    body = "把逗号分隔数据转为表格"  # 10 of the description's 22 bigrams.
    project.skill("csv-table", f"{body}并且校验每列类型以及宽度", body=body)
    write_cases(project, "csv-table", ["帮忙整理导出文件", "老板喜欢网状样式"])
    severities = get_active_severities(project.report("trigger"))
    assert severities["description-misses-prompts"] == "warning"
