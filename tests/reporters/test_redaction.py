import pytest
from msgspec import structs

from skill_tiers.core.transcript import Step, ToolCall
from skill_tiers.reporters import FILE_FORMATS
from skill_tiers.reporters.json_report import encode_report
from skill_tiers.reporters.redaction import redact_report
from tests.reporters import sample

SECRET = "a1B2" * 9
TOKEN = f"ghp_{SECRET}"


@pytest.mark.parametrize("format_name", ["json", "jsonl", "github", *FILE_FORMATS])
def test_stored_report_is_redacted_in_every_format(project, format_name):
    project.write(".skill-tiers/report.json", encode_report(sample.make_report(f"uses {TOKEN} ")))
    project.write(".skill-tiers/trial/outputs/page.html", f"KEY={TOKEN}")
    output = project.run("report", "--format", format_name).out
    page = (project.root / ".skill-tiers/report.html").read_text("utf-8")
    assert "KEY=ghp_****" in page
    assert ("uses ghp" in output, SECRET in output + page) == (True, False)


def test_tier_report_is_redacted_when_printed_and_stored(project):
    project.skill()
    case = {"id": TOKEN, "prompt": "p", "expectations": ["x"]}
    project.write("evals/csv-table/evals.json", {"evals": [case]})
    output = project.run("lint", "--json").out
    assert "ghp_****" in output
    assert SECRET not in output + (project.root / ".skill-tiers/report.json").read_text()


def test_redact_report_uses_argument_name_to_recognise_secret():
    login = ToolCall("1", "login", {"password": "hunter2hunter2"})
    trial = structs.replace(
        sample.make_report().trials[0], steps=(Step(source="agent", tool_calls=(login,)),)
    )
    [redacted] = redact_report(structs.replace(sample.make_report(), trials=[trial])).trials
    assert redacted.steps[0].tool_calls[0].arguments == {"password": "*" * 14}


def test_redact_report_keeps_names_that_look_like_base64():
    report = sample.make_report("DataAnalysis2024")
    assert redact_report(report) == report
