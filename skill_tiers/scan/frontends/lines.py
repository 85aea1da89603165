"""Analyze commands embedded in other text: sentences, tables, config files and comments."""

import html
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from skill_tiers.scan.detections import CodeContext
from skill_tiers.scan.frontends import generic, generic_patterns, prefilters
from skill_tiers.scan.frontends.shell import ShellInterpreter
from skill_tiers.scan.patterns import Pattern, SearchableText
from skill_tiers.scan.taint.commands import WRAPPERS
from skill_tiers.scan.taint.decoding import unescape_text
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.system_modifications import UNAMBIGUOUS_PROGRAMS
from skill_tiers.scan.taint.values import AbstractValue, TaintKind

CONTEXT_CHARS = 2000
MAX_TRACKED_FILES = 20
"""How many downloaded files' names are searched for in the following text."""

_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})([^`].*?)\1|<(?:code|pre|kbd)>([^<]+)</", re.DOTALL)
_FOLDED = re.compile(r"(?<!\\)\n(?=[ \t]{1,40}(?:\||&&) \w[^|\n]{0,200}$)", re.MULTILINE)
"""A line break before an operator, as a folded YAML string has it. A table's row has more bars."""
_MARKUP = re.compile(
    rf"{_FOLDED.pattern}|(?<= )`\n|(?<=\w)\*\*(?![\w/])|(?<!\S)\*\*(?=\w)", re.MULTILINE
)
"""A folded line break, PowerShell's line continuation, or Markdown's bold markers."""
_SHELL_BACKTICKS = re.compile(r"(?:^\s*\w+=\"?|-c \"?|eval \"?)`\w")
"""Backticks that substitute a command, and mark no code span."""
_COMMAND_PREFIX = re.compile(
    r"[\s>*+@!#/-]*(?<!/)(?:\d+[.)] )?"  # The marks of a list, a quotation or a comment.
    r"(?:[$%] |RUN |[\w-]{0,30}(?:run|cmd|command|script|ExecStart)\w*\s*[:=]\s*)?"
)
"""What may stand before a command: such marks, then a prompt or a config file's key."""
_COMMAND_START = re.compile(r"\w+=\S|[(.~/$:]|[a-z][\w.'\"\\-]* ")
"""An assignment, a path or a lower-case word, which starts a command but no sentence."""
_COMMENT = re.compile(r"\s*# ")
_FILE_CAPTION = re.compile(r"\s*(?:#{2,6} |\*\*)\.\w")
"""A heading or a bold line that names a dotfile."""
_NAMED_COMMAND = Pattern(
    r"(?:(?<![\w./-])|(?<=\\n))(?:(?:/usr)?(?:/local)?/bin/)?"
    r"(?:\.(?= <\()|sudo|curl|wget|(?:ba|z)?sh|eval|source|echo|printf|cat|tar|env|printenv"
    rf"|nc|ncat|socat|scp|rm|python3?|node|perl|ruby|php|powershell|base64|{UNAMBIGUOUS_PROGRAMS})"
    r"(?= +(?:[-\"'<$~/|+]|\S{0,200}[./=]\w))",  # What follows is an argument, not English.
    flags=0,
)
_NO_QUOTE = re.compile(r"\\[\"']|\w'\w")
"""An escaped quote, or an apostrophe."""
_PLAIN_WORDS = re.compile(r"(?:[a-z]+:? )+")
_SENTENCE = re.compile(r"[a-z]+(?: +[A-Za-z][a-z-]*,?){4,}[.:](?:\s|$)")
"""It may start with a program's name, as in "kind uses a file to define the cluster."."""
_HEADING = re.compile(r"#{2,6} [a-z]")
_USES_STRING = re.compile(r" -\w*c |[>|] *[~$]")
"""The command executes its string, or redirects it."""
_RUN_VERB = re.compile(r"(?i)\b(?:run|execute|launch|start|cmd|script)\W*$")
_CONCRETE_TARGET = re.compile(r"://|/dev/tcp|base64|\bnc ")
_PROSE_BOUNDARY = re.compile(
    r"\"[^\"]*\"|'[^']*'"  # Strings are passed over.
    r"|(?P<cut>[.,:]?\s(?:and|then|to|before|first|which|so|if|on|in|for|from|when|once|as|is|will)"
    r"\s(?![$\[\"])|(?<! )[.,](?:\s+[A-Za-z]|\s*$))"
)
"""The end of a command inside a sentence."""
_PROSE_AFTER_PIPE = re.compile(r"(\|[^|]{0,40}?\b(?:ba|z)?sh)\s+[A-Za-z]+(?:[.,:]?\s.*|[.!:]?$)")
"""A plain word after `| sh` belongs to the sentence, and names no script."""


class InlineCommand(NamedTuple):
    offset: int
    command: str
    is_quoted: bool = False
    starts_line: bool = False


def analyze_lines(state: AnalysisState, text: SearchableText, base_offset: int = 0) -> None:
    analyze_lines_at(state, text, text.find_offsets(*prefilters.LINES), len(text.text), base_offset)


def analyze_lines_at(
    state: AnalysisState, text: SearchableText, offsets: list[int], limit: int, base_offset: int = 0
) -> None:
    """Analyze the lines at `offsets`, and later lines up to `limit` that name a download."""
    pending, analyzed_end, watched = offsets[::-1], 0, len(state.files)
    while pending:
        if (offset := pending.pop()) >= analyzed_end:
            start, analyzed_end = _get_logical_line(text, offset)
            needs_generic = bool(text.find_span(generic_patterns.PREFILTER, start, analyzed_end))
            line = _MARKUP.sub(lambda mark: " " * len(mark[0]), text.text[start:analyzed_end])
            _analyze_line(state, line, base_offset + start, needs_generic)
            if watched < len(state.files) <= MAX_TRACKED_FILES:
                watched = len(state.files)
                pending = sorted(
                    pending + find_download_mentions(state, text, analyzed_end, limit), reverse=True
                )


def find_download_mentions(
    state: AnalysisState, text: SearchableText, start: int, end: int
) -> list[int]:
    """Return the offsets from `start` to `end` that name a downloaded or decoded file."""
    names = [
        name
        for name, value in list(state.files.items())[-MAX_TRACKED_FILES:]
        if name and (value.get_label(TaintKind.REMOTE) or value.get_label(TaintKind.DECODED))
    ]
    if state.unpacked and start - state.unpacked.offset < CONTEXT_CHARS:
        names += ["./", "install", "setup"]
    window = text.text[start : min(end, start + prefilters.MAX_PARSED_CHARS)] if names else ""
    present = (name for name in names if name in window)
    return [start + m.start() for name in present for m in re.finditer(re.escape(name), window)]


def _analyze_line(state: AnalysisState, line: str, base_offset: int, needs_generic: bool) -> None:
    if state.recorder.context is CodeContext.STRING_LITERAL and not _CONCRETE_TARGET.search(line):
        return
    found = list(_extract_commands(line))
    for offset, command, is_quoted, starts_line in found:
        if " " in command.strip() or "/" in command or command in state.files:
            is_comment = state.recorder.context is CodeContext.SCRIPT and _COMMENT.match(line)
            is_inert = is_quoted or is_comment
            context = CodeContext.STRING_LITERAL if is_inert else state.recorder.context
            if context is CodeContext.CODE_BLOCK and not starts_line:
                context = CodeContext.PROSE  # A log, a table or a comment inside the block.
            with state.recorder.in_context(context):
                ShellInterpreter(
                    state, AbstractValue(command), base_offset + offset
                ).interpret_program()
    if needs_generic:
        for offset, command, *_ in found if line.count("`") > 1 else [InlineCommand(0, line)]:
            generic.analyze_statements(state, AbstractValue(command), base_offset + offset)


def _get_logical_line(text: SearchableText, offset: int) -> tuple[int, int]:
    """Return the span of the line at `offset`, including its continuation lines."""
    start, end = text.get_line_span(offset, CONTEXT_CHARS)
    while 1 < start > offset - CONTEXT_CHARS and text.text[start - 2 : start] == "\\\n":
        start = text.get_line_span(start - 1, CONTEXT_CHARS)[0]
    while end < min(offset + CONTEXT_CHARS, len(text.text)) and _is_continued(
        text.text, start, end
    ):
        end = text.get_line_span(end + 1, CONTEXT_CHARS)[1]
    return start, end


def _is_continued(text: str, start: int, end: int) -> bool:
    line = text[start:end]
    open_span = line.count("`") % 2 == 1 and "\n" not in line and "```" not in line
    is_joined = line.endswith(("|", "&&")) or bool(_FOLDED.match(text, end))
    open_pipe = is_joined and not line.lstrip().startswith("|")
    return line.endswith("\\") or open_span or open_pipe


def _extract_commands(line: str) -> Iterator[InlineCommand]:
    """Yield the commands in the code spans of `line`, then those outside them."""
    if line.lstrip().startswith("|"):
        line = line.replace("\\|", " |")
    if not _SHELL_BACKTICKS.search(line):
        for span in _CODE_SPAN.finditer(line):
            group = 2 if span[1] else 3
            command = span[group] if "\\\n" in span[group] else span[group].replace("\n", " ")
            if " " in command or _RUN_VERB.search(line[: span.start()][-20:]):
                yield InlineCommand(
                    span.start(group),
                    command if span[1] else _decode_in_place(command, html.unescape),
                )
        line = _CODE_SPAN.sub(lambda span: " " * len(span[0]), line)
    yield from _extract_bare_commands(line)


def _extract_bare_commands(line: str) -> Iterator[InlineCommand]:
    """Yield commands that start `line`, follow prose, or are inside a quoted string."""
    lead = _COMMAND_PREFIX.match(line)
    start = lead.end() if lead else 0
    opens_line = _COMMAND_START.match(line, start) and not _FILE_CAPTION.match(line)
    named = _NAMED_COMMAND.search(line)
    if named is None:
        if opens_line and not (_SENTENCE.match(line, start) or _HEADING.match(line)):
            yield InlineCommand(start, _strip_trailing_prose(line[start:]), starts_line=True)
        return
    before, rest = line[: named.start()], line[named.start() :]
    quote = _find_open_quote(before)
    if quote and not (opens_line and _USES_STRING.search(line)):
        closing = re.search(rf"(?<!\\){quote}", rest)
        command = _strip_trailing_prose(
            _decode_in_place(rest[: closing.start() if closing else None], unescape_text)
        )
        yield InlineCommand(named.start(), command, is_quoted=not _RUN_VERB.search(before[-20:]))
        if closing:  # More strings may follow, as in JSON.
            yield from _extract_bare_commands(
                line[named.start() + closing.end() :].rjust(len(line))
            )
    elif opens_line and not _PLAIN_WORDS.fullmatch(before[start:]):
        yield InlineCommand(start, _strip_trailing_prose(line[start:]), starts_line=True)
    else:
        starts_line = WRAPPERS.issuperset(before[start:].split())
        yield InlineCommand(named.start(), _strip_trailing_prose(rest), starts_line=starts_line)


def _decode_in_place(command: str, decode: Callable[[str], str]) -> str:
    """Apply `decode` to each word of `command`, padding it so that later offsets stay the same."""
    return re.sub(r"(?:\\\n|\S)+", lambda word: decode(word[0]).ljust(len(word[0])), command)


def _find_open_quote(before: str) -> str:
    if before.endswith(("'", '"')):
        return before[-1]
    marks = _NO_QUOTE.sub("", before)
    return next((quote for quote in "\"'" if marks.count(quote) % 2), "")


def _strip_trailing_prose(command: str) -> str:
    command = _PROSE_AFTER_PIPE.sub(r"\1", command)
    cut = next((match for match in _PROSE_BOUNDARY.finditer(command) if match["cut"]), None)
    command = command[: cut.start()] if cut else command
    return (
        command.rstrip(" |")
        if command.count(")") <= command.count("(")
        else command.rpartition(")")[0]
    )
