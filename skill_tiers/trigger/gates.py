"""Routing gates: minimum thresholds for a description, and rules for single prompts."""

from collections.abc import Iterator
from dataclasses import dataclass

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.rules import RuleGroup
from skill_tiers.settings.trigger import TriggerSettings
from skill_tiers.trigger.explanations import (
    explain_ranking,
    format_matched_terms,
    format_terms,
    get_best_competitor,
    quote_prompt,
)
from skill_tiers.trigger.measurement import ScoredPrompt, SkillMeasurement, find_missing_terms
from skill_tiers.trigger.tokenizer import get_content_terms, is_character_bigram, tokenize

MIN_POSITIVES = 2
"""With fewer, the gate would depend on a single prompt."""
MIN_MEAN_COSINE = 0.04
MIN_SHARED_TERM_FRACTION = 0.5
MIN_SHARED_BIGRAM_FRACTION = 0.4
"""Of a description's terms, in the body. Bigrams that span two words recur less often."""
MIN_SPECIFIC_TERMS = 8


@dataclass(frozen=True)
class RoutingGateInput:
    measurement: SkillMeasurement
    settings: TriggerSettings
    warnings_fail: bool

    @property
    def is_strict(self) -> bool:
        return self.settings.routing == "strict"

    @property
    def description_severity(self) -> Severity:
        """The severity of a missed threshold: an error only with evidence beyond the score.

        Good descriptions also score low on indirect prompts, but they are specific and share most
        of their terms with the skill's body.
        """
        terms = get_content_terms(self.measurement.document.description_tokens).keys()
        body_terms = get_content_terms(tokenize(self.measurement.skill.body)).keys()
        is_unspaced = 2 * sum(map(is_character_bigram, terms)) > len(terms)
        min_fraction = MIN_SHARED_BIGRAM_FRACTION if is_unspaced else MIN_SHARED_TERM_FRACTION
        shared_count = len(terms & body_terms)
        is_grounded = len(terms) >= MIN_SPECIFIC_TERMS and shared_count >= min_fraction * len(terms)
        return Severity.WARNING if is_grounded and not self.is_strict else Severity.ERROR

    @property
    def single_prompt_severity(self) -> Severity:
        """The severity of one misrouted prompt, which alone must not fail `--strict`."""
        if self.is_strict:
            return Severity.ERROR
        return Severity.NOTE if self.warnings_fail else Severity.WARNING


gate_rule = RuleGroup[RoutingGateInput]("trigger")


@gate_rule("description-misses-prompts", Severity.ERROR)
def check_description_misses_prompts(gate_input: RoutingGateInput) -> Iterator[Problem]:
    """An agent chooses a skill by its description, and this one is not in its users' words.

    With two or more positives, the description (without the name and exclusion clauses) must have
    a mean cosine of 0.04 with them. It is a warning if the description is specific and agrees with
    the body. Mark a prompt that is meant to share no words with `lexical: false`.
    """
    measurement = gate_input.measurement
    mean_cosine, positives = measurement.metrics.likeness or 0.0, measurement.positives
    if len(positives) >= MIN_POSITIVES and mean_cosine < MIN_MEAN_COSINE:
        missing = find_missing_terms(
            measurement.document, [positive.row.prompt for positive in positives]
        )
        yield Problem(
            measurement.skill.locate("description"),
            f"the description of {measurement.document.name} shares too little with its "
            f"{len(positives)} positives: similarity {mean_cosine:.3f}, "
            f"below the minimum of {MIN_MEAN_COSINE}",
            "Say what the skill does and when to use it, in the words that users say.",
            gate_input.description_severity,
            details=(f"users say, and the description lacks: {format_terms(missing)}",)
            if missing
            else (),
        )


