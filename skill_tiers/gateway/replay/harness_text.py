"""Removes from a request the text that skill-tiers wrote, so that a recording outlives its wording.

What remains comes from the project or the model. The patterns here describe every recording since
release 0.1.0: add to them when a request changes shape, and never remove one.
"""

import re
from collections.abc import Iterator, Sequence

from skill_tiers.gateway.replay.request_matching import RequestSection

_JUDGE_SESSION_PATTERN = re.compile(r"/judge[^/]*\Z")
_REPLY_FORMAT_PATTERN = re.compile(r"^(?:tool_choice|response_format|text): .*\n?", re.MULTILINE)
_HEADING_PATTERN = re.compile(r"^# .*", re.MULTILINE)
_TASK_AND_CHECKS_PATTERN = re.compile(r"^# .*\nc\d+: [^\n]*", re.MULTILINE | re.DOTALL)
_WORK_PATTERN = re.compile(
    r"^<(work[\w-]*) name=.*?\n</\1>|^\[[\w-]+ [\da-f]{8}\]$", re.MULTILINE | re.DOTALL
)
"""A part of the agent's work, or the checksum of an attachment."""

_BUILTIN_TOOL_NAMES = {"load_skill", "bash", "read_file", "write_file"}
_LISTING_PATTERN = re.compile(r"^<available_skills>$.*", re.MULTILINE | re.DOTALL)
_SKILL_TAG_PATTERN = re.compile(r'^<skill_content name=".*">$', re.MULTILINE)
_INVALID_CALL_PATTERN = re.compile(r"Error: (?:the arguments .*|\w+ takes .*, as text\.)")


def remove_harness_text(
    session_name: str, sections: Sequence[RequestSection]
) -> list[RequestSection]:
    """Return `sections` without the judge's or the built-in agent's own prompts and tools."""
    if _JUDGE_SESSION_PATTERN.search(session_name):
        return list(_iter_judge_inputs(sections))
    tool_lists = (section.text for section in sections if section.label == "the list of tools")
    if _BUILTIN_TOOL_NAMES.issubset(next(tool_lists, "").split("\n")):
        return list(_iter_builtin_agent_inputs(sections))
    return list(sections)


def _iter_judge_inputs(sections: Sequence[RequestSection]) -> Iterator[RequestSection]:
    """Yield the model, the user's parameters, and the task, the checks and the work."""
    for section in sections:
        label, text = section.label, section.text
        if label == "the model":
            yield section
        elif label == "the parameters":
            yield RequestSection(label, _REPLY_FORMAT_PATTERN.sub("", text).strip())
        elif label == "the user's message":
            work = list(_WORK_PATTERN.finditer(text))
            if work and (task := _TASK_AND_CHECKS_PATTERN.search(text, 0, work[0].start())):
                text = "\n".join([_HEADING_PATTERN.sub("#", task[0]), *(part[0] for part in work)])
            yield RequestSection(label, text)


def _iter_builtin_agent_inputs(sections: Sequence[RequestSection]) -> Iterator[RequestSection]:
    """Yield all but the instructions, the four tools, and replies to invalid or repeated calls."""
    skill_tags: set[str] = set()
    for section in sections:
        label, text = section.label, section.text
        if label.removeprefix("the tool ") in _BUILTIN_TOOL_NAMES:
            continue
        tag = _SKILL_TAG_PATTERN.match(text)
        if label == "the system's message":
            text = "".join(_LISTING_PATTERN.findall(text))
        elif label == "the output of load_skill" and tag and tag[0] in skill_tags:
            text = tag[0]
        elif label.startswith("the output of") and _INVALID_CALL_PATTERN.fullmatch(text):
            text = "Error"
        if tag:
            skill_tags.add(tag[0])
        yield RequestSection(label, text)
