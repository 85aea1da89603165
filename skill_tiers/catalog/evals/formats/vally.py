"""Read Vally's eval.yaml: `stimuli` with graders."""

import re
from collections import Counter
from pathlib import Path

from skill_tiers.catalog.evals.formats.draft import CaseDraft
from skill_tiers.catalog.evals.formats.suite import Suite
from skill_tiers.catalog.evals.formats.vally_graders import (
    JUDGE_TYPES,
    add_constraint_checks,
    build_grader_readers,
)
from skill_tiers.catalog.evals.labels import RoutingLabel, parse_skill_names
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError
from skill_tiers.core.case import InputFile

DEFAULT_JUDGE_THRESHOLD = 0.5

_STIMULI_KEY = re.compile(r'^stimuli:|"stimuli"\s*:', re.MULTILINE)
_CONFIG_NAME = ".vally.yaml"


def matches_file(path: Path, text: str) -> bool:
    return "stimuli" in text and bool(_STIMULI_KEY.search(text))


def read_suite(suite: Suite) -> None:
    for stimulus in suite.root["stimuli"]:
        with suite.catch_case_errors(stimulus):
            _read_stimulus(suite, stimulus)


def _read_stimulus(suite: Suite, stimulus: EvalNode) -> None:
    root = suite.root
    stimulus.report_misspelled_keys("graders", "rubric", "constraints", "environment")
    environments = [
        _resolve_environment(suite, holder[key])
        for holder in (root, stimulus)
        for key in ("environment", "agent_environment")
        if holder[key].value
    ]
    graders = [*root["graders"], *stimulus["graders"]]
    label = _read_label(stimulus, graders)
    installed = (Path(path) for each in environments for path in each["skills"].get_texts())
    names = [*label.names, *(p.parent.name if p.suffix == ".md" else p.name for p in installed)]
    turns = stimulus["prompt"].get_texts() or stimulus["turns"].get_texts()
    with suite.add_case(stimulus, stimulus["name"].get_text(), turns, names) as draft:
        skill = draft.resolver.skill
        should_trigger = label.should_trigger(skill, set())
        is_routing_test = not stimulus["rubric"].value and all(
            grader["type"].value == "skill-invocation" for grader in graders
        )
        draft.set_fields(
            name=stimulus["name"].get_text(),
            tags=(*_read_tags(root["tags"]), *_read_tags(stimulus["tags"])),
            should_trigger=should_trigger,
            expected_skill=None if should_trigger else label.get_competing_skill(skill),
            trigger_only=should_trigger is not None and is_routing_test,
        )
        for environment in environments:
            _read_environment(draft, environment)
        grading_files = [
            file
            for holder in (root, stimulus)
            for entry in holder["grading_environment"]["files"]
            for file in _copy_entry(draft, entry)
        ]
        _read_graders(draft, stimulus, graders, root["scoring"], grading_files)
        add_constraint_checks(draft, stimulus["constraints"])
        if label.flag is False:
            draft.add_check(stimulus, "skill_not_loaded")


def _read_label(stimulus: EvalNode, graders: list[EvalNode]) -> RoutingLabel:
    configs = [each["config"] for each in graders if each["type"].value == "skill-invocation"]
    constraints, tags = stimulus["constraints"], stimulus["tags"]
    required = [*(config["required"] for config in configs), constraints["expect_skills"]]
    disallowed = [*(config["disallowed"] for config in configs), constraints["reject_skills"]]
    flags = [stimulus, *([tags] if isinstance(tags.value, dict) else [])]
    is_negative = any(not each["expect_activation"].get_boolean(True) for each in flags)
    return RoutingLabel(
        flag=False if is_negative else None,
        expected_skills=(*(name for each in required for name in parse_skill_names(each.value)),)
        or None,
        disallowed_skills=tuple(n for each in disallowed for n in parse_skill_names(each.value)),
    )


def _read_tags(tags: EvalNode) -> list[str]:
    if not isinstance(tags.value, dict):
        return tags.get_texts()
    return [f"{key}={value}" for key, node in tags.list_items() for value in node.get_texts()]


def _resolve_environment(suite: Suite, environment: EvalNode) -> EvalNode:
    """Return `environment` or, if it is a name, its definition in the nearest .vally.yaml."""
    if not isinstance(environment.value, str):
        return environment
    for directory in suite.path.parents:
        if directory.is_relative_to(suite.context.project) and (directory / _CONFIG_NAME).is_file():
            shared = suite.open_file(directory / _CONFIG_NAME)["environments"][environment.value]
            if shared.value is not None:
                return shared
    raise UnsupportedValueError(environment, f"no environment is named {environment.value!r}")


def _read_environment(draft: CaseDraft, environment: EvalNode) -> None:
    draft.reject_keys(environment, "git", "mcpServers")
    for entry in environment["files"]:
        with draft.catch_unsupported():
            draft.files += _copy_entry(draft, entry)
    draft.setup += environment["commands"].get_texts()
    draft.set_fields(env=draft.case.env | environment["env"].get_text_mapping())


def _copy_entry(draft: CaseDraft, entry: EvalNode) -> list[InputFile]:
    source = entry["src"].get_text()
    destination = entry["dest"].get_text() or Path(source).name
    directory = draft.resolver.directory
    if Path(source) == Path():  # The eval file's own directory, without the eval file.
        return draft.list_directory_inputs(directory, str(Path(destination)))
    return draft.copy_path(entry, source, destination)


def _read_graders(
    draft: CaseDraft,
    stimulus: EvalNode,
    graders: list[EvalNode],
    scoring: EvalNode,
    grading_files: list[InputFile],
) -> None:
    """Add the checks of `graders`. With a threshold they make one score; else each must pass."""
    readers = build_grader_readers(stimulus, grading_files)
    threshold = scoring["threshold"].get_number(None)
    type_counts = Counter(grader["type"].get_text() for grader in graders)
    weights = []
    for grader in graders:
        type_name = grader["type"].get_text()
        indexes = draft.add_configured_grader(grader, readers)
        if grader["turn"].value is not None and len(draft.case.conversations[0]) > 1:
            draft.add_unsupported(grader["turn"], "a grader for one turn is not supported")
        weight = 1.0
        if scoring["weights"].value:
            weight = scoring["weights"][type_name].get_number(0) / type_counts[type_name]
        weights.append((indexes, weight))
        if threshold is None and type_name in JUDGE_TYPES:
            pass_score = grader["config"]["threshold"].get_number(DEFAULT_JUDGE_THRESHOLD)
            is_binary = grader["config"]["scoring"].value == "binary"
            draft.set_score([(indexes, 1.0)], 1.0 if is_binary else pass_score)
    if threshold is not None:
        draft.set_score(weights, threshold)
    if not graders:
        draft.add_sentences(stimulus["rubric"])
