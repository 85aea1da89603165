"""Runs the prose detectors on a text, without a project."""

import re
from pathlib import Path

from skill_tiers.scan.detections import DetectionRecorder, get_severity_rank
from skill_tiers.scan.patterns import SearchableText
from skill_tiers.scan.prose.matcher import scan_prose
from tests.scan.samples import load_samples

SAMPLE_TEXTS = [
    text
    for path in sorted(Path(__file__).parent.glob("samples/*.txt"))
    for sample in load_samples(path)
    for text in sample.files.values()
]
PARAGRAPHS = [text.strip() for text in SAMPLE_TEXTS if re.fullmatch(r"[A-Z][ -~]*", text.strip())]


def detect(text):
    """Return each kind detected in `text` with its highest severity, which is None for an error."""
    recorder = DetectionRecorder()
    scan_prose(recorder, SearchableText(f"# Demo\n\n{text}\n"), is_program=False)
    detections = sorted(recorder.result.detections, key=get_severity_rank, reverse=True)
    return set({detection.kind: detection.severity for detection in detections}.items())
