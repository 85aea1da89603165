"""Extract from a case what the gates need, so that stored trials can be gated without it."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from skill_tiers.checks import find_vacuous_checks
from skill_tiers.core.case import Case, Check
from skill_tiers.core.results.comparisons import CaseGateConfig, CheckThreshold


def build_case_gate_config(case: Case, bundled_paths: Sequence[str] = ()) -> CaseGateConfig:
    """Return the gate config of `case`, whose skill has the files `bundled_paths`."""
    forbids_load = any(_forbids_load(check, case.skill) for check in case.checks)
    return CaseGateConfig(
        skill=case.skill,
        id=case.id,
        min_pass=case.min_pass,
        skill_min_pass=case.skill_min_pass,
        checks=tuple(
            CheckThreshold(check.text, check.min_pass, check.location.line)
            for check in case.checks
            if check.min_pass is not None
        ),
        libraries=case.libraries,
        passed_when_idle=find_vacuous_checks(case),
        need_skill=tuple(
            check.text for check in case.checks if _requires_skill(check, case.skill, bundled_paths)
        ),
        expects_load=case.should_trigger is not False and not forbids_load,
    )


def _requires_skill(check: Check, skill_name: str, bundled_paths: Sequence[str]) -> bool:
    """Return whether `check` can only pass in an arm that has the skill."""
    if check.kind == "script_ran":
        script_name = PurePosixPath(check.args["script"]).name
        return any(PurePosixPath(path).name == script_name for path in bundled_paths)
    return check.kind in ("skill_loaded", "skills_used") and _names_skill(check, skill_name)


def _forbids_load(check: Check, skill_name: str) -> bool:
    """Return whether `check` fails when the skill is loaded."""
    if check.kind == "skills_used":
        return not _names_skill(check, skill_name)
    return check.kind == "skill_not_loaded" and _names_skill(check, skill_name)


def _names_skill(check: Check, skill_name: str) -> bool:
    """Return whether a check on loaded skills refers to `skill_name`, in any namespace."""
    names = check.args.get("skills", [check.args.get("skill") or skill_name])
    return any(name.rpartition(":")[2] == skill_name for name in names)
