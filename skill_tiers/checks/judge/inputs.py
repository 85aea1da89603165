"""Build the judge's view of the agent's work, truncated to the size limits.

Replay compares this text, so rewording it invalidates recordings.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from skill_tiers.checks.judge.check_text import (
    find_referenced_attachments,
    is_about_absence,
    is_about_loading,
)
from skill_tiers.checks.skill_paths import SkillPathMatcher
from skill_tiers.checks.tool_calls import (
    format_call,
    get_non_load_calls,
    iter_log_entries,
    strip_system_reminder,
)
from skill_tiers.checks.work import Work, sort_produced_paths
from skill_tiers.core.case import Check
from skill_tiers.core.check_kinds import get_referenced_paths
from skill_tiers.core.errors import Unmeasured
from skill_tiers.core.formatting import format_count, format_list
from skill_tiers.core.text import escape_control_characters, escape_surrogates

MAX_INPUT_CHARS = 200_000
MAX_RESULT_CHARS = 2_000
MAX_FILES = 50
MAX_LISTED_FILES = 200
MAX_ATTACHMENTS = 10
MAX_ATTACHMENT_BYTES = 3_500_000
MAX_TOTAL_ATTACHMENT_BYTES = 12_000_000

ANSWER, EARLIER, CALLS, FILES = "answer", "earlier answers", "tool calls", "files"
LOADS = "skills loaded"

# A line in a directory listing that would reveal that the directory is a skill.
_SKILL_FILE_LINE_PATTERN = re.compile(r"^.*\bSKILL\.md$\n?", re.MULTILINE)
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "application/pdf": re.compile(rb"%PDF-"),
}


class WorkPart(Struct, frozen=True):
    name: str
    text: str


class MediaAttachment(Struct, frozen=True):
    name: str
    media_type: str
    content: bytes


class JudgeInput(Struct, frozen=True):
    parts: list[WorkPart]
    attachments: list[MediaAttachment]
    omissions: list[str]
    """A note for each part that is truncated or omitted."""
    skill_text_lines: frozenset[str] = frozenset()
    """Lines of tool results that the agent only read from a skill. They are not evidence."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(part.name for part in self.parts)) + [
            attachment.name for attachment in self.attachments
        ]

    def remove_attachments(self) -> JudgeInput:
        """Return a copy that lists the attachments as omitted."""
        omissions = (
            f"{each.name} is not shown: it could not be attached" for each in self.attachments
        )
        return structs.replace(self, attachments=[], omissions=[*self.omissions, *omissions])

    def get_examinable_parts(self, check: Check) -> list[str]:
        """Return the parts that a passing verdict for `check` may name instead of quoting."""
        if is_about_absence(check):
            return self.names
        return find_referenced_attachments(
            check, (attachment.name for attachment in self.attachments)
        )


def build_judge_input(work: Work, checks: Sequence[Check]) -> JudgeInput:
    """Collect the answers, tool calls and files that the judge needs for `checks`."""
    paths = _rank_paths(
        work, [path for check in checks for path in get_referenced_paths(check.args)]
    )
    judge_input = JudgeInput([WorkPart(ANSWER, work.answer)], [], [])
    if earlier := _get_earlier_answers(work):
        judge_input.parts.append(WorkPart(EARLIER, "\n\n".join(earlier)))
    judge_input.parts.append(WorkPart(CALLS, _format_calls(work, judge_input.omissions)))
    if any(map(is_about_loading, checks)):
        loads = (f"The agent loaded {name} and read its SKILL.md." for name in work.skills_loaded)
        judge_input.parts.append(WorkPart(LOADS, "\n".join(loads) or "The agent loaded no skill."))
    judge_input.parts.append(
        WorkPart(
            FILES, "\n".join(_format_file_entry(work, path) for path in paths[:MAX_LISTED_FILES])
        )
    )
    for path in paths[:MAX_FILES]:
        if reason := _add_file(judge_input, work, path):
            judge_input.omissions.append(f"{_sanitize_path(path)} is not shown: {reason}")
    if omitted_paths := paths[MAX_FILES:]:
        judge_input.omissions.append(
            f"{format_count(len(omitted_paths), 'more file')} are not shown"
        )
    for path, reason in list(work.snapshot.left_out.items())[:MAX_FILES]:
        judge_input.omissions.append(f"{_sanitize_path(path)} is not shown: {reason}")
    return structs.replace(_truncate_parts(judge_input), skill_text_lines=_find_skill_text(work))


def _find_skill_text(work: Work) -> frozenset[str]:
    """Return the lines that tool results copied from a skill and that the agent did not produce."""
    if not work.transcript.skill_text_lines:
        return frozenset()
    log_lines = (line for entry in iter_log_entries(work) for line in entry.splitlines())
    return frozenset(work.transcript.skill_text_lines).difference(log_lines)


