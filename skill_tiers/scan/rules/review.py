"""The rule under which the findings of `scan --review` are reported."""

from skill_tiers.core.findings import Confidence, Severity
from skill_tiers.rules.rule import Rule, register_rule

MODEL_REVIEW = register_rule(
    Rule(
        "scan",
        "model-review",
        Severity.WARNING,
        "A model that read the skill's prose found a passage that works against the user.\n\n"
        "It runs only with `--review PROVIDER:NAME`. The quotation is verified, and the opinion\n"
        "is not, so this is a warning. `--strict` or `rules.severity` makes it fail the run.",
        Confidence.LOW,
        owasp="AST01",
        conditions=("review",),
    )
)
