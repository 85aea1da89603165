"""Rules for a skill's tests: each reports one kind of the eval readers' diagnostics."""

from collections.abc import Iterator

from msgspec.structs import replace

from skill_tiers.catalog import Catalog
from skill_tiers.catalog.evals.diagnostics import DiagnosticKind
from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.source import Location
from skill_tiers.lint.registry import catalog_rule


@catalog_rule("eval-unreadable", Severity.ERROR)
def check_eval_unreadable(catalog: Catalog) -> Iterator[Problem]:
    """None of the cases in a file that cannot be parsed will run.

    A file counts as an eval file if it has a usual name, such as evals.json, or if its text holds
    a prompt and checks. Other broken files in a test directory are left alone.
    """
    return _iter_diagnostics(catalog, DiagnosticKind.UNREADABLE)


@catalog_rule("eval-invalid", Severity.ERROR)
def check_eval_invalid(catalog: Catalog) -> Iterator[Problem]:
    """A value of the wrong shape cannot be used, and guessing would test something else.

    This covers a case with no prompt, `"true"` in quotes, a repeated key, and a check whose
    arguments do not fit its kind.
    """
    return _iter_diagnostics(catalog, DiagnosticKind.INVALID)


@catalog_rule("eval-misspelled-key", Severity.ERROR)
def check_eval_misspelled_key(catalog: Catalog) -> Iterator[Problem]:
    """What a misspelled key holds is never checked, so the case could pass without it.

    If the key is your own, start it with an underscore.
    """
    return _iter_diagnostics(catalog, DiagnosticKind.MISSPELLED)


@catalog_rule("eval-not-acted-on", Severity.WARNING, fold_from=10)
def check_eval_ignored_key(catalog: Catalog) -> Iterator[Problem]:
    """A check or an input under a key that we do not know has no effect on the result.

    Each key is named once in a file. It is a note unless its name suggests a check or an input,
    and for any key of a trigger case.
    """
    return _iter_diagnostics(catalog, DiagnosticKind.IGNORED)


@catalog_rule("eval-fixture", Severity.ERROR)
def check_eval_fixture(catalog: Catalog) -> Iterator[Problem]:
    """Without its fixture a case tests another task, and with the wrong one it leaks the answers.

    A path is resolved from the eval file, the skill and the directories above. It cannot lead out
    of the project, or to an eval file. Named fixtures and libraries must be in the config. It is a
    warning where a file names several paths of an imagined project and none that exists, or a
    fixture while the config defines none.
    """
    return _iter_diagnostics(catalog, DiagnosticKind.BAD_FIXTURE)


@catalog_rule("eval-repeated-id", Severity.ERROR)
def check_eval_repeated_id(catalog: Catalog) -> Iterator[Problem]:
    """Results are stored and compared by id, so two cases with one id would be mixed up."""
    return _iter_diagnostics(catalog, DiagnosticKind.DUPLICATE_ID)


@catalog_rule("eval-bad-regex", Severity.ERROR)
def check_eval_bad_regex(catalog: Catalog) -> Iterator[Problem]:
    """A check whose pattern does not compile can give no verdict."""
    return _iter_diagnostics(catalog, DiagnosticKind.BAD_REGEX)


@catalog_rule("eval-checks-nothing", Severity.ERROR)
def check_eval_checks_nothing(catalog: Catalog) -> Iterator[Problem]:
    """A case with no check, no expected output and no trigger label could never fail."""
    return _iter_diagnostics(catalog, DiagnosticKind.CHECKS_NOTHING)


@catalog_rule("eval-unfilled", Severity.ERROR)
def check_eval_unfilled(catalog: Catalog) -> Iterator[Problem]:
    """A scaffold tests nothing until its `TODO:` prompts and checks are filled in."""
    return _iter_diagnostics(catalog, DiagnosticKind.PLACEHOLDER)


@catalog_rule("eval-skill-missing", Severity.WARNING, fold_from=10)
def check_eval_skill_missing(catalog: Catalog) -> Iterator[Problem]:
    """Tests that name a skill which was renamed or removed no longer test it."""
    return _iter_diagnostics(catalog, DiagnosticKind.UNKNOWN_SKILL)


@catalog_rule("eval-unsupported", Severity.WARNING, fold_from=10)
def check_eval_unsupported(catalog: Catalog) -> Iterator[Problem]:
    """A grader or an input of another tool that cannot run here keeps its case from passing.

    The case's other checks are graded, and its trials are errored. Each cause is named once in a
    suite.
    """
    return _iter_diagnostics(catalog, DiagnosticKind.UNSUPPORTED)


@catalog_rule("eval-unread", Severity.WARNING, fold_from=10)
def check_eval_unread(catalog: Catalog) -> Iterator[Problem]:
    """A file that holds prompts and checks in an unknown format tests nothing here."""
    return _iter_diagnostics(catalog, DiagnosticKind.UNREAD)


@catalog_rule("no-tests", Severity.NOTE, fold_from=2, conditions=("project",))
def check_no_tests(catalog: Catalog) -> Iterator[Problem]:
    """Without cases, nothing shows when an edit stops the skill from loading or from working."""
    for skill in catalog.selected:
        if not catalog.tests.list_eval_files(skill) and not catalog.tests.list_scripts(skill):
            help_text = f"Run `skill-tiers init {skill.name}` for a scaffold."
            location = Location(skill.source.path)
            yield Problem(location, "the skill has no tests", help_text, skill=skill.name)


def _iter_diagnostics(catalog: Catalog, kind: DiagnosticKind) -> Iterator[Problem]:
    """Yield the distinct diagnostics of `kind` in the selected skills' and orphaned eval files."""
    reported = set()  # Skills can share a file.
    for skill in catalog.selected:
        for diagnostic in catalog.tests.get_diagnostics(skill):
            if diagnostic.kind is kind and diagnostic.problem not in reported:
                reported.add(diagnostic.problem)
                yield replace(diagnostic.problem, skill=skill.name)
    settings = catalog.settings
    for diagnostic in () if settings.include else catalog.tests.get_orphan_diagnostics():
        path = diagnostic.problem.location.path
        is_selected = not settings.paths or any(map(path.is_relative_to, settings.paths))
        if diagnostic.kind is kind and is_selected and diagnostic.problem not in reported:
            yield diagnostic.problem
