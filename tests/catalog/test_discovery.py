import pytest

from skill_tiers.catalog import discovery
from skill_tiers.core.errors import UsageError

SKILL = "---\nname: top\ndescription: At the root.\n---\nText.\n"


def get_names(skills):
    return sorted(skill.name for skill in skills)


def test_skills_are_found_at_any_depth_hidden_nested_and_at_the_root(project):
    project.write("SKILL.md", SKILL)
    project.skill("deep", at="plugins/a/skills/group")
    project.skill("hidden", at=".claude/skills")
    project.skill("outer")
    project.skill("inner", at="skills/outer")
    project.skill("tests")
    project.skill("in-a-category", at="skills/test")
    project.skill("in-a-plugin", at="plugins/e2e/skills")
    assert len(project.catalog().selected) == 8


@pytest.mark.parametrize(
    "parent",
    [
        "node_modules/a",
        "env/lib",
        "ignored",
        ".skill-tiers/a",
        "tests/a",
        "skills/real/evals/files",
    ],
)
def test_skipped_directory_is_searched_when_named_as_a_path(project, parent):
    project.skill("real")
    project.write(".gitignore", "ignored/\n")
    project.write("env/pyvenv.cfg", "")
    project.commit()
    project.skill("other", at=parent)
    assert get_names(project.catalog().selected) == ["real"]
    assert get_names(project.catalog(paths=(project.root / parent,)).selected) == ["other"]


def test_ignore_rule_does_not_hide_a_tracked_skill(project):
    project.skill("tracked")
    project.commit()
    project.write(".gitignore", "skills/\n")
    assert get_names(project.catalog().selected) == ["tracked"]


def test_symlinked_skill_counts_once_and_symlink_loop_terminates(project):
    directory = project.skill("real")
    (project.root / ".claude").mkdir()
    (project.root / ".claude/skills").symlink_to("../skills")
    (project.root / "skills/alias").symlink_to("real")
    (project.root / "skills/loop").symlink_to("loop")
    (project.root / "skills/up").symlink_to("..")
    assert [skill.folder for skill in project.catalog().selected] == [directory]


def test_symlink_to_a_skill_outside_the_project_is_followed(project):
    outside = project.skill("linked", at="../elsewhere")
    (project.root / "linked").symlink_to(outside)
    assert get_names(project.catalog().selected) == ["linked"]


@pytest.mark.promise(number=1)
def test_empty_catalog_is_a_usage_error_that_names_the_path(project):
    result = project.run("lint")
    assert result.code == 2
    assert f"no skill was found in {project.root}" in result.err


@pytest.mark.parametrize("path", ["skills/a", "skills/a/SKILL.md", "skills/a/notes.txt", "evals/a"])
def test_path_selects_its_skill_and_keeps_the_whole_catalog(project, path):
    project.skill("a")
    project.skill("b")
    project.write("skills/a/notes.txt", "")
    project.write("evals/a/test_a.py", "assert True")
    catalog = project.catalog(paths=(project.root / path,))
    assert (get_names(catalog.selected), get_names(catalog.skills)) == (["a"], ["a", "b"])


def test_include_and_exclude_match_names_and_paths(project):
    for name in ("pdf-fill", "pdf-read", "docx"):
        project.skill(name)
    catalog = project.catalog(include=("pdf-*",), exclude=("skills/pdf-read",))
    assert get_names(catalog.selected) == ["pdf-fill"]
    with pytest.raises(UsageError, match="leave none"):
        get_names(project.catalog(include=("xlsx",)).selected)


def test_root_skill_files_exclude_git_and_output_directories(project):
    project.write("SKILL.md", SKILL)
    project.write("node_modules/a/index.js", "")
    project.commit()
    project.run("lint")
    [skill] = project.catalog().selected
    assert [file.name for file in skill.files] == ["SKILL.md", "node_modules/a/index.js"]


def test_skills_setting_limits_the_catalog(project):
    project.skill("a")
    project.skill("b")
    project.skill("sample", at="docs")
    catalog = project.catalog(skills=(project.root / "skills",), paths=(project.root / "skills/a",))
    assert (get_names(catalog.selected), get_names(catalog.skills)) == (["a"], ["a", "b"])


def test_root_skill_files_exclude_only_local_environments_outside_git(project):
    project.write("SKILL.md", SKILL)
    project.write(".nox/tests/bin/activate", f"VIRTUAL_ENV={project.root / '.nox/tests'}")
    project.write(".nox/shipped/bin/activate", "VIRTUAL_ENV=/elsewhere/.nox/shipped")
    [skill] = project.catalog().selected
    assert [file.name for file in skill.files] == [".nox/shipped/bin/activate", "SKILL.md"]


def test_path_without_skills_is_reported_when_another_has_some(project):
    project.skill("a")
    project.write("skills/b/SKILLS.md", SKILL)
    assert "no skill was found in skills/b" in project.run("lint", "skills/a", "skills/b").err


