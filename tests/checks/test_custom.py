import sys

import pytest

import skill_tiers
from skill_tiers.checks import grade_work, validate_python_checks
from skill_tiers.core.errors import UsageError
from tests.checks.trials import get_status, get_verdict, make_case, make_check, make_work


@skill_tiers.check
def has_rows(work, least):
    rows = work.text("a.csv").count("\n")
    return rows >= least, f"{rows} rows"


@skill_tiers.check
def answers(work):
    return bool(work.answer)


@skill_tiers.check
def forgets_to_return(work):
    pass


@skill_tiers.check
def exits(work):
    sys.exit(0)


def test_python_check_returns_status_and_evidence():
    result = get_verdict(
        make_check("python", name="has_rows", args={"least": 3}), outputs={"a.csv": "1\n2\n"}
    )
    assert (result.status, result.evidence) == ("failed", "2 rows")
    assert get_status(make_check("python", name="answers"), answer="yes") == "passed"


@pytest.mark.promise(number=1)
@pytest.mark.parametrize("name", ["has_rows", "forgets_to_return", "exits", "unknown"])
def test_python_check_error_affects_only_that_check(name):
    trial = make_work(
        make_check("python", name=name), make_check("contains", value="a"), answer="a"
    )
    assert [each.status for each in grade_work(trial)] == ["errored", "passed"]


@pytest.mark.promise(number=3)
def test_validate_python_checks_reports_wrong_name_and_arguments():
    used = [make_check("python", name=name) for name in ("has_row", "has_rows", "answers")]
    unknown, misused = validate_python_checks([make_case(*used)])
    assert (unknown.help, unknown.location.line) == ("Did you mean 'has_rows'?", 7)
    assert "'least'" in misused.message


def test_check_decorator_rejects_builtin_name():
    def contains(work):
        return True

    with pytest.raises(UsageError, match="built-in"):
        skill_tiers.check(contains)
