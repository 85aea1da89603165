import pytest
from msgspec import Struct

from skill_tiers.documents.versioned_json import (
    CorruptFileError,
    UnsupportedVersionError,
    VersionedFormat,
)


class Tags(Struct):
    version: int
    tags: list[str]


TAGS_FORMAT = VersionedFormat(
    Tags,
    "Write it again.",
    {1: lambda data: {"tag": data["label"]}, 2: lambda data: {"tags": [data["tag"]]}},
)


def read_tags(tmp_path, text, encoding="utf-8"):
    (tmp_path / "tags.json").write_text(text, encoding)
    return TAGS_FORMAT.read_file(tmp_path / "tags.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    ['{"version": 1, "label": "é"}', '{"version": 2, "tag": "é"}', '{"version": 3, "tags": ["é"]}'],
)
def test_read_file_migrates_every_version(tmp_path, text, encoding):
    assert read_tags(tmp_path, text, encoding) == Tags(3, ["é"])


def test_read_file_returns_none_for_missing_file(tmp_path):
    assert TAGS_FORMAT.read_file(tmp_path / "tags.json") is None


def test_read_file_rejects_newer_version(tmp_path):
    with pytest.raises(UnsupportedVersionError, match="version 4"):
        read_tags(tmp_path, '{"version": 4}')


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ('{"version": 3,\n"tags": 1}', "tags must be a list", 2),
        ('{"version": 3,\n<<<<<<< HEAD', "merge conflict", 2),
        ('{"version": 0}', "minimum", 1),
        ('{"tags": []}', "'version'", 1),
        ('{"version": 1}', "format version 1", 1),
    ],
)
def test_read_file_locates_corruption(tmp_path, text, cause, line):
    with pytest.raises(CorruptFileError, match=cause) as raised:
        read_tags(tmp_path, text)
    assert raised.value.problems[0].location.line == line
    assert raised.value.help.endswith("Write it again.")
