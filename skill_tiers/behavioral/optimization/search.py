"""Choose a candidate and test it. All input and output goes through an `Evaluator`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from msgspec import structs

from skill_tiers.behavioral.optimization.decisions import (
    StatusesByCase,
    compute_held_out_gain,
    compute_pass_rate,
    has_lost_prompts,
    may_be_worse,
)
from skill_tiers.core.results.optimizations import (
    ORIGINAL_NAME,
    Candidate,
    HeldOutGain,
    OptimizationOutcome,
    Split,
)

CONFIRMATION_REPEATS = 8
"""Enough for the loss of one prompt to be significant even if it did not always load before."""


class Evaluator(Protocol):
    def run_trials(
        self, candidates: Sequence[Candidate], cases: Sequence[str], repeats: range
    ) -> list[StatusesByCase]:
        """Return the results of each of `candidates`. A trial that has run is not run again."""

    def propose_rewrites(self, parent: Candidate, failed_cases: Sequence[str]) -> list[str]:
        """Return new texts, written with knowledge of only the `failed_cases` of `parent`."""


class SiblingCase(NamedTuple):
    """A prompt that should load the skill `sibling`."""

    key: str
    sibling: str
    is_held_out: bool
    """Whether the test split has the same prompt, which must then play no part in selection."""


class OptimizationSearchConfig(NamedTuple):
    splits: Mapping[Split, Sequence[str]]
    sibling_cases: Sequence[SiblingCase]
    repeat_count: int
    round_count: int
    """How often rewrites are requested. It is 0 if the user supplied the candidates."""

    @property
    def selection_cases(self) -> list[str]:
        """The validation split, and the train split if it is alone or no rewriter sees it."""
        train, validation = self.splits["train"], self.splits["validation"]
        return [*validation] if validation and self.round_count else [*train, *validation]


class SearchVerdict(NamedTuple):
    outcome: OptimizationOutcome
    reason: str
    winner: Candidate | None = None
    gain: HeldOutGain | None = None


@dataclass
class CandidatePool:
    screen_text: Callable[[str], tuple[str, ...]]
    """Returns the reasons, found at no cost, why a text must not be used."""
    by_text: dict[str, Candidate] = field(default_factory=dict)
    """The original first."""

    @property
    def eligible(self) -> list[Candidate]:
        return [candidate for candidate in self.by_text.values() if not candidate.rejections]

    def add_texts(self, texts: Iterable[str]) -> None:
        """Screen and record each of `texts` that is new. The very first is the original."""
        for text in texts:
            if not self.by_text:
                self.by_text[text] = Candidate(name=ORIGINAL_NAME, text=text)
            elif text not in self.by_text:
                name, rejections = f"candidate-{len(self.by_text)}", self.screen_text(text)
                self.by_text[text] = Candidate(name=name, text=text, rejections=rejections)

    def update_candidate(self, candidate: Candidate, **changes: object) -> None:
        self.by_text[candidate.text] = structs.replace(self.by_text[candidate.text], **changes)


@dataclass(frozen=True)
class CandidateSearch:
    pool: CandidatePool
    evaluator: Evaluator
    config: OptimizationSearchConfig

    def run_search(self) -> SearchVerdict:
        """Select a winner without the test split, then run that once on it and the original."""
        original = self.pool.eligible[0]
        best = self._select_best(original)
        for _ in range(self.config.round_count):
            (results,) = self._run_trials([best], self.config.splits["train"])
            failed_cases = [case for case, statuses in results.items() if "failed" in statuses]
            if not failed_cases or best.validation_rate == 1:
                break
            self.pool.add_texts(self.evaluator.propose_rewrites(best, failed_cases))
            best = self._select_best(original)
        if best.name == ORIGINAL_NAME:
            return SearchVerdict("unchanged", self._explain_no_winner())
        gain = compute_held_out_gain(
            *self._run_trials([original, best], self.config.splits["test"])
        )
        if gain.low <= 0:
            return SearchVerdict("inconclusive", "the interval is not above zero", best, gain)
        if rejections := self._check_siblings(original, best, is_held_out=True):
            return SearchVerdict("inconclusive", "; ".join(rejections), best, gain)
        return SearchVerdict("improved", "the interval is above zero", best, gain)

    def _select_best(self, original: Candidate) -> Candidate:
        """Return the best candidate that takes no sibling's prompts. A tie goes to the earlier."""
        eligible = self.pool.eligible
        if len(eligible) == 1:
            return eligible[0]
        results = self._run_trials(eligible, self.config.selection_cases)
        # Rounded, so that floating-point error does not break a tie.
        rates = [round(compute_pass_rate(each), 9) for each in results]
        for candidate, rate in zip(eligible, rates, strict=True):
            self.pool.update_candidate(candidate, validation_rate=rate)
        ranking = sorted(zip(eligible, rates, strict=True), key=lambda pair: -pair[1])
        return next(
            self.pool.by_text[candidate.text]
            for candidate, _ in ranking
            if candidate.name == ORIGINAL_NAME
            or not self._check_siblings(original, candidate, is_held_out=False)
        )

    def _check_siblings(
        self, original: Candidate, candidate: Candidate, *, is_held_out: bool
    ) -> tuple[str, ...]:
        """Record and return a rejection for each sibling that loses prompts under `candidate`.

        A prompt that looks worse is run again for both, in new trials: the first ones were picked
        for being bad, so they would overstate a loss.
        """
        cases = [case for case in self.config.sibling_cases if case.is_held_out is is_held_out]
        (after,) = self._run_trials([candidate], [case.key for case in cases])
        missed = [case for case in cases if set(after[case.key]) != {"passed"}]
        (before,) = self._run_trials([original], [case.key for case in missed])
        missed = [case for case in missed if may_be_worse(before[case.key], after[case.key])]
        first_repeat = self.config.repeat_count + 1
        before, after = self.evaluator.run_trials(
            [original, candidate],
            [case.key for case in missed],
            range(first_repeat, first_repeat + CONFIRMATION_REPEATS),
        )
        rejections = tuple(
            f"{sibling} loses prompts"
            for sibling in dict.fromkeys(case.sibling for case in missed)
            if has_lost_prompts(
                before, {c.key: after[c.key] for c in missed if c.sibling == sibling}
            )
        )
        self.pool.update_candidate(candidate, rejections=rejections)
        return rejections

    def _run_trials(
        self, candidates: Sequence[Candidate], cases: Sequence[str]
    ) -> list[StatusesByCase]:
        return self.evaluator.run_trials(candidates, cases, range(1, self.config.repeat_count + 1))

    def _explain_no_winner(self) -> str:
        _, *others = self.pool.by_text.values()
        if not others:
            return "no training case failed, or no rewrite differed from the original"
        if all(each.rejections for each in others):
            return "every candidate was rejected"
        return "no eligible candidate beat the original on the validation split"
