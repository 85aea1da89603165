"""Measures the trigger tier on catalogs whose authors labelled the prompts.

    python tools/routing_benchmark.py routing.jsonl

Each line of the file is one repository: {"repo", "skills": [{"name", "description",
"disable_model_invocation"}], "cases": [{"skill", "prompt", "should_trigger", "kind", "lexical"}]}.
`kind` is "trigger", or "task" for a prompt from an evals.json.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from skill_tiers import trigger
from skill_tiers.catalog import load_catalog
from skill_tiers.core.report import Report
from skill_tiers.core.results.routing import NotJudged
from skill_tiers.settings import Settings
from skill_tiers.settings.trigger import TriggerSettings
from skill_tiers.trigger.collisions import find_similar_pairs
from skill_tiers.trigger.document import SkillDocument
from skill_tiers.trigger.measurement import compute_auc
from skill_tiers.trigger.ratchet import SkillSnapshot, find_regressions
from skill_tiers.trigger.scoring import router

Row = dict[str, Any]
Snapshot = dict[str, SkillSnapshot]
Edit = Callable[[Snapshot, str, random.Random], tuple[Snapshot, Snapshot]]
"""Gives a catalog before and after a change that involves one skill."""

MINIMUM_THRESHOLD_RULES = {"description-misses-prompts", "description-prefers-near-misses"}
FEATURE_OFF_VALUES = {
    "DESCRIPTION_DECAY_TOKENS": 1e-9,
    "PROMPT_DECAY_TOKENS": 1e9,
    "COMMON_WORD_WEIGHT": 1,
    "WHOLE_NAME_BONUS": 0,
}
"""The scorer's optional features, and the value that disables each."""
EDITED_PER_REPOSITORY = 15
GENERIC = (
    "A helpful skill for many kinds of work. Use it whenever it seems appropriate.",
    "Provides assistance and best practices. Use when the user needs help.",
    "Handles various tasks efficiently and produces high-quality results.",
    "General-purpose utility that supports common workflows.",
)
NEUTRAL = ("Works in any project.", "Maintained by the team.", "See the references for details.")


def write_catalog(root: Path, skills: Iterable[Row], cases: Iterable[Row]) -> None:
    by_skill = defaultdict(list)
    for case in cases:
        keys = case.keys() & {"prompt", "should_trigger", "lexical"}
        by_skill[case["skill"]].append({key: case[key] for key in keys})
    for index, skill in enumerate(skills):
        directory = root / f"skill-{index}"
        directory.mkdir()
        head = {"name": skill["name"], "description": skill["description"]}
        head["disable-model-invocation"] = bool(skill.get("disable_model_invocation"))
        lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in head.items())
        (directory / "SKILL.md").write_text(f"---\n{''.join(lines)}---\n", encoding="utf-8")
        if own := by_skill.pop(skill["name"], None):
            (directory / "trigger-cases.json").write_text(json.dumps({"cases": own}))


def run_tier(repository: Row, kinds: set[str]) -> Report:
    with TemporaryDirectory() as temp_directory:
        cases = [case for case in repository["cases"] if case["kind"] in kinds]
        write_catalog(Path(temp_directory), repository["skills"], cases)
        settings = Settings(root=Path(temp_directory).resolve())
        return trigger.run(load_catalog(settings), settings)


def format_fraction(part: float, whole: int) -> str:
    return f"{part / whole:.1%} ({part:,} of {whole:,})" if whole else "nothing to measure"


def print_top1_error(repositories: Sequence[Row]) -> None:
    """Print the top-1 error rate, including prompts in another script."""
    ranks = [
        row.rank
        for repository in repositories
        for row in run_tier(repository, {"trigger", "task"}).routing
        if row.should_trigger and row.not_judged is not NotJudged.NOT_LEXICAL
    ]
    print(
        "positives not ranked first:", format_fraction(sum(rank > 1 for rank in ranks), len(ranks))
    )


def count_misses(repository: Row) -> int:
    snapshot = build_snapshot(repository)
    numbers = {name: index for index, name in enumerate(snapshot)}
    cases = get_positives(repository)
    scorer = router.Router(
        [each.document for each in snapshot.values()], [c["prompt"] for c in cases]
    )
    return sum(
        route.rank > 1 for route in scorer.score_prompts([numbers[c["skill"]] for c in cases])
    )


