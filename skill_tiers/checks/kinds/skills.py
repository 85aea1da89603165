"""Checks on which skills the agent loaded. The transcript never lists a built-in one."""

from skill_tiers.checks.grader import CheckResult
from skill_tiers.checks.work import Work
from skill_tiers.core.formatting import format_list


def check_skill_loaded(
    work: Work, skill: str = "", namespace_required: bool = False
) -> CheckResult:
    names = [name for name in work.skills_loaded if ":" in name or not namespace_required]
    return CheckResult(
        any(_matches_skill(name, skill or work.case.skill) for name in names),
        _format_loaded_skills(work),
    )


def check_skill_not_loaded(
    work: Work, skill: str = "", namespace_required: bool = False
) -> CheckResult:
    return check_skill_loaded(work, skill, namespace_required).negate()


def check_skills_used(work: Work, skills: list[str]) -> CheckResult:
    none_missing = all(
        any(_matches_skill(name, skill) for name in work.skills_loaded) for skill in skills
    )
    none_extra = all(
        any(_matches_skill(name, skill) for skill in skills) for name in work.skills_loaded
    )
    return CheckResult(none_missing and none_extra, _format_loaded_skills(work))


def _matches_skill(loaded_name: str, skill: str) -> bool:
    return skill in (loaded_name, loaded_name.rpartition(":")[2])


def _format_loaded_skills(work: Work) -> str:
    return (
        f"the agent loaded {format_list(work.skills_loaded, max_items=20) or 'no installed skill'}"
    )
