"""Write a skill's shipped files as a `.skill` archive."""

import io
import stat
lazy from zipfile import ZipFile, ZipInfo

from skill_tiers.core.output_files import format_package_comment
from skill_tiers.core.sandbox import Files

PACKAGE_SUFFIX = ".skill"

_UNIX_SYSTEM = 3


def build_package(name: str, files: Files) -> bytes:
    """Return a zip with `files` in the directory `name`. Equal arguments give equal bytes.

    Entries are sorted and have a fixed date. They are not compressed, since the output of deflate
    differs between builds of zlib.
    """
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.comment = format_package_comment(name)
        for path in sorted(files):
            entry = ZipInfo(f"{name}/{path}", date_time=(1980, 1, 1, 0, 0, 0))
            entry.create_system = _UNIX_SYSTEM
            entry.external_attr = (
                stat.S_IFREG | (0o755 if files[path].executable else 0o644)
            ) << 16
            archive.writestr(entry, files[path].content)
    return buffer.getvalue()
