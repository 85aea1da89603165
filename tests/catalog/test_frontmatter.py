import pickle
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from skill_tiers.catalog.frontmatter import parse_skill
from skill_tiers.core.source import Source
from skill_tiers.lint.registry import rule
from skill_tiers.settings import Settings

KEYS = [
    "name: ",
    "description: ",
    "metadata:",
    "allowed-tools: ",
    "user-invocable: ",
    "  a: ",
    "- ",
    "",
]
VALUES = ["a", "1", ": ", " #", "\n  ", "!!int ", "&x ", "*x", "0x_", "---", *"\"'[]{}|>\\é\t\x85"]
BODY = ["[a](", ")", "%00", "../", "scripts\\a.py", "scripts/a.py", "```", "TODO:", *" \n<é\0"]


def texts(pieces, most):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def parse(text):
    return parse_skill(Source(Path("/nowhere/a/SKILL.md"), text))


def test_three_dashes_in_a_value_do_not_end_the_frontmatter():
    skill = parse('---\nname: a\ndescription: "x --- y"\n---\nBody\n---\n')
    assert (skill.description, skill.body) == ("x --- y", "Body\n---\n")


def test_value_that_needs_quotes_is_parsed_leniently():
    skill = parse('---\ndescription: Use when: a "b"\n  goes on\nname: a\n---\n')
    assert (skill.description, skill.unquoted) == ('Use when: a "b" goes on', ("description",))
    assert skill.locate("name").line == 4


def test_skill_can_be_pickled():
    skill = parse("---\nname: a\n---\n")
    assert skill.locate("name") == pickle.loads(pickle.dumps(skill)).locate("name")


@given(st.lists(st.tuples(st.sampled_from(KEYS), texts(VALUES, 4)), max_size=3), texts(BODY, 10))
def test_any_skill_file_gives_findings_that_quote_their_own_line(entries, body):
    text = "\n".join(["---", *map("".join, entries), "---", body])
    for finding in rule.run(parse(text), Settings().rule_config):
        if finding.rule != "unreadable-file":  # Its folder does not exist.
            assert finding.excerpt == text.split("\n")[finding.line - 1]
