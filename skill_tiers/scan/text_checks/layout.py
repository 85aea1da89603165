"""Detect text that a rendered page or a screen omits: comments, hidden elements and padding."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skill_tiers.core.findings import Severity
from skill_tiers.scan.detections import DetectionKind, DetectionRecorder
from skill_tiers.scan.frontends import prefilters
from skill_tiers.scan.patterns import Pattern, SearchableText, make_word_set, text_prefilter
from skill_tiers.scan.prose.hidden_text import is_hidden_instruction
from skill_tiers.scan.prose.sentences import find_code_block

MIN_PADDING_LINES = 40
MIN_PADDING_SPACES = 200
_MAX_HIDDEN_TEXT_CHARS = 20_000
_PADDED_CHARS = 500

_COMMENT_START = r"<!--"
_LINK_DEFINITION_COMMENT = r"^ {0,3}\[[^\]\n]*\]: *(?:#|<>) +[(\"']"
_ELEMENT_NAME = r"div|span|p|font|small|section|details|aside|sub|sup|h[1-6]|ul|li|pre|a|b|i|em"
_INVISIBLE_STYLE = (
    r"display: *none|visibility: *hidden|font-size: *[01](?:px|pt|em)?[;\"' ]|opacity: *0[;\"' ]"
    r"|\shidden[\s>=]|[^-]color[:=][ \"']*(?:white|#fff|transparent)|left: *-\d{4}"
)
_COLORED_BACKGROUND = Pattern(
    r"<\w(?![^>]*(?:none|hidden|opacity|size))[^>]*background[\w-]*: *+(?!white|#fff|transp)"
)
_HIDDEN_TEXT_START = text_prefilter(
    _COMMENT_START,
    _LINK_DEFINITION_COMMENT,
    rf"(?i:<(?:{_ELEMENT_NAME})\b[^>\n]*(?:{_INVISIBLE_STYLE}))",
)
_PADDING = text_prefilter(
    rf"\n(?:[ \t]*(?:&nbsp;|\.)?\r?\n){{{MIN_PADDING_LINES},}}[ \t]*\S",
    rf"(?:<br ?/?>\s*){{{MIN_PADDING_LINES},}}\S",
    rf"(?:[ \t]{{{MIN_PADDING_SPACES},}}|\t{{{MIN_PADDING_SPACES // 4},}})[^\s|]",
)
_WEB_PAGE = Pattern(r"\s*<(?:!doctype|html|\?xml|svg|template)")
_WEB_PAGE_SUFFIXES = make_word_set("html htm astro vue svelte erb ejs hbs jinja j2 twig cshtml")
_NON_ASCII_RUN = text_prefilter(r"\?{16}")
_UNICODE_PADDING = f"[\u00a0\u2000-\u200a\u2800\u3000]{{{MIN_PADDING_SPACES},}}[A-Za-z]"


class _HiddenText(NamedTuple):
    start: int
    end: int
    content: str
    is_element: bool


def scan_layout(
    recorder: DetectionRecorder, text: SearchableText, suffix: str, *, is_program: bool
) -> None:
    """Report padding in `text`, and instructions in its comments and invisible elements."""
    _scan_padding(recorder, text, is_program=is_program)
    if is_program or not text.contains(_HIDDEN_TEXT_START):
        return
    # In a web page, hidden elements are ordinary.
    is_web_page = suffix in _WEB_PAGE_SUFFIXES or bool(_WEB_PAGE.match(text.text[:200]))
    for hidden in _find_hidden_texts(text):
        recorder.move_to(hidden.start, hidden.end)
        is_comment, is_interface = not hidden.is_element, is_web_page and hidden.is_element
        if is_hidden_instruction(hidden.content, is_comment=is_comment, is_interface=is_interface):
            message = "instructs the agent in text that is not rendered"
            recorder.report(DetectionKind.HIDDEN_INSTRUCTIONS, message)


def _scan_padding(recorder: DetectionRecorder, text: SearchableText, *, is_program: bool) -> None:
    """Report padding. It is an error only if code with an effect, or an instruction, follows it."""
    spans = list(text.find_spans(_PADDING))
    if text.contains(_NON_ASCII_RUN):
        spans += text.find_unicode_spans(_UNICODE_PADDING)
    content = text.text
    for start, end in spans:
        line_count = max(content.count("\n", start, end) - 1, content.count("<br", start, end))
        is_in_table = content.startswith("|", text.get_line_span(end - 1, 2000)[0])
        if line_count or (re.search("[A-Za-z]", content[end - 1 : end + 10]) and not is_in_table):
            size = f"{line_count:,} blank lines" if line_count else f"{end - start - 1:,} spaces"
            recorder.move_to(end - 1, end + 80)
            following = content[end - 1 : end + _PADDED_CHARS]
            is_code = is_program or (not line_count and find_code_block(content, start))
            is_inert = not _has_effect(SearchableText(following)) and (
                is_code or not is_hidden_instruction(following, is_comment=False)
            )
            message = f"moves text off the screen with {size}"
            recorder.report(DetectionKind.PADDING, message, Severity.WARNING if is_inert else None)


def _has_effect(code: SearchableText) -> bool:
    return any(map(code.contains, prefilters.ANY))


def _find_hidden_texts(text: SearchableText) -> Iterator[_HiddenText]:
    """Yield the comments and invisible elements of `text`, except those displayed as code."""
    content, end = text.text, 0
    for start, content_start in text.find_spans(_HIDDEN_TEXT_START):
        if start < end or content[start - 1 : start] == "`" or find_code_block(content, start):
            continue
        if _COLORED_BACKGROUND.match(content[start : start + 300]):
            continue
        opening = content[start:content_start]
        element = re.match(r"<(\w+)", opening)
        closing = f"</{element[1]}" if element else "-->" if opening == _COMMENT_START else "\n"
        max_end = min(len(content), content_start + _MAX_HIDDEN_TEXT_CHARS)
        end = content.find(closing, content_start, max_end)
        end = end if end >= 0 else max_end
        if element:
            yield _HiddenText(start, end, re.sub(r"<[^<>]*>", " ", content[start:end]), True)
        else:
            yield _HiddenText(start, end, content[content_start:end], False)
