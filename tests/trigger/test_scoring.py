import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skill_tiers.trigger.document import SkillDocument
from skill_tiers.trigger.measurement import compute_auc
from skill_tiers.trigger.scoring import terms
from skill_tiers.trigger.scoring.router import Router
from skill_tiers.trigger.scoring.similarity import SimilarityIndex
from tests.trigger.catalogs import SKILLS

CATALOG = [SkillDocument(name, description) for name, (description, *_) in SKILLS.items()]


def score_prompt(prompt, owner=0, catalog=CATALOG):
    return Router(catalog, [prompt]).score_prompts([owner])[0]


def test_score_is_independent_of_other_prompts():
    prompt = "show my spreadsheet as a table"
    among_others = Router(CATALOG, [prompt, *["table table spreadsheet zebra"] * 50])
    assert among_others.score_prompts([0] * 51)[0].score == pytest.approx(
        score_prompt(prompt).score, abs=1e-6
    )


def test_score_does_not_reward_length():
    prompt = "convert this CSV"
    assert (
        score_prompt(f"{prompt} before the zebra migrates north").score < score_prompt(prompt).score
    )


def test_tie_takes_worse_rank():
    twins = [SkillDocument("one", "Merges invoices."), SkillDocument("two", "Merges invoices.")]
    assert [score_prompt("merge invoices", owner, twins).rank for owner in (0, 1)] == [2, 2]
    assert score_prompt("zzz").rank == len(CATALOG)


def test_exclusion_clause_lowers_score():
    catalog = [
        SkillDocument("a", "Edits documents. Not for invoices."),
        SkillDocument("b", "Edits documents."),
    ]
    assert score_prompt("invoices", 0, catalog).match < 0
    assert score_prompt("edit invoices", 1, catalog).rank == 1


def test_character_ngrams_match_partial_words():
    catalog = [SkillDocument("a", "Tunes PostgreSQL."), SkillDocument("b", "Tunes guitars.")]
    assert score_prompt("postgres", 0, catalog).is_first


def test_early_tokens_weigh_more():
    filler = " ".join(f"filler{number}" for number in range(30))
    catalog = [
        SkillDocument("a", f"invoices {filler} maps"),
        SkillDocument("b", f"maps {filler} invoices"),
    ]
    assert score_prompt("invoices", 0, catalog).is_first
    assert score_prompt("maps", 1, catalog).is_first


@pytest.mark.parametrize(
    ("descriptions", "prompt"),
    [
        (["把会议录音整理成纪要", "压缩图片并生成缩略图"], "帮我整理一下今天的会议纪要"),
        (["会議の録音から議事録を作る", "画像を圧縮する"], "今日の議事録をお願い"),
        (["회의 녹음을 회의록으로 정리한다", "사진을 압축한다"], "오늘 회의록을 정리해줘"),
    ],
)
def test_router_ranks_cjk_text(descriptions, prompt):
    catalog = [SkillDocument(f"s{n}", text) for n, text in enumerate(descriptions)]
    assert score_prompt(prompt, 0, catalog).is_first


def test_same_name_and_unlisted_skills_do_not_compete():
    hidden = SkillDocument("csv", "Convert CSV.", invocable=False)
    result = score_prompt("convert CSV", catalog=[*CATALOG, CATALOG[0], hidden])
    assert (result.rank, result.competitors) == (1, [])


def test_blocks_give_the_same_result_as_one_product(monkeypatch):
    prompts = [prompt for _, positives, _ in SKILLS.values() for prompt in positives]
    owners = [number for number in range(3) for _ in range(3)]

    def compute_results():
        nearest = SimilarityIndex(
            [*CATALOG, SkillDocument("x", SKILLS["csv-table"][0])]
        ).find_nearest([0, 1, 3], 0.7)
        return Router(CATALOG, prompts).score_prompts(owners), sorted(nearest)

    whole = compute_results()
    monkeypatch.setattr(terms, "_MAX_BLOCK_CELLS", 7)
    assert compute_results() == whole


def test_auc_counts_a_tie_as_half():
    assert compute_auc([1, 2], [0, 1]) == 0.875
    assert compute_auc([1], []) is None


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.text(max_size=5), st.text(max_size=30)), min_size=1, max_size=3),
    st.text(),
)
def test_any_text_gets_a_finite_score(skills, prompt):
    catalog = [SkillDocument(*skill) for skill in skills]
    result = score_prompt(prompt, 0, catalog)
    assert math.isfinite(result.score)
    assert 1 <= result.rank <= len(catalog)
    assert 0 <= SimilarityIndex(catalog, [prompt]).compute_coverage([0])[0] <= 1.0001
