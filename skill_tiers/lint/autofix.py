"""`lint --fix`: rewrite SKILL.md for the findings that have exactly one safe fix."""

from collections.abc import Iterator

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.frontmatter import TOP_LEVEL_VALUE, needs_quotes, quote_yaml_value
from skill_tiers.core.files import format_path
from skill_tiers.core.formatting import format_count
from skill_tiers.core.text import sanitize_terminal_line
from skill_tiers.documents.source_edits import (
    BYTE_ORDER_MARK,
    FileRewrite,
    TextEdit,
    apply_text_edits,
)
from skill_tiers.lint.file_index import CatalogLayout, SkillFileIndex
from skill_tiers.lint.rules.frontmatter_syntax import find_truncated_values, is_intended_comment
from skill_tiers.lint.rules.parser_differences import find_space_after_fence
from skill_tiers.lint.rules.paths import find_backslash_paths
from skill_tiers.rules.rule import RULE_REGISTRY
from skill_tiers.settings import RuleConfig, Settings


def run_autofix(catalog: Catalog, layout: CatalogLayout, settings: Settings) -> list[str]:
    """Apply the autofixes, or print them with --diff, and return phrases for the summary.

    A file that a link places outside the project and the PATHs is not rewritten.
    """
    autofixes, skipped_count = [], 0
    for skill in catalog.selected:
        if autofix := build_autofix(SkillFileIndex(skill, layout), settings.rule_config):
            if any(map(skill.source.path.resolve().is_relative_to, layout.search_roots)):
                autofixes.append(autofix)
            else:
                skipped_count += 1
    files = format_count(len(autofixes), "file")
    skipped = [f"{skipped_count:,} linked from outside the project not fixed"] * bool(skipped_count)
    if settings.lint.diff:
        for autofix in autofixes:
            for line in autofix.format_diff(format_path(autofix.path, settings.root)):
                print(sanitize_terminal_line(line), file=settings.console)
        return [f"--fix would change {files}", *skipped]
    for autofix in autofixes:
        autofix.apply()
    catalog.clear_cache()
    return [f"{files} fixed", *skipped]


def build_autofix(index: SkillFileIndex, config: RuleConfig) -> FileRewrite | None:
    """Return the fixes of the enabled rules for one skill, or None if there are none.

    Every byte outside a fix is preserved, including line endings.
    """
    skill = index.skill
    edits = [
        TextEdit(*edit[1:])
        for edit in _iter_edits(index)
        if RULE_REGISTRY[edit[0]].is_enabled(config)
    ]
    drops_bom = skill.source.has_bom and RULE_REGISTRY["byte-order-mark"].is_enabled(config)
    if skill.source.encoding != "utf-8" or not (edits or drops_bom):
        return None
    before = skill.source.path.read_bytes().decode()
    after = apply_text_edits(before.removeprefix(BYTE_ORDER_MARK) if drops_bom else before, edits)
    return FileRewrite(skill.source.path, before, after)


def _iter_edits(index: SkillFileIndex) -> Iterator[tuple[str, int, int, str]]:
    """Yield the rule name, start offset, end offset and replacement of each edit."""
    skill = index.skill
    for entry in TOP_LEVEL_VALUE.finditer(skill.source.text, 0, skill.body_offset):
        if entry["key"] in skill.unquoted and needs_quotes(skill.source, entry):
            yield "unquoted-value", *entry.span("value"), quote_yaml_value(entry["value"])
    for entry, comment in find_truncated_values(skill):
        if not is_intended_comment(entry, comment):
            yield "comment-cuts-value", *entry.span("value"), quote_yaml_value(entry["value"])
    if span := find_space_after_fence(skill):
        yield "space-after-dashes", *span, ""
    for match, portable in find_backslash_paths(index):
        yield "backslash-path", *match.span(), portable
