"""One self-contained HTML page for all tiers.

Each report section has a file of macros in `templates/`. `page.html` calls those that cover the
whole run, and `skills.html` those in a skill's panel, with `rows.SECTION[skill.path]`.
"""

import base64
import hashlib
import re
from collections import defaultdict
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from skill_tiers.core.report import Report
from skill_tiers.core.results.usage_formatting import format_cost, format_tokens
from skill_tiers.core.text import escape_control_characters
from skill_tiers.reporters.change_summary import build_change_sections, format_change_headline
from skill_tiers.reporters.html.links import AnchorRegistry, index_trials_by_gate
from skill_tiers.reporters.html.previews import PreviewReader, TextBudget
from skill_tiers.reporters.overview import (
    Overview,
    format_finding_counts,
    format_location,
    get_tier_verdict,
)
from skill_tiers.settings import Settings


def render_report(report: Report, settings: Settings) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: escape_control_characters(value) if type(value) is str else value,
    )
    overview = Overview(report)
    environment.globals |= {
        "report": report,
        "overview": overview,
        "rows": _RowsBySection(overview),
        "anchors": AnchorRegistry(),
        "trials_by_gate": index_trials_by_gate(report),
        "change_headline": format_change_headline(report),
        "change_sections": build_change_sections(report),
        "text_budget": TextBudget(),
        "format_cost": format_cost,
        "format_finding_counts": format_finding_counts,
        "format_location": format_location,
        "format_tokens": format_tokens,
        "get_skill_label": overview.get_skill_label,
        "get_tier_verdict": get_tier_verdict,
        "read_preview": PreviewReader(settings.root, settings.output).read_preview,
        "split_at_code": re.compile(r"(?<!`)`([^`]+)`(?!`)").split,
    }
    style, script = _read_asset("page.css"), _read_asset("page.js")
    return environment.get_template("page.html").render(
        project=settings.reports.title or settings.root.name,
        style=style,
        script=script,
        # Even text that was left unescaped could then neither run nor make a request.
        policy=f"default-src 'none'; img-src data:; style-src {_compute_csp_hash(style)}; "
        f"script-src {_compute_csp_hash(script)}; base-uri 'none'; form-action 'none'",
    )


class _RowsBySection(dict[str, dict[str, list[Any]]]):
    """The rows of any report section by their skill's path, grouped on first use."""

    def __init__(self, overview: Overview) -> None:
        super().__init__(findings=overview.group_by_skill_path(overview.findings))
        self._overview = overview

    def __missing__(self, section: str) -> dict[str, list[Any]]:
        rows_by_path = self[section] = defaultdict(list)
        for row in getattr(self._overview.report, section):
            skill_path = row.skill_path if hasattr(row, "skill_path") else row.path
            paths = [self._overview.find_skill_path(row.skill, skill_path)]
            if section == "neighbours":
                other_path = self._overview.find_skill_path(row.other, row.other_path)
                paths = [path for path in (*paths, other_path) if path]
            for path in paths:
                rows_by_path[path].append(row)
        return rows_by_path


def _read_asset(name: str) -> Markup:
    return Markup(files(__name__).joinpath(name).read_text("utf-8"))


def _compute_csp_hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
