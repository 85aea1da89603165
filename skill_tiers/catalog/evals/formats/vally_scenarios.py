"""Read the form of eval.yaml that came before Vally's: `scenarios` with assertions."""

import re
from functools import partial
from pathlib import Path

from skill_tiers.catalog.evals.formats.draft import CaseDraft, GraderReader
from skill_tiers.catalog.evals.formats.suite import SCENARIOS_KEY, Suite
from skill_tiers.catalog.evals.formats.vally_graders import add_constraint_checks
from skill_tiers.catalog.evals.node import EvalNode

_OWN_MARKER = re.compile(
    r"type: *[\"']?(?:output_|file_|exit_success)|^ +(?:rubric|expect_tools|expect_activation):",
    re.MULTILINE,
)
_NATIVE_KEY = re.compile(
    r"^[ -]+(?:expectations|expected_\w+or|should_trigger|kind):", re.MULTILINE
)


def matches_file(path: Path, text: str) -> bool:
    return (
        path.name in ("eval.yaml", "eval.yml")
        and bool(SCENARIOS_KEY.search(text) and _OWN_MARKER.search(text))
        and not _NATIVE_KEY.search(text)
    )


def read_suite(suite: Suite) -> None:
    suite.add_scenarios(_read_scenario)


def _read_scenario(draft: CaseDraft, scenario: EvalNode) -> None:
    scenario.report_misspelled_keys("assertions", "rubric", "setup")
    for assertion in scenario["assertions"]:
        draft.add_grader(assertion, assertion, _ASSERTIONS)
    draft.add_sentences(scenario["rubric"])
    add_constraint_checks(draft, scenario)
    if (max_tokens := scenario["max_tokens"].value) is not None:
        draft.add_check(scenario["max_tokens"], "budget", max_tokens=max_tokens)
    if not scenario["expect_activation"].get_boolean(True):
        draft.add_check(scenario, "skill_not_loaded")
        draft.set_fields(should_trigger=False)
    _read_setup(draft, scenario["setup"])


def _read_setup(draft: CaseDraft, setup: EvalNode) -> None:
    if setup["copy_test_files"].get_boolean(False):
        draft.files += draft.list_directory_inputs(draft.resolver.directory, ".")
    for entry in setup["files"]:
        if source := entry["source"].get_text():
            draft.add_input(entry, source, entry["path"].get_text())
        else:
            draft.add_text_input(entry["content"], entry["path"].get_text())
    draft.setup += setup["commands"].get_texts()


def _read_output_contains(kind: str, draft: CaseDraft, node: EvalNode) -> None:
    draft.add_check(node, kind, value=node["value"].get_text(), ignore_case=True)


def _read_output_matches(kind: str, draft: CaseDraft, node: EvalNode) -> None:
    draft.add_check(node, kind, pattern=node["pattern"].get_text(), flags="i")


def _read_file_exists(kind: str, draft: CaseDraft, node: EvalNode) -> None:
    draft.add_check(node, kind, file_glob=node["path"].get_text())


def _read_file_contains(kind: str, draft: CaseDraft, node: EvalNode) -> None:
    glob = node["path"].get_text()
    draft.add_check(node, kind, value=node["value"].get_text(), file_glob=glob, any_file=True)


_ASSERTIONS: dict[str, GraderReader] = {
    "output_contains": partial(_read_output_contains, "contains"),
    "output_not_contains": partial(_read_output_contains, "not_contains"),
    "output_matches": partial(_read_output_matches, "regex"),
    "output_not_matches": partial(_read_output_matches, "not_regex"),
    "file_exists": partial(_read_file_exists, "file_exists"),
    "file_not_exists": partial(_read_file_exists, "file_not_exists"),
    "file_contains": partial(_read_file_contains, "contains"),
    "file_not_contains": partial(_read_file_contains, "not_contains"),
    "exit_success": CaseDraft.add_answer_check,
}
