import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_tiers.core import regexes
from skill_tiers.core.regexes import InvalidPatternError, compile_pattern, search_pattern


@pytest.mark.parametrize(
    ("pattern", "flags", "hit", "miss"),
    [
        (r"(?<=\$)\d+(?!%)", "", "$5", "5"),
        (r"(?i)^total", "", "TOTAL", "a total"),
        (r"^b.c$", "gims", "a\nB\nc\nd", "abc"),
        (r"(?<q>['x])a\k<q>", "", "xax", "xa'"),
        (r"\u{1F600}\x{41}", "u", "😀A", "A"),
        (r"a[^]b", "", "a\nb", "ab"),
        (r"\[[^]]+\]", "", "[a]", "[]"),
        (r"\Qa.b\E\z", "", "a.b", "axb"),
        (r"\p{Lu}[[:digit:]]", "", "É1", "é1"),
        (r"b", "y", "ba", "ab"),
        (r"\\k<a>", "", r"\k<a>", "k"),
    ],
)
def test_search_pattern_accepts_python_javascript_and_go_syntax(pattern, flags, hit, miss):
    assert search_pattern(pattern, hit, flags)
    assert not search_pattern(pattern, miss, flags)


def test_search_pattern_times_out(monkeypatch):
    monkeypatch.setattr(regexes, "SEARCH_TIMEOUT_SECONDS", 0.02)
    with pytest.raises(InvalidPatternError, match="took over"):
        search_pattern("^(a|aa)+$", "a" * 200 + "b")


def test_compile_pattern_rejects_large_nested_repeats():
    with pytest.raises(InvalidPatternError, match="repeats to over"):
        compile_pattern("((a{1000}){1000}){1000}")
    assert compile_pattern(r"^[\s\S]{2000,}(\w{3}){5}[a-z]{1,999999}")


@given(st.text(r"\()[]{}^$*+?|.<>=!-,:Pkuxia19", max_size=12))
def test_compile_pattern_raises_only_invalid_pattern_error(pattern):
    with contextlib.suppress(InvalidPatternError):
        assert compile_pattern(pattern) is not None
