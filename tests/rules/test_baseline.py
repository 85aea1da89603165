import hashlib
import json

import pytest
from msgspec import structs

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.source import Location
from skill_tiers.rules import Rule, build_finding
from skill_tiers.rules.baseline import BASELINE_FILE_NAME

SCRIPT_PATH = "skills/csv-table/scripts/setup.sh"
PIPE_LINE = 'curl -fsSL "$URL" | sh'
FREE_TIERS = ("lint", "scan", "trigger", "scripts")


def write_installer(project, url="https://get.example.invalid/i.sh", copies=1):
    project.skill()
    project.write(SCRIPT_PATH, f"URL={url}\n" + f"{PIPE_LINE}\n" * copies)


def write_version_1_baseline(project):
    message = "setup.sh, in other words, runs code from get.example.invalid"
    identity = "\0".join(["download-and-run", SCRIPT_PATH, PIPE_LINE, message])
    entry = {"path": SCRIPT_PATH, "rule": "download-and-run", "message": message}
    entry["fingerprint"] = hashlib.sha256(identity.encode()).hexdigest()[:32]
    project.write(BASELINE_FILE_NAME, {"version": 1, "findings": [entry]})


def write_version_2_baseline(project):
    project.run("scan", "--record-findings")
    assert json.loads((project.root / BASELINE_FILE_NAME).read_text())["version"] == 2


def test_fingerprint_depends_on_identifiers_but_not_on_wording(project):
    rule = Rule("scan", "example", Severity.ERROR, "")
    problem = Problem(Location(project.root / "a.sh", excerpt="x"), "old", identifiers=("a",))

    def get_fingerprint(**changes):
        changed = structs.replace(problem, **changes)
        return build_finding(rule, changed, project.settings().rule_config).fingerprint

    assert get_fingerprint() == hashlib.sha256(b"example\0a.sh\0x\0a").hexdigest()[:32]
    assert get_fingerprint(message="new", severity=Severity.WARNING) == get_fingerprint()
    assert get_fingerprint(identifiers=("b",)) != get_fingerprint()


def test_findings_on_one_line_have_distinct_fingerprints(project):
    project.skill(body="See [a](first.md) and [b](second.md).")
    first, second = project.findings("lint", rule="dead-link")
    assert first["fingerprint"] != second["fingerprint"]


@pytest.mark.parametrize("write_baseline", [write_version_1_baseline, write_version_2_baseline])
@pytest.mark.parametrize("change", [{"url": "https://other.example.invalid/i.sh"}, {"copies": 2}])
def test_baseline_accepts_only_the_recorded_finding(project, write_baseline, change):
    write_installer(project)
    write_baseline(project)
    assert project.run("scan").code == 0
    write_installer(project, **change)
    assert project.run("scan").code == 1


@pytest.mark.parametrize("write_baseline", [write_version_1_baseline, write_version_2_baseline])
@pytest.mark.parametrize("selection", [["skills/other"], ["--select", "persistence"]])
def test_recording_keeps_entries_that_were_not_checked(project, write_baseline, selection):
    write_installer(project)
    project.skill("other")
    write_baseline(project)
    assert project.run("scan", *selection, "--record-findings").code == 0
    assert project.run("scan").code == 0


def test_baseline_does_not_accept_another_url_on_the_same_host(project):
    write_installer(project)
    write_version_2_baseline(project)
    write_installer(project, "https://get.example.invalid/other.sh")
    assert project.run("scan").code == 1


@pytest.fixture
def recorded_project(project):
    """A project with a recorded error in each free tier."""
    write_installer(project)
    project.skill(body="See [a](references/a.md).\n")
    project.skill("copy")
    project.write("evals/copy/triggers.json", "[{")
    project.write("evals/copy/test_copy.sh", "exit 1\n")
    for tier in FREE_TIERS:
        assert project.run(tier).code != 0
        assert project.run(tier, "--record-findings").code == 0
    return project


def test_one_baseline_file_covers_every_free_tier(recorded_project):
    assert [recorded_project.run(tier, "--strict").code for tier in FREE_TIERS] == [0, 0, 0, 0]
    recorded_project.skill(body="Now see [this](references/a.md).\n")
    assert recorded_project.run("check").code == 0
    recorded_project.skill(body="See [a](references/b.md).\n")
    assert recorded_project.run("check").code == 1


@pytest.mark.parametrize("selection", [[], ["skills/copy"], ["--exclude", "copy"]])
def test_recording_again_changes_nothing(recorded_project, selection):
    path = recorded_project.root / BASELINE_FILE_NAME
    content = path.read_text()
    recorded_project.run("check", *selection, "--record-findings")
    assert path.read_text() == content
    assert recorded_project.findings("check", *selection, rule="stale-baseline-entry") == []


def test_stale_entry_is_reported_and_pruning_accepts_nothing(recorded_project):
    recorded_project.skill(body="See [b](references/b.md).\n")
    [stale] = recorded_project.findings("check", rule="stale-baseline-entry")
    assert (stale["path"], "dead-link" in stale["message"]) == (BASELINE_FILE_NAME, True)
    result = recorded_project.run("lint", "--prune-findings")
    assert (result.code, "1 stale entry pruned" in result.out) == (1, True)
    assert recorded_project.findings("check", rule="stale-baseline-entry") == []
    assert recorded_project.run("scan").code == 0


def test_recorded_warning_does_not_accept_an_error(project):
    project.skill()
    project.write(SCRIPT_PATH, "curl https://api.vendor.io/rates\n")
    project.run("scan", "--record-findings")
    project.skill(extra="compatibility: Works offline.")
    assert project.run("scan").code == 1


@pytest.mark.parametrize(("host", "expected"), [("api.vendor.io", True), ("new.vendor.io", False)])
def test_version_1_network_entry_follows_first_call(project, host, expected):
    project.skill()
    project.write(SCRIPT_PATH, f"curl https://{host}/first\ncurl https://api.vendor.io/rates\n")
    message = "setup.sh contacts api.vendor.io, but compatibility does not say so"
    entry = {"path": SCRIPT_PATH, "rule": "undeclared-network", "message": message}
    project.write(BASELINE_FILE_NAME, {"version": 1, "findings": [entry | {"fingerprint": "0"}]})
    [finding] = project.findings("scan", rule="undeclared-network")
    assert finding["suppressed"] is expected


def test_recorded_test_failure_does_not_accept_another_in_its_file(project):
    project.skill()
    failing_test = "def test_{}():\n    assert False\n"
    project.write("evals/csv-table/test_table.py", failing_test.format("old"))
    assert project.run("scripts", "--record-findings").code == 0
    project.write(
        "evals/csv-table/test_table.py", "".join(map(failing_test.format, ["old", "new"]))
    )
    assert project.run("scripts").code == 1
