"""Analyze the code blocks and inline commands of a document, in order."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from skill_tiers.scan.detections import CodeContext
from skill_tiers.scan.frontends import generic, generic_patterns, lines, prefilters
from skill_tiers.scan.frontends.dispatch import LANGUAGE_BY_LABEL, analyze_as_language, analyze_code
from skill_tiers.scan.frontends.markdown import DocumentBlock, find_labelled_blocks, split_blocks
from skill_tiers.scan.patterns import SearchableText
from skill_tiers.scan.taint import installs
from skill_tiers.scan.taint.commands import record_program
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import AbstractValue

_MAX_DOCUMENT_CHARS = 10 * prefilters.MAX_PARSED_CHARS
"""In a longer document, only the blocks around prefilter matches are analyzed."""
_SHELL_LABELS = {label for label, language in LANGUAGE_BY_LABEL.items() if language == "shell"}
_REPEATED_SPACES = re.compile("  +")
_CONTEXT_BY_LABEL = {None: CodeContext.PROSE, "!": CodeContext.SCRIPT}
_HEADING = re.compile(r"(?m)^#{1,6} ")
_DOCKERFILE_START = re.compile(r"(?:\s|#.*)*+(?:FROM|ARG|RUN) ")
_BLOCKQUOTE = re.compile(r"(?m)^(?:[ \t]*>)+")
_PROMPT = re.compile(r"(?m)^(?<!\\\n)([ \t]*)[$>] ")
_SIMPLE_COMMAND = re.compile(
    r"(?m)^(?<!\\\n)[ \t]*(?:\$ )?(?:sudo )?([a-z][\w.+-]*)( (?![=:(])[^\n#&|;]*|$)"
)
"""The program and the arguments of a line that continues no other and assigns nothing."""
_CALL_IN_PROSE = re.compile(r"(?<=`)[^`(]+\([^`]+(?=`)|^\s*[\w.]+\(.*\);?$")
"""A code span with parentheses, or a line that is one call."""


def analyze_document(state: AnalysisState, text: SearchableText) -> None:
    if len(text.text) > _MAX_DOCUMENT_CHARS or any(
        map(text.contains, (*prefilters.LINES, prefilters.CALL, prefilters.KEY_VARIABLE))
    ):
        _analyze_matching_blocks(state, text)
    else:
        for block in find_labelled_blocks(text.text, _SHELL_LABELS):
            _enter_block(state, text, block)
            _record_programs(state, text, block)
    state.recorder.context, state.is_image_build = CodeContext.SCRIPT, False


def is_dockerfile(text: str, start: int = 0) -> bool:
    """Return whether the first statement of `text` after `start` is a Dockerfile instruction."""
    return bool(_DOCKERFILE_START.match(text, start))


def _analyze_matching_blocks(state: AnalysisState, text: SearchableText) -> None:
    commands, runs = text.find_offsets(*prefilters.LINES), text.find_offsets(prefilters.CALL)
    keys = text.find_offsets(prefilters.KEY_VARIABLE)
    connections = text.find_offsets(prefilters.NETWORK_CALL) if runs or keys else []
    for block in _iter_blocks(text):
        start, end, label = block
        if state.unpacked and label is None and _HEADING.search(text.text, start, end):
            state.unpacked = state.unpacked._replace(is_in_earlier_section=True)
        inside = sorted(
            _slice_offsets(commands, start, end)
            + lines.find_download_mentions(state, text, start, end)
        )
        feeds = _slice_offsets(keys, start, end) or _slice_offsets(
            runs, end, end + prefilters.EXCERPT_CHARS
        )
        calls = _slice_offsets(runs, start, end)
        if inside or calls or (feeds and _slice_offsets(connections, start, end)):
            _enter_block(state, text, block)
            if label is None or end - start > prefilters.MAX_PARSED_CHARS:
                lines.analyze_lines_at(state, text, inside, end)
                _analyze_inline_calls(state, text, calls)
            else:
                _analyze_block(state, text, block, inside)
        elif label in _SHELL_LABELS:
            _enter_block(state, text, block)
            _record_programs(state, text, block)


def _enter_block(state: AnalysisState, text: SearchableText, block: DocumentBlock) -> None:
    state.recorder.context = _CONTEXT_BY_LABEL.get(block.label, CodeContext.CODE_BLOCK)
    state.working_directory = ""
    state.is_image_build = block.label in ("dockerfile", "docker") or (
        block.label == "" and is_dockerfile(text.text, block.start)
    )


def _iter_blocks(text: SearchableText) -> Iterator[DocumentBlock]:
    content = text.text
    if len(content) <= _MAX_DOCUMENT_CHARS:
        yield from split_blocks(content)
        return
    analyzed_end = fences = 0
    for start, end in prefilters.find_excerpts(text):
        start = max(start, analyzed_end)
        if (fences + content.count("```", analyzed_end, start)) % 2:  # It would open in a block.
            start = max(analyzed_end, content.rfind("```", analyzed_end, start))
        fences, analyzed_end = fences + content.count("```", analyzed_end, end), end
        for block in split_blocks(content[start:end]):
            yield DocumentBlock(start + block.start, start + block.end, block.label)


def _analyze_block(
    state: AnalysisState, text: SearchableText, block: DocumentBlock, offsets: list[int]
) -> None:
    language = LANGUAGE_BY_LABEL.get(block.label or "", "")
    code = text.text[block.start : block.end]
    if all(line.lstrip().startswith(">") for line in code.split("\n") if line.strip()):
        code = _BLOCKQUOTE.sub(lambda marks: " " * len(marks[0]), code)
    if analyze_code(state, language, _PROMPT.sub(r"\1  ", code), block.start):
        if language == "shell" and text.find_span(
            generic_patterns.PREFILTER, block.start, block.end
        ):
            generic.analyze_statements(state, AbstractValue(code), block.start)
        with state.recorder.in_context(CodeContext.STRING_LITERAL):
            commented = [
                offset for offset in offsets if language != "shell" or _is_in_comment(text, offset)
            ]
            lines.analyze_lines_at(state, text, commented, block.end)
    elif not language:
        lines.analyze_lines_at(state, text, offsets, block.end)


def _record_programs(state: AnalysisState, text: SearchableText, block: DocumentBlock) -> None:
    """Record the programs and packages of a shell `block` that matches no prefilter."""
    code, base_offset = text.text[block.start : block.end], block.start
    if len(code) <= prefilters.MAX_PARSED_CHARS and any(
        map(SearchableText(_normalize_quoting(code)).contains, prefilters.LINES)
    ):
        _analyze_block(state, text, block, [])
        return
    for command in _SIMPLE_COMMAND.finditer(code):
        record_program(state, command[1])
        if command[1] in installs.PACKAGE_MANAGERS:
            state.recorder.move_to(base_offset + command.start(1), base_offset + command.end())
            installs.check_install(state, command[1], command[2].strip())


def _normalize_quoting(code: str) -> str:
    """Return `code` without the quotes and spacing that could evade a prefilter."""
    unquoted = code.replace("'", "").replace('"', "")
    return _REPEATED_SPACES.sub(" ", unquoted.replace("\\\n", " ").replace("\t", " "))


def _analyze_inline_calls(state: AnalysisState, text: SearchableText, offsets: list[int]) -> None:
    """Analyze Python or JavaScript calls in code spans, or alone on a line, at `offsets`."""
    analyzed_end = 0
    for offset in offsets:
        if offset >= analyzed_end:
            start, analyzed_end = text.get_line_span(offset, lines.CONTEXT_CHARS)
            for call in _CALL_IN_PROSE.finditer(text.text[start:analyzed_end]):
                code, base_offset = AbstractValue(call[0]), start + call.start()
                if not analyze_as_language(state, "python", code, base_offset):
                    analyze_as_language(state, "javascript", code, base_offset, is_strict=True)


def _is_in_comment(text: SearchableText, offset: int) -> bool:
    return (
        text.text[text.get_line_span(offset, lines.CONTEXT_CHARS)[0] : offset]
        .lstrip()
        .startswith("#")
    )


def _slice_offsets(offsets: list[int], start: int, end: int) -> list[int]:
    return offsets[bisect_left(offsets, start) : bisect_left(offsets, end)] if offsets else []
