"""The trigger tier: check that each description attracts its own prompts and no others."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from skill_tiers.catalog import Catalog
from skill_tiers.core.case import Case
from skill_tiers.core.errors import InvalidFileError, UsageError
from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Finding, Problem
from skill_tiers.core.formatting import format_count
from skill_tiers.core.report import Report, TierResult
from skill_tiers.core.results.routing import Routing
from skill_tiers.core.skill import Skill
from skill_tiers.rules.rule import build_input_findings
from skill_tiers.rules.samples import downgrade_sample_errors
from skill_tiers.settings import Settings
from skill_tiers.trigger.case_quality import case_quality_rule
from skill_tiers.trigger.collisions import check_collisions
from skill_tiers.trigger.coverage import RoutingCoverage, coverage_rule
from skill_tiers.trigger.document import SkillDocument, build_documents
from skill_tiers.trigger.gates import RoutingGateInput, gate_rule
from skill_tiers.trigger.measurement import SkillMeasurement, measure_skills, rank_skills
from skill_tiers.trigger.nearest_skills import rank_siblings
from skill_tiers.trigger.regression_check import check_regressions

__all__ = ["compute_routing", "find_collisions", "rank_siblings", "run"]


def run(catalog: Catalog, settings: Settings) -> Report:
    """Check routing, collisions and regressions, or rank the catalog for `--prompt`."""
    documents = build_documents(catalog.skills, settings)
    paths = {skill: format_path(skill.folder, settings.root) for skill in documents}
    if settings.trigger.prompt is not None:
        return _build_ranking_report(documents, paths, settings.trigger.prompt)

    cases, errors = _collect_cases(catalog)
    measurements = measure_skills(documents, cases)
    labelled_measurements = [
        measurement for measurement in measurements if not measurement.advisory
    ]
    findings = coverage_rule.run(
        RoutingCoverage(catalog.selected, labelled_measurements), settings.rule_config
    )
    for measurement in labelled_measurements:
        findings += gate_rule.run(
            RoutingGateInput(measurement, settings.trigger, settings.strict),
            settings.rule_config,
            measurement.document.name,
        )
        findings += case_quality_rule.run(
            measurement, settings.rule_config, measurement.document.name
        )
    collisions, pairs = check_collisions(documents, catalog.selected, settings)
    regressions, comparison = check_regressions(catalog, documents, settings)
    summary = [
        format_count(len(catalog.selected), "skill"),
        *_format_totals(labelled_measurements),
        comparison,
    ]
    return Report(
        tiers=[TierResult("trigger", ", ".join(filter(None, summary)))],
        findings=[
            *downgrade_sample_errors(
                findings + collisions + regressions, catalog.skills, settings.rule_config
            ),
            *build_input_findings("trigger", errors, settings.rule_config),
        ],
        routing=[
            structs.replace(prompt.row, skill_path=paths[measurement.skill])
            for measurement in measurements
            for prompt in measurement.prompts
        ],
        skill_routing=[
            structs.replace(measurement.metrics, skill_path=paths[measurement.skill])
            for measurement in measurements
        ],
        neighbours=pairs,
    )


def compute_routing(catalog: Catalog) -> list[Routing]:
    """Return the lexical routing of each prompt of the selected skills, without gating."""
    documents = build_documents(catalog.skills, catalog.settings)
    cases, errors = _collect_cases(catalog)
    if errors:
        raise InvalidFileError(*errors)
    measurements = measure_skills(documents, cases)
    return [prompt.row for measurement in measurements for prompt in measurement.prompts]


def find_collisions(catalog: Catalog) -> list[Finding]:
    """Return the findings of the collision check for the selected skills."""
    documents = build_documents(catalog.skills, catalog.settings)
    return check_collisions(documents, catalog.selected, catalog.settings)[0]


def _collect_cases(catalog: Catalog) -> tuple[Mapping[Skill, Sequence[Case]], list[Problem]]:
    """Return each selected skill's trigger cases, or else its tasks, and the errors in them."""
    cases, errors = {}, list[Problem]()
    for skill in catalog.selected:
        try:
            skill_cases = catalog.tests.get_trigger_cases(skill) or catalog.tests.get_task_cases(
                skill
            )
        except InvalidFileError as error:
            errors += error.problems
        else:
            if skill.description:
                cases[skill] = skill_cases
    return cases, list(dict.fromkeys(errors))


def _format_totals(labelled_measurements: Sequence[SkillMeasurement]) -> list[str]:
    """Return the summary phrases for the totals over all skills."""

    def sum_metric(field: str) -> int:
        return sum(getattr(measurement.metrics, field) for measurement in labelled_measurements)

    metrics = []
    if positives := sum_metric("positives"):
        metrics.append(
            f"{sum_metric('ranked_first'):,} of {format_count(positives, 'positive')} ranked first"
        )
    if near_misses := sum_metric("near_misses"):
        near_miss_count = format_count(near_misses, "near-miss", "near-misses")
        false_positive_count = format_count(sum_metric("near_misses_drawn"), "false positive")
        metrics.append(f"{false_positive_count} in {near_miss_count}")
    metrics = metrics or ["routing not checked"]
    if not_judged := sum_metric("not_judged"):
        metrics.append(f"{not_judged:,} not judged")
    return metrics


def _build_ranking_report(
    documents: Mapping[Skill, SkillDocument], paths: Mapping[Skill, str], prompt: str
) -> Report:
    if not prompt.strip():
        raise UsageError("--prompt is empty", "Give what a user would type.")
    summary = f"ranked {format_count(len(documents), 'skill')} for one prompt, and checked nothing"
    return Report(
        tiers=[TierResult("trigger", summary, applicable=False)],
        routing=rank_skills([*documents.values()], [*paths.values()], prompt),
    )