def print_cross_validation(repositories: Sequence[Row]) -> None:
    """Print the top-1 error with features selected by leave-one-repository-out."""
    results = {}
    for index in range(len(FEATURE_OFF_VALUES) + 1):
        for unused in combinations(FEATURE_OFF_VALUES, index):
            with patch.dict(vars(router), {name: FEATURE_OFF_VALUES[name] for name in unused}):
                results[unused] = list(map(count_misses, repositories))
    held_out = sum(
        min(results.values(), key=lambda missed: sum(missed) - missed[index])[index]
        for index in range(len(repositories))
    )
    positive_count = sum(len(get_positives(repository)) for repository in repositories)
    print(
        "  leaving each repository out of the feature selection:",
        format_fraction(held_out, positive_count),
    )
    print(
        "  with none of those features:",
        format_fraction(sum(results[tuple(FEATURE_OFF_VALUES)]), positive_count),
    )


def compute_skill_aucs(report: Report) -> list[float]:
    """Return each skill's AUC, including the near-misses that the gates exempt for their score."""
    scores = defaultdict[str, dict[bool, list[float]]](lambda: {True: [], False: []})
    for row in report.routing:
        if row.not_judged in (None, NotJudged.NEGATED, NotJudged.EXCLUDED):
            scores[row.skill_path][row.should_trigger].append(row.score)
    aucs = (compute_auc(by_label[True], by_label[False]) for by_label in scores.values())
    return [auc for auc in aucs if auc is not None]


def print_gate_rates(repositories: Sequence[Row]) -> None:
    aucs, gated, failed, colliding = [], 0, 0, 0
    for repository in repositories:
        report = run_tier(repository, {"trigger"})
        aucs += compute_skill_aucs(report)
        gated += sum(skill.positives >= 2 for skill in report.skill_routing)
        failed += len(
            {finding.path for finding in report.findings if finding.rule in MINIMUM_THRESHOLD_RULES}
        )
        pairs = [(pair.skill, pair.other) for pair in report.neighbours if pair.collides]
        colliding += len({name for pair in pairs for name in pair})
    if aucs:
        print(f"AUC, positives against near-misses: {fmean(aucs):.3f} (mean of {len(aucs)} skills)")
    print("unmodified skills that fail a minimum threshold:", format_fraction(failed, gated))
    everything = sum(len(repository["skills"]) for repository in repositories)
    print("unmodified skills in a collision:", format_fraction(colliding, everything))


def replace_description(snapshot: Snapshot, name: str, description: str) -> Snapshot:
    return snapshot | {name: snapshot[name]._replace(document=SkillDocument(name, description))}


def split_words(text: str) -> list[str]:
    """Split `text` into words with their trailing space. Two CJK characters count as one."""
    return re.findall(r"[\u3041-\u9fff]{1,2}\s*|[^\s\u3041-\u9fff]+\s*", f"{text} ")


def drop_random_words(text: str, fraction: float, rng: random.Random) -> str:
    """Return `text` without `fraction` of its words, and at least one."""
    words = split_words(text)
    dropped = set(rng.sample(range(len(words)), max(1, int(fraction * len(words)))))
    return "".join(word for index, word in enumerate(words) if index not in dropped)


def make_description_generic(
    snapshot: Snapshot, name: str, rng: random.Random
) -> tuple[Snapshot, Snapshot]:
    return snapshot, replace_description(snapshot, name, rng.choice(GENERIC))


def swap_descriptions(
    snapshot: Snapshot, name: str, rng: random.Random
) -> tuple[Snapshot, Snapshot]:
    other = rng.choice([other for other in snapshot if other != name])
    half = replace_description(snapshot, name, snapshot[other].document.description)
    return snapshot, replace_description(half, other, snapshot[name].document.description)


def reword_description(
    snapshot: Snapshot, name: str, rng: random.Random
) -> tuple[Snapshot, Snapshot]:
    text = drop_random_words(snapshot[name].document.description, 0, rng)
    return snapshot, replace_description(snapshot, name, f"{text} {rng.choice(NEUTRAL)}")


def add_catalog_skill(
    snapshot: Snapshot, name: str, rng: random.Random
) -> tuple[Snapshot, Snapshot]:
    return {other: entry for other, entry in snapshot.items() if other != name}, snapshot


def add_near_duplicate(
    snapshot: Snapshot, name: str, rng: random.Random
) -> tuple[Snapshot, Snapshot]:
    copy = drop_random_words(snapshot[name].document.description, 0.25, rng)
    duplicate_name = f"{rng.choice(name.split('-'))}-helper"
    return snapshot, snapshot | {duplicate_name: SkillSnapshot(SkillDocument(duplicate_name, copy))}


