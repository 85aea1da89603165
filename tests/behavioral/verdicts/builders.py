"""Build trials from strings with one letter per repeat: P(assed), F(ailed) or E(rrored)."""

from skill_tiers.behavioral.verdicts import SkillTrials, compare_skills
from skill_tiers.core.results.comparisons import CaseGateConfig, RunGateConfig
from skill_tiers.core.results.trials import TrialResult
from skill_tiers.core.verdict import Verdict, get_overall_status

STATUS_BY_LETTER = {"P": "passed", "F": "failed", "E": "errored"}


def make_trials(arm, *cases, agent="builtin", **fields):
    """Return the trials of `arm`. A case is a string, or a mapping from check kinds to strings."""
    trials = []
    for case_id, checks in enumerate(cases, 1):
        checks = {"contains": checks} if isinstance(checks, str) else checks
        for repeat, letters in enumerate(zip(*checks.values(), strict=True), 1):
            verdicts = tuple(
                Verdict(kind, STATUS_BY_LETTER[letter], "", kind)
                for kind, letter in zip(checks, letters, strict=True)
            )
            row = {"skill": "s", "skill_loaded": arm == "with_skill", "reused": False, **fields}
            row |= {"case": str(case_id), "agent": agent, "arm": arm, "repeat": repeat}
            trials.append(TrialResult(**row, status=get_overall_status(verdicts), checks=verdicts))
    return trials


def make_arms(treatment, baseline):
    return make_trials("with_skill", *treatment) + make_trials("without_skill", *baseline)


def make_cases(trials, **fields):
    case_ids = sorted({trial.case for trial in trials})
    return [CaseGateConfig(skill="s", id=case_id, **fields) for case_id in case_ids]


def make_skill(trials, cases=None, **config):
    config.setdefault("repeat", max(trial.repeat for trial in trials))
    return SkillTrials(trials, cases or make_cases(trials), RunGateConfig(**config))


def compare_trials(trials, cases=None, **config):
    """Return the comparison of a run of one skill on one agent."""
    [[comparison]] = compare_skills([make_skill(trials, cases, **config)])
    return comparison
