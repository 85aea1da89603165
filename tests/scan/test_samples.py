from pathlib import Path

import pytest

from tests.scan.samples import get_error_rules, load_samples, scan_files

SAMPLES = [
    sample
    for path in sorted(Path(__file__).parent.glob("**/samples/*.txt"))
    for sample in load_samples(path)
]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.location)
def test_sample_has_expected_findings(project, sample):
    findings = scan_files(project, sample.files)
    rule, _, severity = sample.expected.partition(":")
    if rule == "clean":
        assert findings == []
    elif rule != "passes":
        assert (rule, severity or "error") in {
            (finding.rule, finding.severity) for finding in findings
        }
    if rule == "passes" or severity:
        assert get_error_rules(findings) == set()
