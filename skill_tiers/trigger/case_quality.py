"""Rules for trigger cases that test less than they appear to."""

from collections.abc import Iterator

from rapidfuzz import fuzz, process

from skill_tiers.core.findings import Problem, Severity
from skill_tiers.core.formatting import format_count
from skill_tiers.core.text import normalize_words
from skill_tiers.rules import RuleGroup
from skill_tiers.trigger.explanations import quote_prompt
from skill_tiers.trigger.gates import MIN_POSITIVES
from skill_tiers.trigger.measurement import ScoredPrompt, SkillMeasurement
from skill_tiers.trigger.tokenizer import get_content_terms, stem_token, tokenize

MIN_DUPLICATE_PERCENT = 88
MAX_COMPARED_CHARS = 1_000
MAX_COMPARED_PROMPTS = 500
_INVOCATION_VERBS = frozenset(
    map(stem_token, ["activate", "apply", "execute", "invoke", "launch", "load"])
)

case_quality_rule = RuleGroup[SkillMeasurement]("trigger")


@case_quality_rule("no-near-misses", Severity.WARNING, fold_from=5, conditions=("project",))
def check_no_near_misses(measurement: SkillMeasurement) -> Iterator[Problem]:
    """Positives alone cannot show that a description is too broad."""
    if measurement.document.invocable and all(p.row.should_trigger for p in measurement.prompts):
        yield Problem(
            measurement.prompts[0].case.location,
            f"{measurement.document.name} has no near-miss among its trigger cases",
            "Add prompts that sound like its work but are not, with `should_trigger: false`.",
        )


@case_quality_rule("too-few-positives", Severity.NOTE, fold_from=5, conditions=("project",))
def check_too_few_positives(measurement: SkillMeasurement) -> Iterator[Problem]:
    """The minimum thresholds and the ratchet skip a skill with fewer than two judged positives."""
    if measurement.document.invocable and len(measurement.positives) < MIN_POSITIVES:
        yield Problem(
            measurement.prompts[0].case.location,
            f"{measurement.document.name} has "
            f"{format_count(len(measurement.positives), 'judged positive')}",
            "Add prompts that should load it, as users would type them.",
        )


@case_quality_rule("prompt-labelled-both-ways", Severity.WARNING)
def check_prompt_labelled_both_ways(measurement: SkillMeasurement) -> Iterator[Problem]:
    """No description can both attract a prompt and exclude it."""
    seen: dict[str, ScoredPrompt] = {}
    for prompt in measurement.prompts:
        first = seen.setdefault(_normalize_prompt(prompt), prompt)
        if first.row.should_trigger != prompt.row.should_trigger:
            yield Problem(
                prompt.case.location,
                f"{quote_prompt(prompt.row.prompt)} is both a positive and a near-miss",
                f"Remove this case or the one at {_format_location(first)}.",
            )


@case_quality_rule("near-duplicate-prompt", Severity.NOTE)
def check_near_duplicate_prompt(measurement: SkillMeasurement) -> Iterator[Problem]:
    """A prompt that repeats another tests nothing new, and counts twice in every figure.

    Only prompts with the same label are compared: a near-miss that differs from a positive by one
    word is a good case.
    """
    for label in (True, False):
        prompts = [prompt for prompt in measurement.prompts if prompt.row.should_trigger is label]
        previous_texts: list[str] = []
        for prompt in prompts[:MAX_COMPARED_PROMPTS]:
            text = _normalize_prompt(prompt)[:MAX_COMPARED_CHARS]
            duplicate = process.extractOne(
                text, previous_texts, scorer=fuzz.ratio, score_cutoff=MIN_DUPLICATE_PERCENT
            )
            if duplicate:
                yield Problem(
                    prompt.case.location,
                    f"{quote_prompt(prompt.row.prompt)} nearly repeats the prompt at "
                    f"{_format_location(prompts[duplicate[2]])}",
                    "Put it as another user would, or remove it.",
                )
            previous_texts.append(text)


@case_quality_rule("prompt-only-names-skill", Severity.NOTE)
def check_prompt_only_names_skill(measurement: SkillMeasurement) -> Iterator[Problem]:
    """A prompt that only calls the skill by name succeeds whatever the description says."""
    name = normalize_words(measurement.document.name)
    allowed = _INVOCATION_VERBS | set(map(stem_token, measurement.document.name_tokens))
    for prompt in measurement.positives:
        if (
            f" {name} " in f" {_normalize_prompt(prompt)} "
            and allowed >= get_content_terms(tokenize(prompt.row.prompt)).keys()
        ):
            yield Problem(
                prompt.case.location,
                f"{quote_prompt(prompt.row.prompt)} only names the skill",
                "Ask for the work as a user who has never heard of the skill would.",
            )


def _normalize_prompt(prompt: ScoredPrompt) -> str:
    return normalize_words(prompt.row.prompt) or prompt.row.prompt


def _format_location(prompt: ScoredPrompt) -> str:
    return f"{prompt.case.location.path.name}:{prompt.case.location.line}"
