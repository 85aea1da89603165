"""The check that replaces a part of another tool's case that cannot run here."""

from typing import NoReturn

from skill_tiers.checks.work import Work
from skill_tiers.core.errors import Unmeasured


def check_unsupported(work: Work, reason: str) -> NoReturn:
    raise Unmeasured(f"{reason}, so case {work.case.id} cannot pass")
