"""Parse code with tree-sitter, keeping character offsets and charging the step limit."""

import re
from functools import lru_cache

from tree_sitter import Node

from skill_tiers.documents.grammars import get_parser
from skill_tiers.scan.detections import MAX_STEPS
from skill_tiers.scan.taint.state import AnalysisState

CHUNK_BYTES = 512
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_AMBIGUITIES = {
    "bash": (re.compile(r"(?<!\|)\|(?!\|)"), 100),
    "typescript": (re.compile(r"<\s*[\w.]+\s*,"), 10),
}
"""Constructs whose chains cost the parser quadratic memory, and the pairs per step."""


def parse_tree(state: AnalysisState, grammar: str, text: str) -> Node:
    ambiguity, pairs_per_step = _AMBIGUITIES[grammar]
    state.recorder.consume_steps(len(ambiguity.findall(text)) ** 2 // pairs_per_step)
    data = (text if text.isascii() else _NOT_ASCII.sub("_", text)).encode()
    if grammar == "bash":
        data = data.replace(b"$$", b"$!")  # The grammar splits a word at `$$`, but not at `$!`.
    root, read_count = _parse_bytes(grammar, data)
    state.recorder.consume_steps(read_count)
    return root


@lru_cache(maxsize=8)  # A shell library is interpreted again in each script that sources it.
def _parse_bytes(grammar: str, data: bytes) -> tuple[Node, int]:
    """Return the root node of `data`, and the number of chunks that the parser read."""
    read_count = 0

    def read_chunk(offset: int, _: object) -> bytes:
        """Return the chunk at `offset`, or end the input once rereads exceed the step limit."""
        nonlocal read_count
        read_count += 1
        return data[offset : offset + CHUNK_BYTES] if read_count <= MAX_STEPS else b""

    return get_parser(grammar).parse(read_chunk).root_node, read_count
