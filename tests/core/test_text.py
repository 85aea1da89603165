import pytest

from skill_tiers.core.text import print_progress, sanitize_terminal_line


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\x1b[2J\nb", "a<U+001B>[2J b"),
        ("\n  ::error::x", "   : :error::x"),
        ("x ##[error] ##vso[task]", "x ## [error] ## vso[task]"),
        ("## Heading std::vector", "## Heading std::vector"),
    ],
)
def test_sanitize_terminal_line_disables_commands(text, expected):
    assert sanitize_terminal_line(text) == expected


def test_print_progress_redacts_secrets(capsys):
    print_progress("using ghp_" + "a1B2" * 9)
    assert capsys.readouterr().err == f"using ghp_{'*' * 36}\n"


def test_sanitize_terminal_line_keeps_path_fragment():
    assert sanitize_terminal_line("skills/DataAnalysis", is_fragment=True) == "skills/DataAnalysis"
