"""Rules: functions from a subject to problems, documented by their docstrings."""

import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Literal

from msgspec import structs

from skill_tiers.core.files import format_path
from skill_tiers.core.findings import Confidence, Finding, Problem, Severity
from skill_tiers.core.registry import DuplicateRegistrationError, PluginRegistry, RegistrationSite
from skill_tiers.core.text import escape_surrogates, sanitize_report_text
from skill_tiers.settings import RuleConfig

type RuleFunction[Subject] = Callable[[Subject], Iterable[Problem]]
type FindingScope = Literal["line", "file", "catalog"]
type RuleDecorator[Subject] = Callable[[RuleFunction[Subject]], RuleFunction[Subject]]


@dataclass(frozen=True)
class Rule:
    """A rule's name, default severity and documentation."""

    tier: str
    name: str
    severity: Severity
    doc: str
    """The first paragraph says why the rule matters and is shown with its findings."""
    confidence: Confidence = Confidence.HIGH
    owasp: str = ""
    other_tiers: tuple[str, ...] = field(default=(), kw_only=True)
    """The tiers besides `tier` that report it."""
    fold_from: int = field(default=0, kw_only=True)
    """The number of files from which its warnings or notes are reported as one. 0 is never."""
    scope: FindingScope = field(default="line", kw_only=True)
    """What one finding covers. Beyond a line, its location is incidental and its `identifiers` list
    its defects, so it is the same as an earlier finding in that scope that lists them all."""
    conditions: tuple[str, ...] = field(default=(), kw_only=True)
    """If there are any, it applies only in a run that has one in `RuleConfig.conditions`."""

    @property
    def tiers(self) -> tuple[str, ...]:
        return (self.tier, *self.other_tiers)

    @cached_property
    def rationale(self) -> str:
        """The first paragraph of `doc`, as one line."""
        return " ".join(self.doc.partition("\n\n")[0].split())

    @property
    def rating(self) -> str:
        """The severity and, for a security rule, the confidence and OWASP category."""
        risk = [f"{self.confidence} confidence", f"OWASP {self.owasp}"] if self.owasp else []
        return ", ".join([self.severity, *risk])

    def is_applicable(self, config: RuleConfig) -> bool:
        """Return whether `config` has one of this rule's `conditions`, or it has none."""
        return not self.conditions or not config.conditions.isdisjoint(self.conditions)

    def is_enabled(self, config: RuleConfig) -> bool:
        """Return whether this rule applies, and `config` selects it and does not ignore it."""
        return self.is_applicable(config) and _is_name_enabled(
            self.name, config.select, config.ignore
        )


INVALID_INPUT = "invalid-input"
"""The rule name of the findings that give exit code 2."""

RULE_REGISTRY: dict[str, Rule] = {}
"""Every rule of the tiers and plugins imported so far, by name."""
_REGISTRATION_SITES: dict[str, RegistrationSite] = {}


def register_rule(rule: Rule) -> Rule:
    """Add `rule` to `RULE_REGISTRY`. Raises `DuplicateRegistrationError` if its name is taken."""
    site, previous = RegistrationSite.from_caller(), _REGISTRATION_SITES.get(rule.name)
    if previous and not site.is_reload_of(previous):
        raise DuplicateRegistrationError.from_origins("rule", rule.name, previous, site)
    RULE_REGISTRY[rule.name], _REGISTRATION_SITES[rule.name] = rule, site
    return rule


@cache
def load_installed_rules() -> None:
    """Import the modules that installed packages name as `skill_tiers.rule` entry points."""
    modules = PluginRegistry[object]("rule", {})
    for name in modules.list_names():
        modules[name]


def has_plugin_rules() -> bool:
    """Return whether a plugin, a noxfile or an installed package has registered a rule."""
    load_installed_rules()
    return not all(site.is_builtin for site in _REGISTRATION_SITES.values())


UNREADABLE_FILE = register_rule(
    Rule(
        "scan",
        "unreadable-file",
        Severity.ERROR,
        "A file that cannot be read was not checked, so it cannot be called valid or safe.\n\n"
        "Both lint and scan report it. It covers missing permissions, pipes and devices, corrupt\n"
        "archives, and input that exceeds a limit.",
        owasp="AST08",
        other_tiers=("lint",),
    )
)


