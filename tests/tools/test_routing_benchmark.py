import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.trigger.catalogs import SKILLS

BENCHMARK = Path(__file__).parents[2] / "tools/routing_benchmark.py"


@pytest.mark.integration
def test_routing_benchmark_prints_each_metric(tmp_path):
    skills = [{"name": name, "description": text} for name, (text, *_) in SKILLS.items()]
    cases = [
        {"skill": name, "prompt": prompt, "should_trigger": label, "kind": "trigger"}
        for name, (_, positives, near_misses) in SKILLS.items()
        for label, prompts in ((True, positives), (False, near_misses))
        for prompt in prompts
    ]
    cases.append({"skill": "csv-table", "prompt": "zzz", "should_trigger": True, "kind": "task"})
    data = tmp_path / "routing.jsonl"
    data.write_text(json.dumps({"repo": "ours", "skills": skills, "cases": cases}))

    command = [sys.executable, BENCHMARK, data, "--descriptions", "20"]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "positives not ranked first: 10.0% (1 of 10)" in out
    assert "near-misses: 1.000" in out
    assert "fail a minimum threshold: 0.0% (0 of 3)" in out
    assert "generic description: 100.0% (3 of 3)" in out
    assert "20 descriptions: " in out
