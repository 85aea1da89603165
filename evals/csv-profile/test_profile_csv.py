import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SCRIPT = HERE.parents[1] / "agent_skills/csv-profile/scripts/profile_csv.py"


def run(path, *options):
    command = [sys.executable, SCRIPT, path, *options]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.fixture
def profile(tmp_path):
    def of(content, *options):
        (tmp_path / "data.csv").write_bytes(content)
        return run(tmp_path / "data.csv", *options)

    return of


def test_finds_each_planted_problem_and_no_other():
    assert run(HERE / "files/orders.csv").stdout.partition("## Problems\n\n")[2].splitlines() == [
        "- Ragged rows, without 5 fields: on line 88",
        "- Duplicate rows: line 173 repeats line 172",
        "- country: spelled in several ways: 'Germany' / 'germany'",
        "- amount: not a number: 'ten' on line 141",
    ]


def test_summarises_a_clean_tsv():
    report = run(HERE / "files/sensors.tsv").stdout
    assert "| celsius | number | 0 | 5 | -3.5 to 9.5 |" in report
    assert "None found." in report


def test_counts_lines_as_an_editor_does(profile):
    report = profile(b'\xef\xbb\xbfid;note\r\n1;"two\r\nlines"\r\n\r\n2;N/A\r\n').stdout
    assert "| id | number |" in report
    assert "note: missing on line 5" in report


def test_a_postcode_is_text(profile):
    assert "| zip | text |" in profile(b"zip\n01234\n02110\n").stdout


def test_reads_another_encoding_when_told(profile):
    assert "| café |" in profile(b"caf\xe9\n1\n", "--encoding", "cp1252").stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"caf\xe9\n", "--encoding"), (b'a\n1\n"open\n2\n', "line 3")],
)
def test_names_the_cause_of_an_unreadable_file(profile, content, cause):
    done = profile(content)
    assert done.returncode == 1
    assert cause in done.stderr
