import re

import pytest

from skill_tiers.commands import COMMANDS
from skill_tiers.settings.fields import iter_leaf_fields


def get_listed_flags(project, command):
    return set(re.findall(r"(?m)^  (--[\w-]+)", project.run(command, "--help").out))


@pytest.mark.parametrize(
    ("command", "listed", "unlisted"),
    [
        ("lint", {"--fix", "--select", "--changed", "--sarif"}, {"--model", "--routing"}),
        ("behavioral", {"--model", "--changed", "--html"}, {"--select", "--iteration"}),
        ("grade", {"--judge", "--min-pass", "--sandbox"}, {"--model", "--repeat", "--strict"}),
        ("init", {"--github"}, {"--changed", "--html", "--strict", "--jobs"}),
        ("explain", {"--format"}, {"--output", "--include", "--select", "--junit"}),
        ("clean", {"--output"}, {"--exclude", "--markdown", "--jobs"}),
    ],
)
def test_help_lists_only_applicable_flags(project, command, listed, unlisted):
    assert get_listed_flags(project, command) & (listed | unlisted) == listed


def test_options_name_only_existing_commands():
    assert {name for field in iter_leaf_fields() for name in field.commands} <= COMMANDS.keys()


def test_negative_flag_help_describes_the_flag(project):
    text = " ".join(project.run("behavioral", "--help").out.split())
    assert "--no-probe Skip" in text
    assert "--no-early-stop Run every repeat" in text
    negative_fields = [
        field for field in iter_leaf_fields() if field.flag and field.default is True
    ]
    assert all(field.flag_help for field in negative_fields)
