"""The report as text for a terminal. Each module renders one section."""

import sys
from typing import TextIO

from skill_tiers.core.report import Report
from skill_tiers.reporters.text.activations import render_activations
from skill_tiers.reporters.text.behavioral import render_iterations
from skill_tiers.reporters.text.findings import render_findings
from skill_tiers.reporters.text.improvements import render_generations, render_optimizations
from skill_tiers.reporters.text.iteration_comparisons import render_iteration_comparisons
from skill_tiers.reporters.text.listings import render_listings
from skill_tiers.reporters.text.mutations import render_mutations
from skill_tiers.reporters.text.routing import render_routing
from skill_tiers.reporters.text.style import TerminalStyle
from skill_tiers.reporters.text.summaries import (
    render_capabilities,
    render_change_summary,
    render_inventory,
    render_skipped_skills,
    render_tier_summaries,
)
from skill_tiers.settings import Settings

_SECTION_RENDERERS = (
    render_change_summary,
    render_inventory,
    render_skipped_skills,
    render_capabilities,
    render_iterations,
    render_iteration_comparisons,
    render_mutations,
    render_activations,
    render_generations,
    render_optimizations,
    render_findings,
    render_routing,
    render_listings,
    render_tier_summaries,
)


def render_report(report: Report, settings: Settings) -> str:
    return render_for_stream(report, sys.stdout, verbose=settings.verbose)


def render_for_stream(report: Report, stream: TextIO, *, verbose: bool) -> str:
    """Return `report` as text, in color if `stream` is a terminal."""
    style = TerminalStyle.from_stream(stream, verbose=verbose)
    return "".join(f"{line}\n" for render in _SECTION_RENDERERS for line in render(report, style))
