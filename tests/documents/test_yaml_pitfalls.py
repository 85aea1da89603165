from pathlib import Path

import pytest

from skill_tiers.core.findings import Severity
from skill_tiers.core.source import Source
from skill_tiers.documents import parse_yaml
from skill_tiers.documents.yaml_pitfalls import find_yaml_pitfalls


def find_problems(text):
    document = parse_yaml(Source(Path("evals.yaml"), f"title: é😀\n{text}\n"))
    return [pitfall.problem for pitfall in find_yaml_pitfalls(document)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("value: Fixes #12", "'#12' as a comment"),
        ("value: Done.  #12", "'#12' as a comment"),
        ("value: #12", "'#12' as a comment"),
        ("value: ## Summary", "'## Summary' as a comment"),
        ("values:\n  - Post it in #general today", "values is cut"),
        ("prompt: Count the # of rows", "prompt is cut"),
        ("prompt: Explain what # means", "prompt is cut"),
        ("prompt: Close issue\n  #12 today", "prompt is cut"),
        ("zip: 01234", "octal"),
        ("value: &amp is an entity", "anchor"),
        ("value: ! is negation", "tag"),
        (r'pattern: "\btotal\b"', "backspace"),
    ],
)
def test_changed_value_is_an_error(text, cause):
    [problem] = find_problems(text)
    assert (cause in problem.message, problem.severity) == (True, None)
    assert problem.location.line == 2 + text.count("\n")


def test_ambiguous_comment_is_a_note():
    [problem] = find_problems("value: Title # Subtitle")
    assert problem.severity is Severity.NOTE


@pytest.mark.parametrize(
    "text",
    [
        "value: hello  # a greeting",
        "prompt: Say hello. # a greeting",
        "value: 'Fixes #12' #quoted",
        "prompt: |\n  Fixes #12",
        "value: C# and https://example.invalid/#top",
        "should_trigger: true #always",
        "files: # none yet",
        "value: hello #TODO more",
        "value: hello\n#1 is next\nother: 0.50",
        "first: &shared text\nsecond: *shared",
        r'pattern: "\\btotal\\b"',
    ],
)
def test_intended_yaml_is_not_reported(text):
    assert find_problems(text) == []