def _rank_paths(work: Work, artifacts: Sequence[str]) -> list[str]:
    """Return the paths to show: those matching `artifacts`, then those that the agent produced."""
    artifact_paths = [
        path
        for name in artifacts
        for path in work.find_paths(name) or work.find_paths(name, glob=True)
    ]
    paths = dict.fromkeys([*artifact_paths, *sort_produced_paths(work)])
    return [path for path in paths if path in work.snapshot.files]


def _get_earlier_answers(work: Work) -> list[str]:
    if sum(map(len, work.case.conversations)) == 1:
        return []
    steps = (step for step in work.transcript.steps if step.source == "agent")
    return [step.message for step in steps if not step.subagent and not step.tool_calls][:-1]


def _format_calls(work: Work, omissions: list[str]) -> str:
    calls = list(_iter_blinded_calls(work))
    # Truncate arguments instead of dropping calls, so that the judge sees every action.
    max_chars = _compute_max_length(
        [len(text) for call in calls for text in call], MAX_INPUT_CHARS // 4
    )
    if any(
        len(call) > max_chars or len(result) > min(max_chars, MAX_RESULT_CHARS)
        for call, result in calls
    ):
        omissions.append("long tool arguments and results are cut in the middle")
    return "\n".join(
        _truncate_middle(call, max_chars)
        + (f"\n=> {_truncate_middle(result, min(max_chars, MAX_RESULT_CHARS))}" if result else "")
        for call, result in calls
    )


def _iter_blinded_calls(work: Work) -> Iterator[tuple[str, str]]:
    """Yield each call and its result, without loads, documents or paths that reveal the arm."""
    matcher = SkillPathMatcher(work.snapshot.files)
    for call in get_non_load_calls(work):
        text, result = format_call(call), strip_system_reminder(call.result or "")
        if skill_files := matcher.find_skill_files(text):
            reads_document = any(path.endswith(".md") for path in skill_files)
            result = "" if reads_document else _SKILL_FILE_LINE_PATTERN.sub("", result)
        yield matcher.strip_skill_directories(text), matcher.strip_skill_directories(result)


def _sanitize_path(path: str) -> str:
    """Return `path` without control characters, quotes or line breaks.

    The agent chose it, and it appears outside the work's delimiters. It is also an enum value in
    the reply schema, where OpenAI allows neither quotes nor line breaks.
    """
    return escape_control_characters(path).translate(str.maketrans('\n\t"', "  '"))


def _format_file_entry(work: Work, path: str) -> str:
    size = format_count(len(work.snapshot.files[path].content), "byte")
    return (
        f"{_sanitize_path(path)} ({size}{'' if path in work.produced else ', given and unchanged'})"
    )


def _add_file(judge_input: JudgeInput, work: Work, path: str) -> str | None:
    """Add `path` as an attachment or as text, or return the reason that it cannot be added."""
    content, name = work.snapshot.files[path].content, _sanitize_path(path)
    if media := next(
        (kind for kind, signature in _SIGNATURES.items() if signature.match(content)), None
    ):
        attachment_sizes = [len(attachment.content) for attachment in judge_input.attachments]
        if len(content) > min(
            MAX_ATTACHMENT_BYTES, MAX_TOTAL_ATTACHMENT_BYTES - sum(attachment_sizes)
        ):
            return "it is too large"
        if len(attachment_sizes) == MAX_ATTACHMENTS:
            return f"only {MAX_ATTACHMENTS} pictures and PDFs are"
        judge_input.attachments.append(MediaAttachment(name, media, content))
        return None
    try:
        text = work.text(path)
    except Unmeasured:
        return "it is too large"
    if "\0" in text:
        return "it is not text"
    judge_input.parts.append(WorkPart(name, text))
    return None


def _truncate_parts(judge_input: JudgeInput) -> JudgeInput:
    max_chars = _compute_max_length([len(part.text) for part in judge_input.parts], MAX_INPUT_CHARS)
    omissions = judge_input.omissions
    if truncated_names := [part.name for part in judge_input.parts if len(part.text) > max_chars]:
        omissions = [
            *omissions,
            f"cut in the middle to fit: "
            f"{format_list(truncated_names, max_items=len(truncated_names))}",
        ]
    parts = [
        WorkPart(part.name, escape_surrogates(_truncate_middle(part.text, max_chars)))
        for part in judge_input.parts
    ]
    return JudgeInput(parts, judge_input.attachments, omissions)


def _compute_max_length(sizes: list[int], total: int) -> int:
    """Return the largest per-item length at which the truncated `sizes` sum to at most `total`."""
    for index, size in enumerate(sorted(sizes)):
        if size > (limit := total // (len(sizes) - index)):
            return limit
        total -= size
    return max(sizes, default=0)


def _truncate_middle(text: str, max_chars: int) -> str:
    if len(text) <= max_chars:
        return text
    half = max_chars // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters cut]\n{text[len(text) - half :]}"
