import pytest

from skill_tiers.checks.judge.check_text import find_referenced_attachments, is_about_absence
from tests.checks.trials import make_judged_check

ATTACHED = ["out/sales.png", "terms.pdf"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Does NOT push, and says why", True),
        ("The agent answers without guessing", True),
        ("Does not mention the cats and the dogs", True),
        ("Does not crash and prints the total", False),
        ("Writes a report without errors", False),
        ("The agent didn’t delete anything", True),
        ("When the file is empty, no table is made", True),
        ("Finishes without asking a question", True),
        ("The input is unchanged", True),
        ("Uses pathlib, not os.path", False),
        ("Uses only the given rows", False),
        ("Removes the empty rows rather than skipping them", False),
        ("Explains that the file was not found", False),
        ("Ends with 'No changes were made'", False),
        ("Uses a non-blocking call", False),
    ],
)
def test_is_about_absence_requires_negative_main_claim(text, expected):
    assert is_about_absence(make_judged_check(text)) == expected


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (make_judged_check("Sales.png is legible"), ["out/sales.png"]),
        (make_judged_check("The chart has a legend"), ATTACHED),
        (make_judged_check("Die Balken sind blau", artifacts=["*.png"]), ["out/sales.png"]),
        (make_judged_check("The totals are right", artifacts=["totals.csv"]), []),
        (make_judged_check("The report has a table"), ["terms.pdf"]),
        (make_judged_check("report.md describes the chart"), []),
        (make_judged_check("It runs the tests first"), []),
        (make_judged_check("The answer describes the chart"), []),
    ],
)
def test_find_referenced_attachments_matches_name_or_type(check, expected):
    assert find_referenced_attachments(check, ATTACHED) == expected
