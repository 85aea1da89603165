import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path

import jsonschema
import junitparser
import pyromark
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec import structs

from skill_tiers.commands.schemas import build_report_schema
from skill_tiers.core.errors import Outcome
from skill_tiers.core.report import Report, SkillEntry, TierResult
from skill_tiers.reporters import FORMATS, json_report
from skill_tiers.settings import Settings
from tests.project import require
from tests.reporters import sample

MARKUP = ["<script>", "</pre>", "<img src=x>", "[a](b)", "**", "`", "|", "\n", "\r", "::error::"]
MARKUP += [
    "\x1b[2J",
    "\x00",
    "]]>",
    '"',
    "&lt;",
    "%0A",
    "@someone",
    "##[",
    "{0}",
    "\u2028",
    "é",
    " ",
]
MARKUP_TEXT = st.lists(st.sampled_from(MARKUP), min_size=1, max_size=6).map("".join)


def render_text(name, report):
    content = FORMATS[name](report, Settings(root=Path("/nowhere")))
    return content if isinstance(content, str) else content.decode()


def parse_tags(html):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(
        (tag, [name for name, _ in attributes])
    )
    parser.feed(html)
    return tags


def parse_markdown_tags(report):
    options = pyromark.Options.ENABLE_TABLES
    return parse_tags(pyromark.html(render_text("markdown", report), options=options))


@pytest.mark.promise(number=9)
@settings(max_examples=12)
@given(MARKUP_TEXT)
@pytest.mark.integration
def test_html_escapes_untrusted_text(text):
    assert parse_tags(render_text("html", sample.make_report(f"a{text}"))) == parse_tags(
        render_text("html", sample.make_report())
    )


@pytest.mark.promise(number=9)
@given(MARKUP_TEXT)
@example("##[")
def test_other_formats_escape_untrusted_text(text):
    report, plain = sample.make_report(f"a{text}"), sample.make_report()
    assert parse_markdown_tags(report) == parse_markdown_tags(plain)
    assert "@someone" not in re.sub(
        "<code>.*?</code>", "", pyromark.html(render_text("markdown", report))
    )
    assert junitparser.JUnitXml.fromstring(render_text("junit", report).encode()).failures == 2
    assert len(json.loads(render_text("sarif", report))["runs"][0]["results"]) == 2
    assert all(json.loads(line)["event"] for line in render_text("jsonl", report).splitlines())
    for name, commands in (("text", 0), ("github", 3)):
        output = render_text(name, report)
        assert sum(line.lstrip().startswith("::") for line in output.splitlines()) == commands
        assert not any(mark in output for mark in ("\x1b", "\x00", "##["))


@pytest.mark.parametrize("name", ["json", "jsonl", "github", "sarif", "junit", "markdown", "html"])
def test_every_format_shows_rehearsal_notice(name):
    assert "rehearsal" in render_text(name, sample.make_report())


def test_json_report_matches_schema_and_round_trips(tmp_path):
    text = render_text("json", sample.make_report())
    jsonschema.validate(json.loads(text), build_report_schema())
    (tmp_path / "report.json").write_text(text)
    assert json_report.load_report(tmp_path / "report.json") == sample.make_report()


def test_github_annotates_failed_gate_at_its_case():
    assert "::error file=evals/evals.json,line=4," in render_text("github", sample.make_report())


def test_github_message_starts_with_location():
    assert "::skills/a/SKILL.md:7: a" in render_text("github", sample.make_report("a"))


def test_sarif_omits_suppressed_findings_and_their_rules():
    findings = [
        sample.make_finding(rule="open"),
        sample.make_finding(rule="accepted", suppressed=True),
        sample.make_finding(rule="accepted", suppressed=True, path=""),
    ]
    [run] = json.loads(render_text("sarif", Report(findings=findings)))["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["open"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["open"]
    assert run["invocations"][0]["toolExecutionNotifications"] == []


def test_html_ids_are_unique_and_every_link_has_a_target():
    report = sample.make_report("mes compétences")
    report.findings.extend([sample.make_finding(), sample.make_finding(fingerprint="")])
    page = render_text("html", report)
    ids = re.findall(r' id="([^"]*)"', page)
    assert len(ids) == len(set(ids))
    assert all(re.fullmatch(r"[\w-]+", each, re.ASCII) for each in ids)
    assert set(re.findall(r'href="#([^"]*)"', page)) <= set(ids)


def test_github_paths_are_relative_to_repository_root(project):
    project.commit()
    settings = Settings(root=project.root / "sub")
    assert "file=sub/skills/a/SKILL.md," in FORMATS["github"](sample.make_report("a"), settings)


def test_markdown_fits_a_comment():
    findings = [sample.make_finding("表" * 300, line=line) for line in range(2000)]
    text = render_text("markdown", structs.replace(sample.make_report(), findings=findings))
    assert len(text.encode()) < 65_536
    assert "more, in the HTML and JSON reports" in text


@pytest.mark.promise(number=1)
def test_junit_marks_unchecked_skills_as_skipped():
    tiers = [
        TierResult("scripts", "", applicable=False),
        TierResult("behavioral", "", Outcome.ERRORED),
    ]
    report = Report(tiers=tiers, skills=[SkillEntry("a", "a")])
    suites = junitparser.JUnitXml.fromstring(render_text("junit", report).encode())
    assert (suites.tests, suites.skipped, suites.errors) == (3, 2, 1)


@pytest.mark.integration
def test_sarif_matches_official_schema():
    path = os.environ.get("SKILL_TIERS_SARIF_SCHEMA")
    require(path, "the SARIF 2.1.0 schema, named by SKILL_TIERS_SARIF_SCHEMA")
    report = sample.make_report("mes compétences")
    report.findings.extend(
        [sample.make_finding(path=""), sample.make_finding(owasp="AST01", repeats=(9,), rule="x")]
    )
    jsonschema.validate(
        json.loads(render_text("sarif", report)), json.loads(Path(path).read_bytes())
    )


def test_report_adds_gate_findings_to_stored_report_that_has_none(project):
    stored = structs.replace(sample.make_report(), findings=[])
    project.write(".skill-tiers/report.json", json_report.encode_report(stored))
    assert [finding["rule"] for finding in project.findings("report")] == ["gate-failed"]
