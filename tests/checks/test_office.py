import io
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from skill_tiers.checks import office
from skill_tiers.checks.office import extract_office_text
from tests.checks.trials import get_status, make_check


def make_archive(parts):
    data = io.BytesIO()
    with ZipFile(data, "w", ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            archive.writestr(name, f'<root xmlns="urn:any">{xml}</root>')
    return data.getvalue()


LETTER = make_archive(
    {
        "word/document.xml": "<p><r><t>Dear </t></r><r><t>Åse &amp; Bo</t></r></p>"
        "<p><del><delText>30</delText></del><ins><t>60</t></ins></p>"
        "<tbl><tr><tc><p><t>a</t></p></tc><tc><p><t>b</t></p></tc></tr></tbl>"
    }
)


def test_docx_text_keeps_paragraphs_tracked_changes_and_tables():
    lines = extract_office_text("a.DOCX", LETTER).splitlines()
    assert lines == ["Dear Åse & Bo", "[deleted: 30][inserted: 60]", "a | b"]
    assert (
        get_status(
            make_check("contains", value="Dear Åse", file="a.docx"), outputs={"a.docx": LETTER}
        )
        == "passed"
    )


def test_pptx_slides_are_in_numeric_order():
    deck = make_archive({f"ppt/slides/slide{n}.xml": f"<p><t>point {n}</t></p>" for n in (10, 2)})
    text = extract_office_text("a.pptx", deck)
    assert text.index("point 2") < text.index("point 10")


def test_xlsx_text_has_values_and_formulas():
    book = {
        "xl/workbook.xml": '<sheets><sheet name="Q1"/></sheets>',
        "xl/sharedStrings.xml": "<si><t>Total</t></si>",
        "xl/worksheets/sheet1.xml": '<row><c r="A1" t="s"><v>0</v></c><c r="B1"/>'
        '<c r="C1"><f>SUM(C2:C3)</f><v>5</v></c></row>',
    }
    assert (
        extract_office_text("a.xlsx", make_archive(book))
        == "[sheet Q1]\nA1: Total | C1: 5 (=SUM(C2:C3))"
    )


@pytest.mark.parametrize(
    "content",
    [b"plain", LETTER[:90], make_archive({"content.xml": "<p>"})],
    ids=["text", "cut short", "wrong content"],
)
def test_invalid_office_file_returns_none(content):
    assert extract_office_text("a.docx", content) is None


def test_oversized_office_file_errors_check(monkeypatch):
    monkeypatch.setattr(office, "MAX_XML_BYTES", 50)
    absent = make_check("not_contains", value="x", file="a.docx")
    assert get_status(absent, outputs={"a.docx": LETTER}) == "errored"
