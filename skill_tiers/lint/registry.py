"""lint's rule groups, by subject: one SKILL.md, one skill's files, one plugin, and the catalog."""

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.plugins import Plugin
from skill_tiers.core.skill import Skill
from skill_tiers.lint.file_index import SkillFileIndex
from skill_tiers.rules import RuleGroup

MAX_PROBLEMS_PER_SKILL = 1_000

rule = RuleGroup[Skill]("lint", max_problems=MAX_PROBLEMS_PER_SKILL)
file_rule = RuleGroup[SkillFileIndex]("lint", max_problems=MAX_PROBLEMS_PER_SKILL)
plugin_rule = RuleGroup[Plugin]("lint")
catalog_rule = RuleGroup[Catalog]("lint")
