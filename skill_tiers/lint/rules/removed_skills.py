"""The rule for mentions of a skill that the change since --new-since removed or renamed."""

import re
from collections.abc import Iterator, Mapping

from skill_tiers.catalog import Catalog
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.source import Source
from skill_tiers.lint.file_index import CatalogLayout, SkillFileIndex
from skill_tiers.lint.registry import catalog_rule

_CONTEXT_CHARS = 100
_MARKUP = r"[`*\"']*"
_SKILL_PREFIX = re.compile(
    rf"(?:\bskills?(?:[:(] ?| (?=[`*\"']))|(?:^|[\s`(])/){_MARKUP}$", re.IGNORECASE
)
_SKILL_SUFFIX = re.compile(rf"{_MARKUP} (?:sub-?)?skills?\b|/SKILL\.md", re.IGNORECASE)
_NAMESPACE_PREFIX = re.compile(r"[a-z]:$")
_URL_OR_RELATIVE_PATH = re.compile(r"(?:://|\.\./)\S*$")
_RELATIVE_LINK_LABEL = re.compile(rf"{_MARKUP}\]\(\.\./")


@catalog_rule("removed-skill-mentioned", Severity.ERROR, scope="file")
def check_removed_skill_mentioned(catalog: Catalog) -> Iterator[Problem]:
    """An agent that is sent to a skill which was removed or renamed cannot load it.

    It runs only with `--new-since`, which knows the earlier names. It is an error where the text
    calls the name a skill or invokes it, or has a hyphenated name as code or in bold. Elsewhere a
    hyphenated name is a warning, and a single word is skipped. Links are left to `dead-link`.
    """
    if not (base := catalog.base_revision):
        return
    layout = CatalogLayout.from_catalog(catalog)
    new_names = {
        name: base.successors[skill].name if skill in base.successors else None
        for skill in base.catalog.skills
        for name in (skill.name, skill.folder.name)
        if name not in layout.directories_by_name
    }
    for skill in catalog.selected if new_names else ():
        for source in SkillFileIndex(skill, layout).markdown_files.values():
            yield from _report_mentions(source, new_names, base.ref, skill.name)


def _report_mentions(
    source: Source, new_names: Mapping[str, str | None], ref: str, skill_name: str
) -> Iterator[Problem]:
    """Yield a problem for the most certain mention in `source` of each key of `new_names`."""
    for name in filter(source.text.__contains__, new_names):
        matches = re.finditer(rf"(?<![\w.@-]){re.escape(name)}(?![\w-]|\.\w)", source.text)
        new_name = new_names[name]
        if new_name == skill_name:  # Outside a path, its old name often means its topic.
            matches = (
                match for match in matches if source.text.endswith("skills/", 0, match.start())
            )
        rated = [(severity, match) for match in matches if (severity := _rate_mention(match))]
        if rated:
            severity, match = min(rated, key=lambda pair: pair[0].weight)
            action = f"renamed to {new_name}" if new_name else "removed"
            yield Problem(
                source.at(match.start(), len(name)),
                f"the skill {name} was {action} since {ref}, but is mentioned here",
                f"Write {new_name}." if new_name else "Remove the mention, or restore the skill.",
                severity,
                skill=skill_name,
                identifiers=(name,),
            )


def _rate_mention(match: re.Match[str]) -> Severity | None:
    """Return the severity for the name in `match`, or None if it may mean something else."""
    text, (start, end) = match.string, match.span()
    prefix = text[max(start - _CONTEXT_CHARS, 0) : start]
    suffix = text[end : end + _CONTEXT_CHARS]
    if _URL_OR_RELATIVE_PATH.search(prefix) or _RELATIVE_LINK_LABEL.match(suffix):
        return None
    if prefix.endswith("skills/") or _SKILL_SUFFIX.match(suffix):
        return Severity.ERROR
    is_hyphenated, is_command = "-" in match[0], prefix.endswith("/")
    if suffix.startswith("/"):
        return None  # A directory.
    if _SKILL_PREFIX.search(prefix):
        return Severity.WARNING if is_command and not is_hyphenated else Severity.ERROR
    if not is_hyphenated or is_command:
        return None
    is_marked = prefix.endswith(("`", "**")) and suffix.startswith(("`", "**"))
    return Severity.ERROR if is_marked or _NAMESPACE_PREFIX.search(prefix) else Severity.WARNING
