"""Previews of the files that agents produced, within the size limits of one page."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skill_tiers.core.results.trials import TrialResult
from skill_tiers.core.secrets import redact_secrets
from skill_tiers.documents import decode_source

MAX_TEXT_BYTES = 20_000
MAX_IMAGE_BYTES = 1_000_000
MAX_PAGE_BYTES = 20_000_000
MAX_EXPANDABLE_CHARS = 20_000_000
REDACTION_MARGIN_CHARS = 400
"""Dropped from the end of a truncated text, where a partial secret would not be recognised."""

# SVG can hold scripts, so it is shown as text.
_IMAGE_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


class Preview(NamedTuple):
    text: str = ""
    image_url: str = ""
    caption: str = ""


@dataclass
class TextBudget:
    """Limits the total length of the long texts that the page holds in full."""

    remaining_chars: int = MAX_EXPANDABLE_CHARS

    def reserve_chars(self, char_count: int) -> bool:
        """Deduct `char_count` and return True, or return False if fewer characters remain."""
        if char_count > self.remaining_chars:
            return False
        self.remaining_chars -= char_count
        return True


@dataclass
class PreviewReader:
    root: Path
    output_directory: Path
    remaining_bytes: int = MAX_PAGE_BYTES

    def read_preview(self, trial: TrialResult, file_name: str) -> Preview:
        """Return an image or the redacted start of a text, or else only a caption."""
        path = (self.root / trial.folder / "outputs" / file_name).resolve()
        if not (path.is_relative_to(self.output_directory.resolve()) and path.is_file()):
            return Preview(caption="It is no longer in the output directory.")
        image_type, size = _IMAGE_TYPES.get(path.suffix.lower()), path.stat().st_size
        if self.remaining_bytes <= 0 or (image_type and size > MAX_IMAGE_BYTES):
            return Preview(caption=f"{size:,} bytes, in the trial's directory.")
        with path.open("rb") as file:
            content = file.read(MAX_IMAGE_BYTES if image_type else MAX_TEXT_BYTES)
        self.remaining_bytes -= len(content)
        if image_type:
            encoded = base64.b64encode(content).decode()
            return Preview(image_url=f"data:image/{image_type};base64,{encoded}")
        text = redact_secrets(decode_source(path, content, errors="replace").text)
        if "\0" in text:
            return Preview(caption=f"{size:,} bytes, not text.")
        if size == len(content):
            return Preview(text)
        return Preview(text[:-REDACTION_MARGIN_CHARS], caption=f"The start of {size:,} bytes.")
