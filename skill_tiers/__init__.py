"""The test suite of a repository of Agent Skills, as nox sessions.

A noxfile calls `register()`. The other names are for extending it; see docs/extending.md.
"""

lazy from skill_tiers.checks import Work as Work
lazy from skill_tiers.checks import check as check
lazy from skill_tiers.core.findings import Problem as Problem
lazy from skill_tiers.core.findings import Severity as Severity
lazy from skill_tiers.core.skill import Skill as Skill
lazy from skill_tiers.lint.registry import rule as rule
lazy from skill_tiers.reporters import FORMATS as FORMATS
lazy from skill_tiers.sandboxes import SANDBOXES as SANDBOXES
lazy from skill_tiers.sessions import register as register