class RuleGroup[Subject]:
    """The rules of one tier that check one type of subject. An instance is a rule decorator."""

    def __init__(self, tier: str, *, max_problems: int | None = None) -> None:
        """A rule that exceeds `max_problems` for one subject is stopped, with a finding."""
        self.tier = tier
        self._max_problems = max_problems
        self._rules: dict[str, tuple[Rule, RuleFunction[Subject]]] = {}

    def __call__(
        self,
        name: str,
        severity: Severity,
        *,
        confidence: Confidence = Confidence.HIGH,
        owasp: str = "",
        fold_from: int = 0,
        scope: FindingScope = "line",
        conditions: tuple[str, ...] = (),
    ) -> RuleDecorator[Subject]:
        """Return a decorator that registers its function as the rule called `name`."""

        def register_function(function: RuleFunction[Subject]) -> RuleFunction[Subject]:
            doc = inspect.getdoc(function) or ""
            rule = register_rule(
                Rule(
                    self.tier,
                    name,
                    severity,
                    doc,
                    confidence,
                    owasp,
                    fold_from=fold_from,
                    scope=scope,
                    conditions=conditions,
                )
            )
            return self.implement_rule(rule)(function)

        return register_function

    def implement_rule(self, rule: Rule) -> RuleDecorator[Subject]:
        """Return a decorator that makes its function this group's check for a registered `rule`."""

        def add_function(function: RuleFunction[Subject]) -> RuleFunction[Subject]:
            self._rules[rule.name] = (rule, function)
            return function

        return add_function

    def run(self, subject: Subject, config: RuleConfig, skill_name: str = "") -> list[Finding]:
        """Return the findings of the enabled rules. `skill_name` is the default for their skill."""
        load_installed_rules()
        return [
            structs.replace(build_finding(rule, problem, config, skill_name), tier=self.tier)
            for rule, function in self._rules.values()
            if rule.is_enabled(config)
            for problem in self._limit_problems(function(subject))
        ]

    def _limit_problems(self, problems: Iterable[Problem]) -> Iterator[Problem]:
        for index, problem in enumerate(problems):
            if index == self._max_problems:
                message = f"this rule stopped here, at its limit of {index:,} findings"
                yield Problem(problem.location, message, "Fix those findings, then run it again.")
                return
            yield problem


def build_finding(
    rule: Rule, problem: Problem, config: RuleConfig, skill_name: str = ""
) -> Finding:
    """Convert `problem` to a finding of `rule`, with a relative path and secrets redacted."""
    location = problem.location
    path, excerpt = format_path(location.path, config.root), sanitize_report_text(location.excerpt)
    identifiers = tuple(map(sanitize_report_text, problem.identifiers))
    return Finding(
        tier=rule.tier,
        rule=rule.name,
        severity=config.severity.get(rule.name) or problem.severity or rule.severity,
        skill=escape_surrogates(skill_name if problem.skill is None else problem.skill),
        path=path,
        line=location.line,
        message=sanitize_report_text(problem.message),
        help=sanitize_report_text(problem.help),
        why=rule.rationale,
        confidence=problem.confidence or rule.confidence,
        owasp=rule.owasp,
        column=location.column,
        excerpt=excerpt,
        mark=location.mark,
        before=tuple(map(sanitize_report_text, location.before)),
        after=tuple(map(sanitize_report_text, location.after)),
        details=tuple(map(sanitize_report_text, problem.details)),
        identifiers=identifiers,
        suppressed=bool(problem.suppression_reason),
        reason=problem.suppression_reason,
        fingerprint=compute_fingerprint(rule.name, path, excerpt, identifiers),
    )


def build_input_findings(
    tier: str, problems: Iterable[Problem], config: RuleConfig
) -> list[Finding]:
    """Return a finding for each of `problems`, which keep `tier` from reading its input."""
    rule = Rule(tier, INVALID_INPUT, Severity.ERROR, "")
    return [build_finding(rule, structs.replace(p, severity=None), config) for p in problems]


def compute_fingerprint(rule_name: str, path: str, excerpt: str, values: Iterable[str]) -> str:
    """Hash a finding's rule, path, source line (ignoring whitespace) and distinguishing `values`.

    Baseline files store the result, so a change to it needs a new version of their format.
    """
    identity = "\0".join([rule_name, path, " ".join(excerpt.split()), *values])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def assign_unique_fingerprints(findings: list[Finding]) -> list[Finding]:
    """Return `findings` with `-2`, `-3` and so on appended to each repeated fingerprint.

    The most severe finding is numbered first, then the earliest in the file, so a note cannot
    take over the baseline entry of an error.
    """
    indexes_by_fingerprint: dict[str, list[int]] = {}
    for index, finding in enumerate(findings):
        indexes_by_fingerprint.setdefault(finding.fingerprint, []).append(index)
    result = list(findings)
    for fingerprint, indexes in indexes_by_fingerprint.items():
        indexes.sort(key=lambda index: (findings[index].severity.weight, findings[index].line))
        for occurrence, index in enumerate(indexes[1:], 2):
            unique_fingerprint = f"{fingerprint}-{occurrence}"
            result[index] = structs.replace(findings[index], fingerprint=unique_fingerprint)
    return result


@cache
def _is_name_enabled(name: str, select: tuple[str, ...], ignore: tuple[str, ...]) -> bool:
    is_selected = not select or any(fnmatchcase(name, pattern) for pattern in select)
    return is_selected and not any(fnmatchcase(name, pattern) for pattern in ignore)
