import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SCRIPT = HERE.parents[1] / "agent_skills/log-triage/scripts/triage_log.py"


def run(path, *options):
    command = [sys.executable, SCRIPT, path, *options]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def headings(done):
    return re.findall(r"^## \d+\. (.*)", done.stdout, re.MULTILINE)


@pytest.fixture
def triage(tmp_path):
    def of(text, *options):
        (tmp_path / "app.log").write_text(text, encoding="utf-8")
        return run(tmp_path / "app.log", *options)

    return of


def test_the_rare_cause_comes_before_its_symptom():
    done = run(HERE / "files/shop.log")
    assert headings(done) == ["WARNING x 10", "ERROR x 1", "ERROR x 59"]
    assert "TimeoutError: no connection" in done.stdout


def test_the_word_error_in_a_message_is_not_a_level():
    assert headings(run(HERE / "files/worker.jsonl")) == ["WARN x 1"]


def test_ids_do_not_split_a_pattern_but_exceptions_do(triage):
    log = "[error] job 9f3a77c1 failed\nKeyError: 1\n[error] job 00b2e4d8 failed\nKeyError: 2\n"
    assert headings(triage(log + "[error] job 3 failed\nOSError: full\n")) == [
        "ERROR x 2",
        "ERROR x 1",
    ]


def test_errors_survive_the_cut_and_the_rest_is_counted(triage):
    done = triage("WARN slow\nWARN stale\nlevel=error msg=down\n", "--top", "1")
    assert headings(done) == ["ERROR x 1"]
    assert "Patterns not shown: 2" in done.stdout


def test_warnings_can_be_left_out(triage):
    assert headings(triage("WARN slow\nFATAL down\n", "--level", "error")) == ["FATAL x 1"]


def test_a_log_without_levels_is_not_called_healthy(triage):
    done = triage('"GET / HTTP/1.1" 500\n')
    assert done.returncode == 1
    assert "No line has a level" in done.stderr
