"""Run the ratchet against the routing file and the refs of --new-since and --changed."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from skill_tiers.catalog import Catalog
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Finding, Problem, Severity
from skill_tiers.core.formatting import format_list
from skill_tiers.core.skill import Skill
from skill_tiers.core.source import Location
from skill_tiers.rules import RuleGroup
from skill_tiers.settings import Settings
from skill_tiers.trigger.document import SkillDocument
from skill_tiers.trigger.ratchet import (
    CatalogSnapshot,
    RoutingRegression,
    find_regressions,
    ratchet_rule,
)
from skill_tiers.trigger.routing_file import read_routing_file, write_routing_file
from skill_tiers.trigger.snapshots import (
    build_base_snapshot,
    build_current_snapshot,
    build_revision_snapshot,
    get_snapshot_key,
)


@dataclass(frozen=True)
class RoutingFileState:
    path: Path
    snapshot: CatalogSnapshot
    current: CatalogSnapshot


routing_file_rule = RuleGroup[RoutingFileState]("trigger")


@routing_file_rule("routing-record-behind", Severity.NOTE)
def check_routing_file_outdated(file_state: RoutingFileState) -> Iterator[Problem]:
    """The ratchet guards only the positives that the routing file has."""
    unguarded = [
        document.name
        for key, (document, positives) in file_state.current.items()
        if set(positives)
        - set(file_state.snapshot[key].positives if key in file_state.snapshot else ())
    ]
    if unguarded:
        yield Problem(
            Location(file_state.path),
            f"the routing file lacks positives of {format_list(unguarded)}",
            "Run `trigger --record-routing` and commit the file.",
        )


def check_regressions(
    catalog: Catalog, documents: Mapping[Skill, SkillDocument], settings: Settings
) -> tuple[list[Finding], str]:
    """Return the regression findings and a summary phrase, or write the routing file if asked."""
    path = settings.root / settings.trigger.record
    file_name = format_path(path, settings.root)
    if settings.trigger.record_routing:
        for skill in catalog.skills:
            catalog.tests.get_trigger_cases(skill)  # A broken file would silently drop its cases.
        write_routing_file(path, build_current_snapshot(catalog, documents))
        return [], f"recorded in {file_name}"

    has_file = not settings.no_config and os.path.lexists(path)
    if not has_file and settings.changed is None and settings.new_since is None:
        return [], ""
    current, findings = build_current_snapshot(catalog, documents), []
    baselines = {file_name: read_routing_file(path)} if has_file else {}
    if has_file:
        findings += routing_file_rule.run(
            RoutingFileState(path, baselines[file_name], current), settings.rule_config
        )
    # A routing file that equals the current snapshot accepts regressions since the ref.
    if baselines.get(file_name) != current:
        if settings.changed not in (None, settings.new_since):
            baselines = {str(settings.changed): build_base_snapshot(catalog, current)} | baselines
        if base := catalog.base_revision:
            baselines = {base.ref: build_revision_snapshot(base, catalog)} | baselines

    skills = {get_snapshot_key(skill, catalog): skill for skill in documents}
    named = {get_snapshot_key(skill, catalog) for skill in catalog.named}
    reported = set()
    for baseline_name, snapshot in baselines.items():
        for change in find_regressions(snapshot, current):
            involved = {change.key, *(competitor for _, competitor in change.lost_prompts)}
            if change.key not in reported and not named.isdisjoint(involved):
                reported.add(change.key)
                regression = RoutingRegression(skills[change.key], change, baseline_name, current)
                findings += ratchet_rule.run(
                    regression, settings.rule_config, change.current_document.name
                )
    return findings, f"compared with {format_list(baselines)}"
