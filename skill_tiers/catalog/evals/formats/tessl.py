"""Read Tessl scenarios: a directory with task.md and criteria.json."""

from pathlib import Path

from skill_tiers.catalog.evals.formats.draft import CaseDraft
from skill_tiers.catalog.evals.formats.suite import Suite
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError


def matches_file(path: Path, text: str) -> bool:
    return path.name == "criteria.json" and path.with_name("task.md").is_file()


def read_suite(suite: Suite) -> None:
    directory, root = suite.path.parent, suite.root
    suite.sources.append(directory)
    if not (prompt := suite.read_text(directory / "task.md").strip()):
        raise UnsupportedValueError(root, "task.md is empty")
    description = root.document.source.text
    with suite.add_case(root, directory.name, [prompt], (), description) as draft:
        draft.set_fields(expected_output=root["context"].get_text())
        weights = []
        for item in root["checklist"]:
            start = len(draft.checks)
            draft.add_sentence(item, item["description"].get_text() or item["name"].get_text())
            weights.append((range(start, start + 1), item["max_score"].get_number(1)))
        draft.set_score(weights, pass_score=1.0)  # The format has no pass mark.
        if (directory / "scenario.json").is_file():
            _read_fixtures(draft, suite.open_file(directory / "scenario.json"))
        for name in ("resources", "inputs"):
            if (directory / name).is_dir():
                draft.add_input(root, name, name)
        if (directory / "setup.sh").is_file():
            draft.add_setup_script(root, "setup.sh")


def _read_fixtures(draft: CaseDraft, scenario: EvalNode) -> None:
    fixtures = [*scenario["fixture"], *(node for _, node in scenario["fixtures"].list_items())]
    for fixture in fixtures:
        if fixture["type"].value == "directory":
            destination = fixture["installPath"].get_text() or "."
            draft.add_input(fixture, fixture["path"].get_text(), destination)
        else:
            draft.add_unsupported(fixture, "a fixture from a git repository is not supported")
    for item in scenario["include"]:
        draft.add_input(item, item.get_text(), item.get_text())
