import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_tiers.trigger.exclusions import split_exclusions
from skill_tiers.trigger.tokenizer import (
    is_in_another_script,
    iter_unmatched_tokens,
    join_character_bigrams,
    tokenize,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Merge the PDF_files, please!", "merge pdf files"),
        ("ＰＤＦ Straße", "pdf strasse"),
        ("cafe\u0301 café", "café café"),
        ("it won’t install", "wont install"),
        ("把PDF转成表格", "把 pdf 转成 成表 表格"),
        ("번역해줘", "번역 역해 해줘"),
        ("हिन्दी अनुवाद", "हिन्दी अनुवाद"),
        ("... 🎉", ""),
    ],
)
def test_tokenize_normalizes_text(text, expected):
    assert list(tokenize(text)) == expected.split()


@pytest.mark.parametrize(
    ("description", "included", "excluded"),
    [
        ("Merges PDFs. Do NOT use for scans.", "merges pdfs", "scans"),
        ("Merges PDFs, not for scans. Splits books.", "merges pdfs splits books", "scans"),
        ("Merges PDFs (not for scans) and books.", "merges pdfs books", "scans"),
        ("Merges PDFs. For scans, see ocr.", "merges pdfs", "scans see ocr"),
        ("Merges PDFs. Do not\nuse for scans\nor faxes.", "merges pdfs", "scans faxes"),
        ("Merges. If given PDFs, use this skill.", "merges given pdfs use skill", ""),
        ("For scans, use tesseract.", "scans use tesseract", ""),
        ("合并。不适用于扫描", "合并", "于扫 扫描"),
        ("結合。画像は対象外。", "結合", "画像 像は は対 対象 象外"),
    ],
)
def test_split_exclusions_separates_clauses(description, included, excluded):
    parts = [" ".join(tokenize(part)) for part in split_exclusions(description)]
    assert parts == [included, excluded]


@pytest.mark.parametrize(
    ("prompt", "description", "expected"),
    [
        ("把这些文件合并", "Merges PDF files.", True),
        ("merge these files", "合并多个 PDF 文件，并保留书签和目录。", True),
        ("объедини файлы", "Merges files.", True),
        ("把这些文件合并", 'Merges PDF files. Also when the user says "合并".', False),
        ("ファイルをまとめて", "文書の結合。", False),
        ("merge the 报告 files", "Merges files.", False),
        ("fusionne ces pièces", "Merges files.", False),
    ],
)
def test_is_in_another_script_compares_main_script(prompt, description, expected):
    assert is_in_another_script(tokenize(prompt), tokenize(description)) is expected


@given(st.text())
def test_split_exclusions_accepts_any_text(text):
    included, excluded = split_exclusions(text)
    assert included or not text
    assert all(tokenize(included) + tokenize(excluded))


def test_unmatched_bigrams_are_joined_into_phrases():
    known = set(tokenize("压缩照片"))
    assert join_character_bigrams(
        iter_unmatched_tokens(tokenize("这张照片太大了 test tools"), known)
    ) == [*("这张", "太大了", "test", "tools")]
