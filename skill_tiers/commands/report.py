"""`skill-tiers report`: the last run again, as HTML or in any other format."""

from msgspec import structs

from skill_tiers import reporters
from skill_tiers.catalog import Catalog
from skill_tiers.commands.skill_paths import assign_skill_paths
from skill_tiers.core.errors import UsageError
from skill_tiers.core.report import Report, combine_reports
from skill_tiers.reporters import json_report
from skill_tiers.reporters.redaction import redact_report
from skill_tiers.settings import Settings
lazy from skill_tiers.behavioral.findings import add_gate_findings
lazy from skill_tiers.behavioral.run_kinds import RUN_KINDS


def run(catalog: Catalog, settings: Settings) -> None:
    report = redact_report(_stored_report(settings))
    if not report.tiers:
        raise UsageError(f"{settings.output} holds no run", "Run a tier first, such as `check`.")
    page = settings.reports.html or reporters.write_default_page(report, settings)
    reporters.write_report_files(report, settings)
    reporters.export_report(report, settings.reports.mlflow)
    reporters.print_final_report(report, settings)
    print(f"Wrote {page}", file=settings.console)


def _stored_report(settings: Settings) -> Report:
    path = settings.output / json_report.REPORT_FILE_NAME
    report = json_report.load_report(path) if path.is_file() else Report()
    report = assign_skill_paths(add_gate_findings(report))
    if report.tiers and not settings.reports.stored:
        return report
    for kind in RUN_KINDS:
        if not getattr(report, kind.section):
            report = _append_report(report, kind.load_latest_report(settings.output, settings.root))
    return report


def _append_report(report: Report, stored: Report) -> Report:
    """Return `report` combined with `stored`, with each skill listed once."""
    stored = assign_skill_paths(stored)
    known_paths = {skill.path for skill in report.skills}
    new_skills = [skill for skill in stored.skills if skill.path not in known_paths]
    return combine_reports([report, structs.replace(stored, skills=new_skills)])
