"""Read the scenarios.yaml of microsoft/skills: prompts with expected and forbidden text."""

from pathlib import Path

from skill_tiers.catalog.evals.formats.draft import CaseDraft
from skill_tiers.catalog.evals.formats.suite import SCENARIOS_KEY, Suite
from skill_tiers.catalog.evals.node import EvalNode
from skill_tiers.core.case import Check, Rehearsal

_KINDS_BY_KEY = {"expected_patterns": "contains", "forbidden_patterns": "not_contains"}


def matches_file(path: Path, text: str) -> bool:
    return any(f" {key}:" in text for key in _KINDS_BY_KEY) and bool(SCENARIOS_KEY.search(text))


def read_suite(suite: Suite) -> None:
    suite.add_scenarios(_read_scenario)


def _read_scenario(draft: CaseDraft, scenario: EvalNode) -> None:
    scenario.report_misspelled_keys(*_KINDS_BY_KEY)
    # Despite their keys these are literal, case-sensitive strings. There are thousands,
    # so they skip the validation and the exact location that `add_check` gives.
    draft.checks += (
        Check(
            kind=kind,
            text=f'{kind}: "{value}"',
            args={"value": value},
            location=draft.case.location,
        )
        for key, kind in _KINDS_BY_KEY.items()
        for value in filter(None, scenario[key].get_texts())
    )
    answer = scenario["mock_response"].get_text()
    draft.set_fields(
        mode="loaded",
        tags=tuple(scenario["tags"].get_texts()),
        rehearsal=Rehearsal(answer=answer) if answer else None,
    )
