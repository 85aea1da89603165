"""Extract the text of Word, Excel, PowerPoint and OpenDocument files, which are zipped XML."""

import io
import re
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring
from zipfile import BadZipFile, ZipFile, ZipInfo

from skill_tiers.core.errors import Unmeasured

MAX_XML_BYTES = 20_000_000

_SUFFIX_PATTERN = re.compile(r"\.((doc|dot|xls|xlt|ppt|pot)[xm]|od[tsp])\Z", re.IGNORECASE)
_TEXT_PART_PATTERN = re.compile(
    r"word/(document|header\d*|footer\d*|footnotes|endnotes|comments)\.xml"
    r"|ppt/(slides|notesSlides)/\w+\.xml|xl/(workbook|sharedStrings|worksheets/\w+)\.xml"
    r"|content\.xml"
)
_SEPARATORS_BY_TAG = {"p": "\n", "h": "\n", "br": "\n", "line-break": "\n", "tab": "\t", "s": " "}
_TRACKED_CHANGE_LABELS = {"ins": "inserted", "del": "deleted"}


def extract_office_text(path: str, content: bytes) -> str | None:
    """Return the text in `content`, or None if it is not a valid Office file."""
    if not _SUFFIX_PATTERN.search(path):
        return None
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            entries = [
                entry
                for entry in archive.infolist()
                if _TEXT_PART_PATTERN.fullmatch(entry.filename)
            ]
            if sum(entry.file_size for entry in entries) > MAX_XML_BYTES:
                raise Unmeasured(f"{path} unpacks to over {MAX_XML_BYTES // 10**6} MB of text")
            entries.sort(key=_get_sort_key)
            parts = {entry.filename: _parse_entry(archive, entry) for entry in entries}
        if "xl/workbook.xml" in parts:
            return "\n".join(_iter_workbook_lines(parts))
        return "---\n".join(map(_extract_text, parts.values())) if parts else None
    except BadZipFile, ParseError, zlib.error, RuntimeError, ValueError, LookupError, EOFError:
        return None


def _get_sort_key(entry: ZipInfo) -> tuple[bool, str]:
    """Return a key that sorts notes last, and slide 2 before slide 10."""
    return "notes" in entry.filename, re.sub(
        r"\d+", lambda match: match[0].zfill(9), entry.filename
    )


def _parse_entry(archive: ZipFile, entry: ZipInfo) -> Element:
    with archive.open(entry) as part:
        return fromstring(part.read(entry.file_size))  # At most the declared size.


def _extract_text(element: Element) -> str:
    tag = element.tag.rpartition("}")[2]
    if tag == "tr":
        return " | ".join(_extract_text(cell).strip() for cell in element.iterfind("{*}tc")) + "\n"
    text = (element.text or "") + "".join(
        _extract_text(child) + (child.tail or "") for child in element
    )
    if text and tag in _TRACKED_CHANGE_LABELS:
        return f"[{_TRACKED_CHANGE_LABELS[tag]}: {text}]"
    return text + _SEPARATORS_BY_TAG.get(tag, "")


def _iter_workbook_lines(parts: dict[str, Element]) -> Iterator[str]:
    shared_strings = ["".join(item.itertext()) for item in parts.get("xl/sharedStrings.xml", ())]
    names = (sheet.get("name", "") for sheet in parts["xl/workbook.xml"].iterfind(".//{*}sheet"))
    for name, sheet in parts.items():
        if name.startswith("xl/worksheets/"):
            yield f"[sheet {next(names, '')}]"
            for row in sheet.iterfind(".//{*}row"):
                yield " | ".join(filter(None, (_format_cell(cell, shared_strings) for cell in row)))


def _format_cell(cell: Element, shared_strings: list[str]) -> str:
    value = cell.findtext("{*}v") or "".join(run.text or "" for run in cell.iterfind(".//{*}t"))
    if cell.get("t") == "s":
        value = shared_strings[int(value)]
    if formula := cell.findtext("{*}f"):
        value = f"{value} (={formula})".strip()
    return f"{cell.get('r', '')}: {value}" if value else ""