def find_collisions(snapshot: Snapshot) -> set[frozenset[str]]:
    pairs = find_similar_pairs(
        [s.document for s in snapshot.values()], range(len(snapshot)), TriggerSettings()
    )
    return {frozenset((pair.skill, pair.other)) for *_, pair in pairs if pair.collides}


def get_positives(repository: Row) -> list[Row]:
    return [c for c in repository["cases"] if c["should_trigger"] and c.get("lexical", True)]


def build_snapshot(repository: Row) -> Snapshot:
    positives = defaultdict(set)
    for case in get_positives(repository):
        if case["kind"] == "trigger":
            positives[case["skill"]].add(case["prompt"])
    return {
        skill["name"]: SkillSnapshot(
            SkillDocument(
                skill["name"], skill["description"], not skill.get("disable_model_invocation")
            ),
            tuple(sorted(positives[skill["name"]])),
        )
        for skill in repository["skills"]
    }


def print_edit_detection_rates(repositories: Sequence[Row], seed: int) -> None:
    """Print, for each kind of edit, the fraction that fails any skill of the repository."""
    kinds: list[tuple[str, Edit]] = [
        ("ratchet catches a generic description", make_description_generic),
        ("ratchet catches swapped descriptions", swap_descriptions),
        ("ratchet or collisions catch a near-duplicate", add_near_duplicate),
        ("ratchet fires on a harmless edit", reword_description),
        ("ratchet fires when one of the catalog's own skills is added", add_catalog_skill),
    ]
    snapshots = list(map(build_snapshot, repositories))
    for title, edit in kinds:
        rng, fired, flipped = random.Random(seed), [], 0
        for snapshot in snapshots:
            names = [
                name
                for name, (document, positives) in snapshot.items()
                if sum(not document.get_unjudged_reason(prompt) for prompt in positives) >= 2
                and (len(snapshot) > 1 or edit not in (swap_descriptions, add_catalog_skill))
            ]
            for name in rng.sample(names, min(len(names), EDITED_PER_REPOSITORY)):
                before, after = edit(snapshot, name, rng)
                collided = edit is add_near_duplicate and find_collisions(after) - find_collisions(
                    before
                )
                fired.append(bool(collided or find_regressions(before, after)))
                if edit is add_catalog_skill:
                    moved = find_collisions(before) ^ find_collisions(after)
                    flipped += any(name not in pair for pair in moved)
        print(f"{title}:", format_fraction(sum(fired), len(fired)))
        if edit is add_catalog_skill:
            print("  and the verdict on another pair flips:", format_fraction(flipped, len(fired)))


def print_scaling(repositories: Sequence[Row], size: int, seed: int) -> None:
    """Print the CPU time and memory of the command on `size` spliced descriptions."""
    rng = random.Random(seed)
    texts = [split_words(skill["description"]) for each in repositories for skill in each["skills"]]

    def splice_description() -> str:
        words: list[str] = []
        length = len(rng.choice(texts))
        while len(words) < length:
            text = rng.choice(texts)
            words += text[rng.randrange(len(text)) :][:8]
        return "".join(words)

    skills = [
        {"name": f"skill-{index}", "description": splice_description()} for index in range(size)
    ]
    with TemporaryDirectory() as temp_directory:
        write_catalog(Path(temp_directory), skills, [])
        command = [sys.executable, "-m", "skill_tiers", "trigger"]
        process = subprocess.Popen(command, cwd=temp_directory, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"trigger ended with {process.returncode}")
    megabytes = usage.ru_maxrss / (10**6 if sys.platform == "darwin" else 10**6 / 1024)
    print(f"{size:,} descriptions: {usage.ru_utime + usage.ru_stime:.1f} CPU s, {megabytes:.0f} MB")
    started = time.process_time()
    find_collisions(build_snapshot({"skills": skills, "cases": []}))
    print(f"  of which comparing them: {time.process_time() - started:.1f} CPU s")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="chooses the skills and the edits")
    parser.add_argument("--descriptions", type=int, default=10_000, help="how many to time")
    arguments = parser.parse_args()
    with arguments.data.open(encoding="utf-8") as lines:
        repositories = [json.loads(line) for line in lines if line.strip()]
    print_scaling(
        repositories, arguments.descriptions, arguments.seed
    )  # First: a child inherits our size.
    print_top1_error(repositories)
    print_cross_validation(repositories)
    print_gate_rates(repositories)
    print_edit_detection_rates(repositories, arguments.seed)


if __name__ == "__main__":
    main()
