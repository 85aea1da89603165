import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_tiers.checks.judge.inputs import build_judge_input
from skill_tiers.checks.judge.quotes import QuoteVerifier
from skill_tiers.checks.judge.reply import parse_reply
from tests.checks.trials import called, make_judged_check, make_work

TRIAL = make_work(
    answer="**Revenue** rose by 12% in the third quarter,\nand it’s not expected to fall soon.",
    outputs={"notes/ja.md": "売上は増加しました"},
    calls=[called("bash", "4 passed", command='git commit -m "Add table"')],
)
VERIFIER = QuoteVerifier(build_judge_input(TRIAL, []))


@pytest.mark.parametrize(
    "quote",
    [
        "revenue rose by 12% in the third quarter, and it's not",
        '"Revenue rose ... to fall soon."',
        "Revenue rose by 12% in the thrid quarter",
        "12%",
        "増加",
        "notes/ja.md",
        'git commit -m \\"Add table\\"',
        "4 passed",
    ],
)
def test_contains_quote_accepts_text_in_work(quote):
    assert VERIFIER.contains_quote(quote)


@pytest.mark.parametrize(
    "quote",
    [
        "",
        "...",
        ",",
        "e",
        "Revenue rose by 13% in the third quarter",
        "in the third quarter, and it's expected to fall soon",
        "Revenue rose ... and profit doubled",
        f"{TRIAL.answer} " + "The chart shows the same for every region. " * 9,
    ],
)
def test_contains_quote_rejects_other_text(quote):
    assert not VERIFIER.contains_quote(quote)


@given(st.text(), st.sampled_from(["", '{"verdicts":', '[{"id": "c1", "passed": true, "quote":']))
def test_parse_reply_rejects_arbitrary_text(text, start):
    assert isinstance(
        parse_reply([start + text], {"c1": make_judged_check("a")}, VERIFIER)["c1"], str
    )


@pytest.mark.parametrize(
    ("quote", "expected"),
    [
        *(
            (quote, False)
            for quote in ("the", "in the", "and it's not", "in ... the ... to", "soon")
        ),
        *((quote, True) for quote in ("12%", "増加", "4 passed", "notes/ja.md", "revenue")),
        ("the third quarter", True),
    ],
)
def test_is_specific_rejects_stop_words_and_unrelated_word(quote, expected):
    assert VERIFIER.contains_quote(quote)
    assert (
        VERIFIER.is_specific(quote, make_judged_check("The answer reports the revenue")) == expected
    )


def test_is_specific_accepts_whole_short_answer():
    assert QuoteVerifier(build_judge_input(make_work(answer="No"), [])).is_specific(
        "No", make_judged_check("a")
    )
