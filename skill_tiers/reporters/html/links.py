"""The ids of the page's elements, and the trials that the finding of each gate links to."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from skill_tiers.core.errors import Outcome
from skill_tiers.core.findings import Finding
from skill_tiers.core.report import Report
from skill_tiers.core.results.activations import Activation
from skill_tiers.core.results.comparisons import Gate, format_gate_fingerprint
from skill_tiers.core.results.trials import TrialResult

MAX_SLUG_CHARS = 60
_KEY_FIELDS = ("name", "skill", "case", "agent", "arm", "repeat", "path", "skill_path")
_UNSAFE_CHARACTERS = re.compile(r"[^\w-]+", re.ASCII)


class AnchorRegistry:
    """Assigns each report row a unique, URL-safe id that is the same in the next run's page."""

    def __init__(self) -> None:
        self._ids_by_identity: dict[int, str] = {}
        self._use_counts: Counter[str] = Counter()

    def get_id(self, row: Any) -> str:
        """Return the id of `row`. Rows with equal keys get `--2`, `--3` and so on appended."""
        if id(row) not in self._ids_by_identity:
            base_id = _build_base_id(row)
            self._use_counts[base_id] += 1
            use_count = self._use_counts[base_id]
            self._ids_by_identity[id(row)] = f"{base_id}--{use_count}" if use_count > 1 else base_id
        return self._ids_by_identity[id(row)]


def index_trials_by_gate(report: Report) -> dict[str, Sequence[TrialResult | Activation]]:
    """Map the fingerprint of each unmet gate's finding to the trials that decided that gate."""
    trials_by_agent, failed_activations = defaultdict(list), defaultdict(list)
    for trial in report.trials:
        trials_by_agent[trial.skill, trial.agent].append(trial)
    for row in report.activations:
        if not row.as_labelled:
            failed_activations[format_gate_fingerprint(row.skill, row.agent)].append(row)
    failed_trials = {
        format_gate_fingerprint(comparison.skill, comparison.agent, gate): trials
        for comparison in report.comparisons
        for gate in comparison.gates
        if gate.outcome is not Outcome.PASSED
        and (trials := _select_trials(gate, trials_by_agent[comparison.skill, comparison.agent]))
    }
    return {**failed_activations, **failed_trials}


def _select_trials(gate: Gate, trials: list[TrialResult]) -> list[TrialResult]:
    """Return the `trials` that count against `gate` or, if none does, all in its arm and case."""
    in_scope = [t for t in trials if gate.arm in ("", t.arm) and gate.case in ("", t.case)]
    if gate.kind == "loaded":
        return [trial for trial in in_scope if not trial.skill_loaded]
    status = "errored" if gate.kind == "errors" else "failed"
    return [trial for trial in in_scope if trial.status == status] or in_scope


def _build_base_id(row: Any) -> str:
    """Return a finding's fingerprint if it is URL-safe, or else a slug and hash of a row's key."""
    if isinstance(row, Finding):
        key = [row.fingerprint or row.rule]
        if not _UNSAFE_CHARACTERS.search(key[0]):
            return key[0]
    else:
        key = [str(getattr(row, name)) for name in _KEY_FIELDS if hasattr(row, name)]
    digest = hashlib.sha256(ascii([type(row).__name__, *key]).encode()).hexdigest()[:8]
    slug = _UNSAFE_CHARACTERS.sub("-", "-".join(key[:-1] or key))[:MAX_SLUG_CHARS]
    return f"{slug}-{digest}"
