"""Identify a file's format by its signature."""

import re
import struct

_PICKLED_CALL = rb"(?:posix|os|nt|subprocess|builtin[s_]+)\W{1,4}(?:system|[Pp]open|exec|eval|run)"
_COMPILED = {
    rb"\x7fELF": "a Linux executable",
    rb"\xfe\xed\xfa[\xce\xcf]|[\xce\xcf]\xfa\xed\xfe": "a macOS executable",
    rb"\xca\xfe\xba\xbe\x00\x00\x00[\x00-\x2c]": "a macOS executable",  # A count of architectures.
    rb"\xca\xfe\xba\xbe": "a Java class",
    rb"MZ.{0,62}\x00": "a Windows executable",
    rb"\x00asm": "a WebAssembly module",
    rb".[\x0a-\x0f]\r\n[\x00-\x03]\x00\x00\x00|\x03\xf3\r\n": "Python bytecode",
    rb"\x1bLua|\x1bLJ": "Lua bytecode",
    rb"dex\n\d{3}\x00": "Android bytecode",
    rb"!<arch>\n": "a library or package of compiled code",
    rb"FasdUAS": "compiled AppleScript",
    rb"L\x00\x00\x00\x01\x14\x02\x00": "a Windows shortcut",
    rb"\x80[\x02-\x05].*?" + _PICKLED_CALL: "a pickle that runs code when it is loaded",
}
_UNSUPPORTED_ARCHIVES = {
    rb"7z\xbc\xaf\x27\x1c": "a 7-Zip archive",
    rb"Rar!\x1a\x07": "a RAR archive",
    rb"MSCF\x00|xar!\x00|\xed\xab\xee\xdb": "an installer package",
    rb"Salted__|age-encryption\.org/": "an encrypted file",
}
_MEDIA = {
    rb"\x89PNG|\xff\xd8\xff|GIF8|BM|II\*\x00|MM\x00\*|icns|\x00\x00[\x01\x02]\x00": "a picture",
    rb"OTTO|wOF[F2]|ttcf|true|\x00\x01\x00\x00": "a font",
    rb"RIFF|ID3|\xff[\xf2\xf3\xfb]|OggS|fLaC|....ftyp|\x1aE\xdf\xa3": "sound or video",
    rb"%PDF": "a PDF",
    rb"\x00\x00\x00\x01Bud1|\x00\x05\x16\x07": "macOS folder data",
}
_CONTROL_BYTES = bytes(range(1, 9)) + bytes(range(14, 27))
_IS_READABLE = bytes(32 <= byte < 127 or byte in b"\t\n\r" for byte in range(256))
_MIN_STRING_MASK = b"\1" * 16


def is_plain_text(data: bytes) -> bool:
    """Return whether `data` is clearly text. This is the fast path for most files."""
    return (
        data[:4].isascii()
        and not data.startswith((b"BZh", b"Salted", b"age-"))
        and b"\0" not in data
        and data[:1] != b"\x7f"
    )


def get_compiled_format(data: bytes) -> str | None:
    return _match_signature(data, _COMPILED)


def get_unsupported_archive_format(data: bytes) -> str | None:
    return (
        "a disk image"
        if data[-512:-508] == b"koly"
        else _match_signature(data, _UNSUPPORTED_ARCHIVES)
    )


def is_media(data: bytes) -> bool:
    return _match_signature(data, _MEDIA) is not None


def is_binary(data: bytes) -> bool:
    """Return whether `data` is binary. A few control bytes do not count, or they could hide a
    script.
    """
    return b"\0" in data and len(data.translate(None, _CONTROL_BYTES)) < 0.98 * len(data)


def extract_strings(data: bytes) -> bytes:
    """Return the runs of printable characters in `data`, one per line."""
    readable, strings, end = data.translate(_IS_READABLE) + b"\0", [], 0
    while (start := readable.find(_MIN_STRING_MASK, end)) >= 0:  # Far quicker than a regex.
        end = readable.index(0, start)
        strings.append(data[start:end])
    return b"\n".join(strings)


def is_cache_of(bytecode: bytes, modified: float, size: int) -> bool:
    """Return whether `bytecode` records a source file with time `modified` and `size`."""
    return bytecode[4:16] == struct.pack("<III", 0, int(modified) % 2**32, size % 2**32)


def _match_signature(data: bytes, kinds: dict[bytes, str]) -> str | None:
    head = data[:5000]
    return next((kind for magic, kind in kinds.items() if re.match(magic, head, re.DOTALL)), None)
