"""Match planned trials with stored ones, so that none is paid for twice."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from msgspec import structs

from skill_tiers.behavioral.trial import GradedTrial, Trial
from skill_tiers.core.errors import UsageError
from skill_tiers.core.formatting import format_count
from skill_tiers.core.results.trials import BASELINES, ModelSource
from skill_tiers.core.verdict import get_overall_status
from skill_tiers.settings.behavioral import BehavioralSettings
from skill_tiers.store import Store, StoredIteration, TrialDirectory
from skill_tiers.store.manifests import Manifest, SkillManifest
from skill_tiers.store.mutations import MutationManifest
from skill_tiers.store.records import Execution, Grading

BASELINE_CACHE_TTL_SECONDS = 7 * 24 * 3600
MAX_ITERATIONS_SEARCHED = 50


@dataclass(frozen=True)
class ReusableTrial:
    directory: TrialDirectory
    with_grading: bool = True
    """False if its verdicts came from a judge at another URL."""


@dataclass(frozen=True)
class ResumePlan[M: Manifest, T: Trial]:
    """The trials of one iteration, matched with what is stored."""

    manifest: M
    trials: Sequence[T]
    history: Sequence[StoredIteration[M]]
    """Newest first."""
    resumed: StoredIteration[M] | None
    """The iteration to continue, or None to start a new one."""
    completed_ids: frozenset[str]
    """The trials that `resumed` has."""
    reusable: Mapping[str, ReusableTrial]
    """Other iterations' trials by id. An id includes the repeat, so none can count twice."""

    @property
    def pending_trials(self) -> list[T]:
        """The trials that have to run."""
        stored_ids = self.completed_ids | self.reusable.keys()
        return [trial for trial in self.trials if trial.id not in stored_ids]

    def describe_reuse(self, urls: Mapping[str, str], *, resume: bool) -> Iterator[str]:
        """Yield phrases for the printed plan. `urls` are this run's, and `resume` is the flag."""
        if self.resumed:
            yield f"resuming {self.resumed.path.name}, which has {len(self.completed_ids):,}"
            for model, url in self.resumed.manifest.urls.items():
                if urls.get(model, url) != url:
                    yield f"it reached {model} at {url}, which must be the same server"
        elif resume:
            yield "no iteration has this plan, so a new one starts"
        if self.reusable:
            yield f"{format_count(len(self.reusable), 'stored trial')} reused"


def plan_resume[M: Manifest, T: Trial](
    manifest: M, trials: Sequence[T], store: Store, settings: BehavioralSettings
) -> ResumePlan[M, T]:
    """Find the iteration that `--resume` continues, and the stored trials that can be reused.

    Without `--resume` only recent baselines are reused. With it, an iteration that has this plan is
    continued; if there is none, a new one reuses every stored trial that has the same id.
    """
    history = list(islice(store.iter_history(manifest), MAX_ITERATIONS_SEARCHED))
    resumed = _find_resumable_iteration(manifest, history) if settings.resume else None
    completed_ids, reusable = frozenset[str](), dict[str, ReusableTrial]()
    if resumed:
        completed_ids = frozenset(
            trial.id
            for trial in trials
            if load_usable_execution(resumed.get_trial_directory(trial.key), trial)
        )
    elif settings.resume:
        sources = history[:1] if settings.fresh or settings.record else history
        reusable = find_reusable_trials(trials, sources, manifest.urls)
    if may_use_cache(manifest.model_source, settings):
        stored_ids = completed_ids | reusable.keys()
        baselines = [t for t in trials if t.key.arm in BASELINES and t.id not in stored_ids]
        min_end_time = time.time() - BASELINE_CACHE_TTL_SECONDS
        reusable |= find_reusable_trials(baselines, history, manifest.urls, min_end_time)
    if resumed:  # Its version 1 trials have no URL of their own.
        manifest = structs.replace(manifest, urls=manifest.urls | resumed.manifest.urls)
    return ResumePlan(manifest, trials, history, resumed, completed_ids, reusable)


def may_use_cache(model_source: ModelSource, settings: BehavioralSettings) -> bool:
    """Return whether recent trials are reused without `--resume`.

    A recording must contain every call, and a replay must run every tool.
    """
    return model_source == "live" and not (settings.fresh or settings.record)


def find_reusable_trials[M: Manifest](
    trials: Sequence[Trial],
    history: Sequence[StoredIteration[M]],
    urls: Mapping[str, str],
    min_end_time: float = 0.0,
) -> dict[str, ReusableTrial]:
    """Return, by id, the first stored copy in `history` of each of `trials`.

    A copy must have ended after `min_end_time`, and have reached its model at the URL in `urls`:
    two servers on one host can serve different models under one name.
    """
    missing, reusable = {trial.id: trial for trial in trials}, {}
    for iteration in history if missing else ():
        stored_urls = iteration.manifest.urls
        for key in iteration.manifest.required_keys:
            if (trial := missing.get(key.id)) is None:
                continue
            directory, model = iteration.get_trial_directory(key), trial.model
            execution = load_usable_execution(directory, trial)
            if execution is None or execution.ended <= min_end_time:
                continue
            # A reused version 1 trial can be from any URL. Its original is further in `history`.
            url = execution.model_url or (None if execution.reused else stored_urls.get(model))
            with_grading = _has_same_judge_url(iteration.manifest, directory, urls)
            if url == urls[model] and (with_grading or not execution.is_redacted):
                reusable[key.id] = ReusableTrial(directory, with_grading)
                del missing[key.id]
    return reusable


def load_usable_execution(directory: TrialDirectory, trial: Trial) -> Execution | None:
    """Return the execution in `directory`, or None if `trial` has to run again.

    That is so if it is absent, corrupt or errored, or if it has yet to be graded and was redacted.
    """
    with suppress(UsageError):
        execution = directory.load_execution()
        if execution is None or execution.error:
            return None
        if not (execution.is_redacted and isinstance(trial, GradedTrial)):
            return execution
        if is_conclusive(directory.load_grading(trial.rubric.hash)):
            return execution
    return None


def is_conclusive(grading: Grading | None) -> bool:
    """Return whether `grading` exists and has no errored verdict."""
    return grading is not None and get_overall_status(grading.verdicts) != "errored"


def _has_same_judge_url(
    stored: Manifest, directory: TrialDirectory, urls: Mapping[str, str]
) -> bool:
    """Return False if the verdicts in `directory` are from a judge at a URL other than today's."""
    judges = stored.judges if isinstance(stored, SkillManifest | MutationManifest) else ()
    if not (judges and urls.keys() >= set(judges)):
        return True
    with suppress(UsageError):
        if grading := directory.load_grading():
            # Version 1 has no `check_hashes`, and does not say whether a judge was called.
            url = grading.judge_url if grading.check_hashes else stored.urls.get(judges[0])
            return url in ("", " ".join(urls[judge] for judge in judges))
    return False


def _find_resumable_iteration[M: Manifest](
    manifest: M, history: Sequence[StoredIteration[M]]
) -> StoredIteration[M] | None:
    """Return the latest iteration with this plan, or else the latest if this plan extends it."""
    same_shard = [each for each in history if str(each.manifest.shard) == str(manifest.shard)]
    same_plan = [each for each in same_shard if each.manifest.trial_keys == manifest.trial_keys]
    latest = next(iter(same_plan or same_shard), None)
    return latest if latest and manifest.can_replace(latest.manifest) else None
