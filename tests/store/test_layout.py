import re

from hypothesis import given
from hypothesis import strategies as st

from skill_tiers.store.layout import make_directory_name


@given(st.text())
def test_make_directory_name_returns_short_safe_name_for_any_text(text):
    name = make_directory_name(text)
    assert re.fullmatch(r"\w[\w-]*", name)
    assert len(name.encode()) < 100


def test_make_directory_name_distinguishes_texts_with_equal_slugs():
    texts = ["a b", "a/b", "a-b", "A-b", "..", "", "表", "図", "x" * 300, "x" * 301]
    assert len({make_directory_name(text).casefold() for text in texts}) == len(texts)
    assert make_directory_name("csv-table") == "csv-table"