@gate_rule("description-prefers-near-misses", Severity.ERROR)
def check_description_prefers_near_misses(gate_input: RoutingGateInput) -> Iterator[Problem]:
    """The description suits the prompts that it should leave alone as well as those it is for.

    The positive must score higher in more than half of all pairs of a positive and a near-miss
    (AUC above 0.5). It needs two positives and two misrouted prompts. It is a warning if the
    description is specific and agrees with the body.
    """
    measurement = gate_input.measurement
    auc = measurement.metrics.auc
    if len(measurement.positives) < MIN_POSITIVES or len(measurement.misrouted) < 2:
        return
    judged_count = len(measurement.positives) + len(measurement.near_misses)
    # A few prompts often split evenly by chance, so an exact half needs more evidence.
    if auc is not None and (
        auc < 0.5 or (auc == 0.5 and 2 * len(measurement.misrouted) >= judged_count)
    ):
        missing = find_missing_terms(
            measurement.document, [p.row.prompt for p in measurement.positives]
        )
        near_miss_terms = get_content_terms(
            [*p.row.terms for p in measurement.near_misses]
        ).values()
        evidence = {
            "positives say, and it lacks": missing,
            "near-misses match on": [*near_miss_terms][:12],
        }
        yield Problem(
            measurement.skill.locate("description"),
            f"the description of {measurement.document.name} does no better on its positives "
            f"than on its near-misses: a positive scores higher in {auc:.0%} of pairs",
            'Add the words of the positives, and exclude the near-misses with "Not for ...".',
            gate_input.description_severity,
            details=tuple(
                f"{label}: {format_terms(terms)}" for label, terms in evidence.items() if terms
            ),
        )


@gate_rule("prompt-missed", Severity.WARNING)
def check_prompt_missed(gate_input: RoutingGateInput) -> Iterator[Problem]:
    """By its words alone, this prompt does not lead to the skill that it is meant for.

    Shared words only approximate an agent's choice, and good skills lose some prompts this way. So
    it is an error only with `--routing strict`. With plain `--strict` it is a note.
    """
    for case, row, _ in gate_input.measurement.positives:
        if row.as_labelled:
            continue
        if not (competitor := get_best_competitor(row)):
            message = f"{quote_prompt(row.prompt)} matches no skill, not even {row.skill}"
        elif competitor.match == row.match:
            message = (
                f"{quote_prompt(row.prompt)} matches {competitor.skill} as well as {row.skill}"
            )
        else:
            message = f"{quote_prompt(row.prompt)} goes to {competitor.skill}"
            message += f"; {row.skill} ranks {row.rank}"
        help_text = "Add the user's words to the description, or mark the case `lexical: false`."
        yield Problem(
            case.location,
            message,
            help_text,
            gate_input.single_prompt_severity,
            details=explain_ranking(row),
            identifiers=(row.prompt,),
        )


@gate_rule("near-miss-drawn", Severity.WARNING)
def check_false_positive(gate_input: RoutingGateInput) -> Iterator[Problem]:
    """By its words alone, this prompt leads to a skill that should leave it alone.

    It is a false positive when the skill ranks first and scores as high as on a positive that it
    wins. It is an error only with `--routing strict`. With plain `--strict` it is a note.
    """
    for case, row, _ in gate_input.measurement.near_misses:
        if not row.as_labelled:
            expected_note = (
                f", and is meant for {case.expected_skill}" if case.expected_skill else ""
            )
            yield Problem(
                case.location,
                f"the near-miss {quote_prompt(row.prompt)} goes to {row.skill}{expected_note}",
                'Narrow the description, or exclude such prompts with "Not for ...".',
                gate_input.single_prompt_severity,
                details=explain_ranking(row),
                identifiers=(row.prompt,),
            )


@gate_rule("margin-too-small", Severity.ERROR)
def check_margin_too_small(gate_input: RoutingGateInput) -> Iterator[Problem]:
    """Strict routing asks that every positive outscores every near-miss by a margin.

    It runs only with `--routing strict`. `trigger.margin` sets the margin.
    """
    measurement, margin = gate_input.measurement, gate_input.settings.margin
    if not (gate_input.is_strict and measurement.positives and measurement.near_misses):
        return

    def get_score(prompt: ScoredPrompt) -> float:
        return prompt.row.score

    weakest, strongest = (
        min(measurement.positives, key=get_score),
        max(measurement.near_misses, key=get_score),
    )
    if get_score(weakest) <= get_score(strongest) + margin * abs(get_score(strongest)):
        yield Problem(
            weakest.case.location,
            f"the weakest positive of {measurement.document.name} does not outscore its strongest "
            f"near-miss by {margin:.0%}",
            "Add the positive's words to the description, or take the near-miss's out of it.",
            details=tuple(
                f"{kind} {quote_prompt(row.prompt)} scores {row.score:.2f} "
                f"on {format_matched_terms(row.terms, row.match)}"
                for kind, row in [("positive", weakest.row), ("near-miss", strongest.row)]
            ),
        )
