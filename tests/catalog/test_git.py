"""A checked repository cannot make our git commands run its programs."""

import os
import shutil

import pytest

from tests.project import Project


@pytest.fixture
def program(tmp_path_factory):
    """A script that passes its input through, and leaves a file named `ran` beside itself."""
    path = tmp_path_factory.mktemp("program") / "post-index-change"
    path.write_text(f"#!/bin/sh\ntouch '{path.with_name('ran')}'\n[ $# = 0 ] && cat\nexit 0\n")
    path.chmod(0o755)
    return path


def configure_programs(repository, program, driver):
    for key in ("filter.{}.clean", "filter.{}.smudge", "diff.{}.textconv", "diff.{}.command"):
        repository.git("config", key.format(driver), str(program))
    for key in ("core.fsmonitor", "diff.external"):
        repository.git("config", key, str(program))
    repository.git("config", f"filter.{driver}.required", "true")
    repository.git("config", "core.hooksPath", str(program.parent))
    for path in repository.root.glob("skills/*/SKILL.md"):
        os.utime(path, (1, 1))  # Makes git compare the content, and refresh the index.


@pytest.mark.parametrize("driver", ["plain", "With=sign.and.dots"])
@pytest.mark.parametrize("location", [".", "vendor"])
def test_changed_runs_no_filter_hook_or_diff_driver(project, program, driver, location):
    repository = Project(project.root / location, project.capsys)
    repository.write(".gitattributes", f"* filter={driver} diff={driver}\n")
    repository.skill("unchanged")
    repository.skill("edited")
    repository.commit()
    project.commit()
    repository.skill("edited", body="Other text.")
    configure_programs(repository, program, driver)
    report = project.report("check", "--changed", "HEAD")
    assert not program.with_name("ran").exists()
    assert [skill["name"] for skill in report["skills"]] == ["edited"]
    repository.git("status")
    assert program.with_name("ran").exists()


def test_missing_object_is_not_fetched_with_the_repository_program(project, program):
    project.skill()
    project.commit()
    blob = project.git("rev-parse", "HEAD:skills/csv-table/SKILL.md").stdout.strip()
    shutil.rmtree(project.root / ".git/objects" / blob[:2])
    project.git("config", "remote.origin.url", str(project.root))
    project.git("config", "remote.origin.promisor", "true")
    project.git("config", "remote.origin.uploadpack", str(program))
    project.skill(body="Other text.")
    assert project.run("check", "--changed", "HEAD").code == 2
    assert not program.with_name("ran").exists()
