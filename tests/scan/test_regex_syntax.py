import random

import pytest
import re2

from skill_tiers.scan.regex_syntax import factor_alternatives


@pytest.mark.parametrize(
    "source",
    [
        r"\b(?:ab|a(?:b|c)+|)c|ab?\.",
        r"(?i)ab|(?-i:Ac|b[a-c])|c{2}",
        r"(?i:a|b(?:c|\.))A|aB|(?:^|[^.\w])c$",
        r"(?:a|b)?(?:a|c)(?:b|)A*? |a.\x41",
    ],
)
def test_factor_alternatives_matches_the_same_strings(source):
    original, factored = re2.compile(source), re2.compile(factor_alternatives(source))
    generator = random.Random(0)
    texts = {"".join(generator.choices("abcAB. ", k=generator.randint(1, 4))) for _ in range(3000)}
    expected = set(filter(original.fullmatch, texts))
    assert expected
    assert set(filter(factored.fullmatch, texts)) == expected
