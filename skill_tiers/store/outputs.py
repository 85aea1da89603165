"""Write a trial's files: the whole workspace to an archive, and the agent's to `outputs/`.

The archive keeps untrusted file names and `.git` directories away from the host's tools.
"""

import errno
import re
import zlib
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from skill_tiers.core.sandbox import FileData, Files
from skill_tiers.store.records import TrialArtifacts, make_corrupt_file_error
from skill_tiers.store.skill_creator import SCRIPT_TAG_PATTERN

ANSWER_FILE = "final-answer.md"
MAX_OUTPUT_FILES = 200
MAX_ARCHIVE_BYTES = 2_000_000_000

_UNSAFE_PATH_PATTERN = re.compile(r'[<>:"|?*\\\x00-\x1f\x7f]|(?<![^/])\.+(?![^/])|^/')
_INVALID_NAME_ERRNOS = {errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL}


def write_archive(path: Path, files: Files) -> None:
    with ZipFile(path, "w") as archive:
        for name, file in files.items():
            entry = ZipInfo(name)
            entry.external_attr = (0o100755 if file.executable else 0o100644) << 16
            archive.writestr(entry, file.content, ZIP_DEFLATED, compresslevel=1)


def read_archive(path: Path) -> Files:
    try:
        with ZipFile(path) as archive:
            entries = archive.infolist()
            if (size := sum(entry.file_size for entry in entries)) > MAX_ARCHIVE_BYTES:
                cause = f"it unpacks to {size:,} bytes, over the limit of {MAX_ARCHIVE_BYTES:,}"
                raise make_corrupt_file_error(path, cause)
            return {
                entry.filename: FileData(archive.read(entry), bool(entry.external_attr >> 16 & 1))
                for entry in entries
            }
    except (BadZipFile, FileNotFoundError, EOFError, zlib.error) as error:
        raise make_corrupt_file_error(path, error) from None


def write_outputs(directory: Path, artifacts: TrialArtifacts) -> tuple[str, ...]:
    """Write the files that the agent produced to `directory`, and return the names written."""
    directory.mkdir()
    execution = artifacts.execution
    produced = [name for name in execution.produced if ".git" not in name.lower().split("/")]
    produced.sort(key=lambda name: (name.count("/"), name))
    contents = {name: artifacts.workspace[name].content for name in produced[:MAX_OUTPUT_FILES]}
    written_names = [_write_output(directory, name, data) for name, data in contents.items()]
    # skill-creator's viewer shows neither the answer nor files in subdirectories.
    _write_output(directory, ANSWER_FILE, execution.transcript.answer.encode())
    for name, data in contents.items():
        if "/" in name:
            _write_output(directory, name.replace("/", "__"), data)
    return tuple(filter(None, written_names))


def _write_output(directory: Path, name: str, data: bytes) -> str | None:
    """Write `data` under a sanitized `name` and return that, or None if it is taken or invalid."""
    name = _UNSAFE_PATH_PATTERN.sub("_", name)
    if "/" not in name and SCRIPT_TAG_PATTERN.search(data.decode("latin-1")):
        name += ".download"  # The viewer pastes a text file into its own script, unescaped.
    try:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        with (directory / name).open("xb") as file:
            file.write(data)
    except OSError as error:
        if error.errno not in _INVALID_NAME_ERRNOS:
            raise
        return None
    return name
