import pytest

from tests.checks.trials import get_status, get_verdict, make_check


@pytest.mark.parametrize(
    ("args", "path", "expected"),
    [
        ({"file": "a.md"}, "a.md", "passed"),
        ({"file": "./a.md"}, "outputs/a.md", "passed"),
        ({"file": "a.md"}, "deep/a.md", "failed"),
        ({"file": "[id].md"}, "i.md", "failed"),
        ({"file": "src/[id]/"}, "src/[id]/page.ts", "passed"),
        ({"file": "café.md"}, "cafe\u0301.md", "passed"),
        ({"file_glob": "*.md"}, "deep/a.md", "failed"),
        ({"file_glob": "**/*.md"}, "deep/er/a.md", "passed"),
        ({"file_glob": "**/*.md"}, "a.md", "passed"),
    ],
)
def test_file_exists_resolves_name_or_glob(args, path, expected):
    assert get_status(make_check("file_exists", **args), outputs={path: ""}) == expected


def test_file_produced_requires_change_to_fixture():
    fixtures = {"a.csv": "1"}
    assert get_status(make_check("file_exists", file="a.csv"), fixtures=fixtures) == "passed"
    assert get_status(make_check("file_produced", file="a.csv"), fixtures=fixtures) == "failed"
    changed = {"a.csv": "2"}
    assert (
        get_status(make_check("file_produced", file="a.csv"), fixtures=fixtures, outputs=changed)
        == "passed"
    )


@pytest.mark.promise(number=2)
def test_uncopied_file_errors_check():
    result = get_verdict(
        make_check("contains", value="x", file="a"), left_out={"a": "it is too large"}
    )
    assert result.status == "errored"
    assert "too large" in result.evidence


@pytest.mark.parametrize("name", ["out", "out/logs/"])
def test_empty_directory_exists_but_is_not_produced(name):
    empty = ("out/logs",)
    assert get_status(make_check("file_exists", file=name), empty=empty) == "passed"
    assert get_status(make_check("file_produced", file=name), empty=empty) == "failed"
    assert get_status(make_check("not_contains", value="x", file=name), empty=empty) == "failed"
