"""The host stays safe whatever the guest sends."""

import io
import struct
import sys
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.sandbox import Layout
from skill_tiers.sandboxes import session
from skill_tiers.sandboxes.child import spawn_guest
from skill_tiers.sandboxes.guest.multiplexer import Multiplexer, pack_fields, unpack_fields
from skill_tiers.sandboxes.guest.tree import REGULAR_FILE
from skill_tiers.sandboxes.paths import FIXED_PATHS
from skill_tiers.sandboxes.transfer import decode_snapshot

PATH_FRAGMENTS = st.sampled_from(
    [b"..", b".", b"/", b"\\", b"C:", b"a", b"\0", b"\xff", b"b" * 200]
)


@given(st.lists(st.lists(PATH_FRAGMENTS, max_size=6).map(b"".join), max_size=6))
def test_decode_snapshot_keeps_only_contained_paths(names):
    snapshot = decode_snapshot([field for name in names for field in (name, REGULAR_FILE, b"")])
    assert bool(names) == bool(snapshot.files or snapshot.left_out)
    for name in snapshot.files:
        for path in (PurePosixPath(name), PureWindowsPath(name)):
            assert not path.anchor
            assert ".." not in path.parts
            assert all(len(part.encode()) <= 255 for part in path.parts)
            assert not any(parent.as_posix() in snapshot.files for parent in path.parents)


@given(st.lists(st.binary(max_size=20)))
def test_unpack_fields_inverts_pack_fields(fields):
    assert unpack_fields(pack_fields(*fields)) == fields


def test_multiplexer_disconnects_peer_that_exceeds_window():
    flood = io.BytesIO((struct.pack("!BII", 1, 1, 4) + b"data") * 1000)
    multiplexer = Multiplexer(flood.read, lambda data: None, first_id=1)
    stream = multiplexer.open_stream()
    multiplexer.serve(lambda stream: None)
    assert stream.closed
    assert flood.tell() < 300


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("raise SystemExit('no such interpreter')", "no such interpreter"),
        ("import os\nwhile True: os.write(1, b'\\xff' * 4096)", "BrokenPipe|ConnectionReset"),
        ("import sys; sys.stdin.buffer.read()", "request 'start' timed out after 0.1 s"),
    ],
)
def test_broken_guest_raises_sandbox_error(program, cause, monkeypatch):
    if "timed out" in cause:
        monkeypatch.setattr(session, "GUEST_RESPONSE_TIMEOUT_SECONDS", 0.1)
    with (
        spawn_guest([sys.executable, "-c", program], {}) as channel,
        pytest.raises(Unmeasured, match=cause),
    ):
        session.GuestSandbox(channel, FIXED_PATHS, None).start(Layout())
