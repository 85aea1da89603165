"""Run the trials and the rewrites that the search asks for, on the shared runner."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal, NamedTuple

from msgspec import structs

from skill_tiers.agents import InstalledSkill
from skill_tiers.behavioral.hashing import compute_hash
from skill_tiers.behavioral.model_calls.batch import load_model_result
from skill_tiers.behavioral.model_calls.trial import build_model_trial
from skill_tiers.behavioral.optimization.decisions import StatusesByCase
from skill_tiers.behavioral.optimization.planning import OptimizationPlan, derive_candidate_trial
from skill_tiers.behavioral.optimization.rewriter import TrainingFailure, build_rewrite_requests
from skill_tiers.behavioral.progress import MAX_ERROR_CHARS, show_progress
from skill_tiers.behavioral.running.runner import TrialJob, TrialRunner
from skill_tiers.behavioral.trial import AgentTrial, GradedTrial, Trial
from skill_tiers.catalog.skill_edits import SkillEditor
from skill_tiers.core.case import Case
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.events import publish_rows
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import format_list, truncate_line
from skill_tiers.core.report import Report
from skill_tiers.core.results.optimizations import Candidate, OptimizationTrial, Split
from skill_tiers.core.text import escape_surrogates
from skill_tiers.core.transcript import Usage
from skill_tiers.core.verdict import Status, get_overall_status
from skill_tiers.store import StoredIteration, TrialDirectory
from skill_tiers.store.optimizations import OptimizationManifest
from skill_tiers.store.records import Execution

_FRONTMATTER = re.compile(r"\A---\nname:.*?\n---\n", re.DOTALL)


class _TrialScore(NamedTuple):
    status: Status
    details: str
    """The error or, for the rewriter, what was expected and what happened."""


@dataclass
class TrialEvaluator:
    """The `Evaluator` that spends tokens. Its methods raise the error that stops the runner."""

    plan: OptimizationPlan
    editor: SkillEditor
    runner: TrialRunner
    iteration: StoredIteration[OptimizationManifest]
    rows: list[OptimizationTrial] = field(default_factory=list)
    rewrite_errors: list[str] = field(default_factory=list)
    _scores: dict[tuple[str, str], _TrialScore] = field(default_factory=dict)
    """By the key of a case and the id of a trial. Two cases can share a trial."""
    _usages: dict[str, Usage] = field(default_factory=dict)
    _round_count: int = 0

    @property
    def usage(self) -> Usage:
        return sum(self._usages.values(), Usage())

    def run_trials(
        self, candidates: Sequence[Candidate], cases: Sequence[str], repeats: range
    ) -> list[StatusesByCase]:
        planned = [self._derive_trials(candidate, cases, repeats) for candidate in candidates]
        # Case by case, so that a drift in the provider affects all candidates alike.
        pending = [
            (key, trial)
            for key in cases
            for trials_by_case in planned
            for trial in trials_by_case[key]
            if (key, trial.id) not in self._scores
        ]
        self._run_jobs([(trial, partial(self._record_trial, key, trial)) for key, trial in pending])
        return [
            {key: [self._scores[key, t.id].status for t in trials] for key, trials in each.items()}
            for each in planned
        ]

    def propose_rewrites(self, parent: Candidate, failed_cases: Sequence[str]) -> list[str]:
        assert self.plan.rewriter
        self._round_count += 1
        failures, repeats = [], range(1, self.plan.search.repeat_count + 1)
        for key, own_trials in self._derive_trials(parent, failed_cases, repeats).items():
            scores = (self._scores[key, trial.id] for trial in own_trials)
            details = next(score.details for score in scores if score.status == "failed")
            failures.append(TrainingFailure(self.plan.cases[key].case.prompt, details))
        part, skill_text = self.editor.part, self.editor.replace_part(parent.text).skill.source.text
        trials = [
            build_model_trial(request, self.plan.rewriter, self.plan.config)
            for request in build_rewrite_requests(part, skill_text, failures, self._round_count)
        ]
        texts: dict[str, str] = {}

        def record_rewrite(index: int) -> str:
            trial = trials[index]
            result = load_model_result(trial, self._get_directory(trial))
            self._usages[trial.id] = result.usage
            if result.reply is None:
                self.rewrite_errors.append(result.error)
                return f"{trial.key.case}: errored ({truncate_line(result.error, MAX_ERROR_CHARS)})"
            text = result.reply.text.replace("\r\n", "\n").strip()
            is_body = part == "body"
            texts[trial.id] = (
                _FRONTMATTER.sub("", text).strip() if is_body else " ".join(text.split())
            )
            return f"{trial.key.case}: done"

        self._run_jobs([(trial, partial(record_rewrite, n)) for n, trial in enumerate(trials)])
        return [texts[trial.id] for trial in trials if trial.id in texts]

    def _derive_trials(
        self, candidate: Candidate, cases: Sequence[str], repeats: range
    ) -> dict[str, list[AgentTrial]]:
        skill, rewrite = self.editor.replace_part(candidate.text)
        files, name = dict(self.plan.installed.files), skill.source.path.name
        files[name] = structs.replace(files[name], content=rewrite.after.encode())
        installed = InstalledSkill.from_skill(skill, files)
        installed_hash = compute_hash(installed)
        return {
            key: [
                derive_candidate_trial(trial, installed, candidate.name, installed_hash)
                for trial in self.plan.cases[key].trials
                if trial.key.repeat in repeats
            ]
            for key in cases
        }

    def _run_jobs(self, jobs: Sequence[tuple[Trial, Callable[[], str]]]) -> None:
        """Run each trial once, then call its functions, which return a progress line."""
        if not jobs:
            return
        trials = {trial.id: trial for trial, _ in jobs}
        recorders: dict[str, list[Callable[[], str]]] = {trial_id: [] for trial_id in trials}
        for trial, record in jobs:
            recorders[trial.id].append(record)
        manifest = self.iteration.manifest
        keys = dict.fromkeys([*manifest.trial_keys, *(trial.key for trial in trials.values())])
        self.iteration.save_manifest(structs.replace(manifest, trial_keys=tuple(keys)))
        with show_progress(len(jobs)) as advance:

            def record_stored(trial_id: str) -> None:
                for record in recorders.pop(trial_id):
                    advance(record())

            batch = [
                TrialJob(trial, self._get_directory(trial), None, partial(record_stored, trial.id))
                for trial in trials.values()
            ]
            self.runner.run_rounds([iter([batch])])
        if recorders:
            raise self.runner.stop_error or Unmeasured("some trials did not run")

    def _record_trial(self, key: str, trial: AgentTrial) -> str:
        """Score the stored `trial` for the case `key`, publish it and return a progress line."""
        directory, skill = self._get_directory(trial), self.iteration.manifest.skill
        execution = directory.load_execution()
        assert execution
        self._usages[trial.id] = execution.transcript.final_metrics
        if execution.error:
            score = _TrialScore("errored", f"{execution.stage}: {execution.error}")
        elif isinstance(trial, GradedTrial):
            score, judge_usage = _score_task(trial, directory, execution)
            self._usages[trial.id] += judge_usage
        else:
            score = _score_trigger(self.plan.cases[key].case, execution)
        self._scores[key, trial.id] = score
        row = OptimizationTrial(
            skill=skill.name,
            skill_path=skill.path,
            candidate=trial.key.arm,
            split=self._split_by_case.get(key, "sibling"),
            case=escape_surrogates(key),
            agent=trial.key.agent,
            repeat=trial.key.repeat,
            status=score.status,
            error=score.details if score.status == "errored" else "",
            directory=format_path(directory.path, self.plan.config.settings.root),
        )
        self.rows.append(row)
        publish_rows(Report(optimization_trials=[row]))
        error = f" ({truncate_line(row.error, MAX_ERROR_CHARS)})" * bool(row.error)
        return f"{row.candidate}, {row.split} case {row.case} #{row.repeat}: {row.status}{error}"

    def _get_directory(self, trial: Trial) -> TrialDirectory:
        return self.iteration.get_trial_directory(trial.key)

    @cached_property
    def _split_by_case(self) -> Mapping[str, Split | Literal["sibling"]]:
        return {key: split for split, keys in self.plan.search.splits.items() for key in keys}


def _score_trigger(case: Case, execution: Execution) -> _TrialScore:
    loaded = execution.transcript.skills_loaded
    expectation = "should load" if case.should_trigger else "should not load"
    names = format_list([*loaded, *execution.built_ins_loaded]) or "no skill"
    return _TrialScore(
        "passed" if (case.skill in loaded) == case.should_trigger else "failed",
        f"It {expectation} {case.skill}. The agent loaded {names}.",
    )


def _score_task(
    trial: GradedTrial, directory: TrialDirectory, execution: Execution
) -> tuple[_TrialScore, Usage]:
    """Return the score of `trial`, and the usage of its judge."""
    grading = directory.load_grading(trial.rubric.hash)
    if grading is None:
        return _TrialScore("errored", "grading: it has not been graded"), Usage()
    status = get_overall_status(grading.verdicts)
    lines = [
        f"Check {status}: {verdict.text} ({truncate_line(verdict.evidence, 300)})"
        for verdict in grading.verdicts
        if verdict.status == status
    ]
    if status == "failed":
        lines.append(f"The agent's answer: {execution.transcript.answer}")
    return _TrialScore(status, "\n".join(lines)), grading.usage
