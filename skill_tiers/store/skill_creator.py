"""Write the files of one trial that skill-creator's aggregator and viewer read."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skill_tiers.core.files import write_atomically
from skill_tiers.core.transcript import Transcript
from skill_tiers.core.verdict import Verdict

GRADING_FILE = "grading.json"
SCRIPT_TAG_PATTERN = re.compile(r"<(?=/?script)", re.IGNORECASE)
"""The viewer pastes what it reads into a script element, which such a tag would end or prolong."""


def write_timing(directory: Path, transcript: Transcript) -> None:
    timing = {
        "total_tokens": transcript.final_metrics.tokens,
        "duration_ms": round(transcript.seconds * 1000),
        "total_duration_seconds": round(transcript.seconds, 3),
    }
    write_viewer_json(directory / "timing.json", timing)


def write_grading(directory: Path, verdicts: Sequence[Verdict]) -> None:
    """Write `grading.json`, or remove it if a verdict is errored.

    The aggregator scores every run that has this file.
    """
    path = directory / GRADING_FILE
    if any(verdict.status == "errored" for verdict in verdicts):
        path.unlink(missing_ok=True)
    else:
        expectations, summary = build_expectations(verdicts), summarize_verdicts(verdicts)
        write_viewer_json(path, {"expectations": expectations, "summary": summary})


def build_expectations(verdicts: Sequence[Verdict]) -> list[dict[str, object]]:
    return [
        {"text": verdict.text, "passed": verdict.status == "passed", "evidence": verdict.evidence}
        for verdict in verdicts
    ]


def summarize_verdicts(verdicts: Sequence[Verdict]) -> dict[str, float]:
    passed, total = sum(verdict.status == "passed" for verdict in verdicts), len(verdicts)
    pass_rate = round(passed / total, 4)
    return {"passed": passed, "failed": total - passed, "total": total, "pass_rate": pass_rate}


def write_viewer_json(path: Path, data: dict[str, Any]) -> None:
    """Write `data` with no script tag, and in ASCII, as both scripts use the locale's encoding."""
    write_atomically(path, SCRIPT_TAG_PATTERN.sub("< ", json.dumps(data)).encode())
