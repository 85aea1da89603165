"""Stop a run whose judge keeps failing."""

import threading
from collections.abc import Sequence

from skill_tiers.core.case import JUDGED
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.verdict import Verdict

MAX_CONSECUTIVE_JUDGE_FAILURES = 5


class JudgeCircuitBreaker:
    """Counts the consecutive trials on which the judge gave no verdict at all."""

    def __init__(self) -> None:
        self.stop_error: Unmeasured | None = None
        self._failure_count = 0
        self._lock = threading.Lock()

    def record_verdicts(self, verdicts: Sequence[Verdict]) -> None:
        """Count the `verdicts` of one trial that has LLM-judged checks."""
        judged = [verdict for verdict in verdicts if verdict.kind == JUDGED]
        has_failed = all(verdict.status == "errored" for verdict in judged)
        with self._lock:
            self._failure_count = self._failure_count + 1 if has_failed else 0
            if self._failure_count == MAX_CONSECUTIVE_JUDGE_FAILURES and not self.stop_error:
                self.stop_error = Unmeasured(
                    f"aborted after the judge failed on {self._failure_count} consecutive trials; "
                    f"last error: {judged[0].evidence}",
                    "Completed trials are saved. Fix the judge or pass another --judge, "
                    "then rerun with --resume.",
                )