def test_unread_parent_config_is_reported_in_a_subdirectory(project, monkeypatch):
    project.write("skill-tiers.yaml", "strict: true")
    directory = project.skill()
    assert "is not read" not in project.run("lint").err
    monkeypatch.chdir(directory)
    assert "skill-tiers.yaml is not read" in project.run("lint").err


@pytest.mark.parametrize("marker", ["pyvenv.cfg", "conda-meta/history"])
@pytest.mark.parametrize("directory", ["plugin", "plugin/skills", "plugin/skills/lib"])
def test_environment_marker_does_not_hide_a_skill(project, marker, directory):
    project.skill("lib", at="plugin/skills")
    project.write(f"{directory}/{marker}", "")
    assert get_names(project.catalog().selected) == ["lib"]


@pytest.mark.parametrize("name", ["node_modules", "site-packages", "__pycache__", ".tox"])
def test_directory_name_does_not_hide_a_skill(project, name):
    project.skill(name)
    assert get_names(project.catalog().selected) == [name]


@pytest.mark.parametrize("storage", ["tests", "evals", "fixtures", "a/testdata", "node_modules"])
@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("skills/hidden", "group/hidden"),
        ("skills/group/hidden", "group/hidden"),
        ("hidden", "group/hidden"),
        ("skills/group", "group"),
        (".claude/skills", "group"),
    ],
)
def test_symlink_into_a_skipped_directory_does_not_hide_a_skill(project, storage, link, target):
    project.skill("hidden", at=f"{storage}/group")
    (project.root / link).parent.mkdir(parents=True, exist_ok=True)
    (project.root / link).symlink_to(project.root / storage / target)
    catalog = project.catalog()
    assert (get_names(catalog.selected), catalog.list_skipped_skills()) == (["hidden"], [])


def test_snapshots_and_outputs_in_a_skill_creator_workspace_are_fixtures(project):
    project.skill("mail", at="skills/acme-workspace")
    project.write("skills/mail-workspace/old-skill-snapshot/SKILL.md", SKILL)
    project.skill("draft", at="skills/mail-workspace/iteration-2/outputs")
    catalog = project.catalog()
    assert (get_names(catalog.selected), len(catalog.list_skipped_skills())) == (["mail"], 2)


def test_symlink_to_a_test_directory_keeps_its_skills_fixtures(project):
    directory = project.skill("real")
    project.skill("sample", at="evals/real/files")
    (directory / "evals").symlink_to("../../evals/real")
    assert get_names(project.catalog().selected) == ["real"]


def test_output_setting_does_not_hide_the_tracked_files_of_a_skill(project):
    project.write("SKILL.md", SKILL)
    project.write("scripts/run.sh", "true")
    project.write("skill-tiers.yaml", "output: scripts")
    project.commit()
    assert "3 files" in project.run("scan").out


def create_skipped_skills(project):
    project.write("skill-tiers.yaml", "skills: [skills]\nexclude: [b]\noutput: skills/out")
    project.write(".gitignore", "built/")
    project.git("init")
    parents = ["skills", "skills", "docs", "skills/out", "tests", "built/x", "node_modules/x"]
    for name, parent in zip("abcdefg", parents, strict=True):
        project.skill(name, at=parent)


def test_report_names_each_skipped_skill_and_its_reason(project):
    create_skipped_skills(project)
    rows = project.report("check")["skipped_skills"]
    assert {row["path"]: row["reason"] for row in rows} == {
        "skills/b/SKILL.md": "exclude",
        "docs/c/SKILL.md": "skills",
        "skills/out/d/SKILL.md": "output",
        "tests/e/SKILL.md": "fixture",
        "built/x/f/SKILL.md": "git-ignored",
        "node_modules/x/g/SKILL.md": "dependency",
    }


@pytest.mark.parametrize(
    "report_format", ["text", "json", "jsonl", "github", "html", "markdown", "junit", "sarif"]
)
def test_every_format_counts_skipped_skills(project, report_format):
    create_skipped_skills(project)
    output = project.run("scan", "--format", report_format).out
    assert "6 skills left out: 1 exclude, 1 skills, 1 output, 1 fixture" in output


def test_list_shows_each_skipped_skill(project):
    create_skipped_skills(project)
    assert ["docs/c/SKILL.md", "skills"] in map(str.split, project.run("list").out.splitlines())


def test_skipped_directory_over_the_limit_is_reported_as_unsearched(project, monkeypatch):
    monkeypatch.setattr(discovery, "MAX_SKIPPED_DIRECTORIES", 2)
    project.skill()
    project.skill("deep", at="node_modules/a/b/c/d")
    assert "1 skipped directory too large to search" in project.run("lint").out


def test_lowercase_skill_file_without_frontmatter_is_skill_only_among_skills(project):
    for directory in ("bench/arms/first", "my-skills/.opencode/commands", "skills/second"):
        project.write(f"{directory}/skill.md", "# Notes\n")
    project.write("wiki/store/skill.md", "---\ntitle: Skills\n---\n")
    paths = {finding["path"] for finding in project.findings("lint")}
    assert paths == {"skills/second/skill.md"}
