"""Reads, parses and validates files, and locates every error."""

from skill_tiers.documents.source_files import decode_source, read_source
from skill_tiers.documents.yaml_document import parse_yaml
lazy from skill_tiers.documents.json_document import parse_json
lazy from skill_tiers.documents.validation import validate_document
lazy from skill_tiers.documents.versioned_json import VersionedFormat

__all__ = [
    "VersionedFormat",
    "decode_source",
    "parse_json",
    "parse_yaml",
    "read_source",
    "validate_document",
]
