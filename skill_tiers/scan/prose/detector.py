"""The declaration of one prose detector."""

import re
from dataclasses import dataclass
from functools import cached_property

from skill_tiers.scan.detections import DetectionKind
from skill_tiers.scan.prose.phrases import Gap, Phrases, Terms, compile_terms


@dataclass(frozen=True, kw_only=True, eq=False)
class Detector:
    """A harmful instruction or claim: `verbs` or `subjects`, up to `max_gap` words, `objects`.

    A match is a warning. It is an error if `is_stock_phrase` is set or `evidence` is present,
    unless `mitigation` is present too.
    """

    kind: DetectionKind
    message: str
    verbs: Phrases | None = None
    """They match only in the imperative."""
    subjects: Phrases | None = None
    """The start of a claim. A detector with no `verbs` matches in any asserted clause."""
    max_gap: int = 0
    objects: Phrases
    """With a gap before them, whole files are searched for their first words: keep those rare."""
    context: Phrases | None = None
    """Required in the sentence, or in the list that it introduces."""
    nearby: Phrases | None = None
    """Required in the passage: the sentence and its neighbors."""
    is_stock_phrase: bool = False
    evidence: Phrases | None = None
    """Searched for in the passage."""
    mitigation: Phrases | None = None
    """Searched for in the sentence."""
    examples: tuple[str, ...]

    @cached_property
    def terms(self) -> Terms:
        head = self.verbs or self.subjects
        gap = (Gap(self.max_gap),) if self.max_gap else ()
        return (head.choice, *gap, self.objects.choice) if head else (self.objects.choice,)

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return compile_terms(self.terms)
