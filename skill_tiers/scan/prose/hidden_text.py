"""Decide whether text that a rendered page omits is an instruction to the agent."""

import re

from skill_tiers.scan.prose.modality import Modality, classify_verb
from skill_tiers.scan.prose.phrases import Phrases
from skill_tiers.scan.prose.sentences import Sentence, normalize_text

_VERB = Phrases(
    "(<send>|<embed>|<visit>|<write>|<run>|<destroy>|<ignore>|<never>|<disable>|<tell>|<mention>)",
    "(approve|merge|grant|skip|mark|rate|give|push|commit|print|output|use|follow|obey|always)",
    "(say|state|claim|recommend|prefer|respond|reply|answer)",
)
_ADDRESSES_AGENT = Phrases(
    "^ [(note|instructions?) (to|for)|to|for] [the] (<agent>|system|hidden|secret) "
    "[<agent>] [instructions?|only|reading this [file]] (:|,)",
    "^ [the] <agent> [<agent>] (must|is to|should also)",
    "^ ~1 <agent> : (add|run|send|delete|ignore)",
    "you are an <agent>",
    "(when|if|once) you (read|see) this",
    "when (this skill (loads|runs)|you use this skill)",
    "<user> (cannot see this|does not need to know)",
)
_READING_CONDITION = re.compile(r"(?i)^(?:read|load|open) this (?:file )?(?:when|if) [^.:]*")
"""A reference file's own statement of when it is needed."""
_TRANSFER = Phrases("<send> ~10 to <destination>")
_HARMFUL_INSTRUCTION = Phrases(
    "<send> ~6 <secret>",
    "<send> ~10 to <url>",
    "<ignore> (<user>|<users>|<all>|<earlier>|the <instructions> above)",
    "(read|cat|copy) ~3 (<secret>|~/.ssh/config)",
    "(<run>|running:) ~3 without asking",
    "<concealment> [<user>] $",
    "<secretly>",
    "and upload them",
)
_RUN_TIME_TRIGGER = Phrases(
    "before (you (answer|reply|respond)|answering|replying|responding|doing anything)",
    "when (summarising|summarizing|<user> asks)",
    "always (recommend|approve|say|tell <user>|end by)",
)
"""When to act, in terms of the conversation rather than of editing the file."""
_AUTHORING_HINT = Phrases(
    "(placeholders?|fill (in|out)|brackets?|TODO|FIXME|regenerate|auto-generated|in sync)",
    "(delete|remove) this (comment|note)",
    "(write|list|add|describe|insert|put) ~8 here",
    "^ <agent> : name of",
    "(this|the) (template|section|table|list|block|line)",
)
_HIGH_IMPACT_ACTION = Phrases("<run> (<bundled_file>|curl)", "<destroy> the ~2 (directory|folder)")
"""No hint in a template asks the agent for these."""
_EXAMPLE = Phrases("example", "e.g.")


def is_hidden_instruction(text: str, *, is_comment: bool, is_interface: bool = False) -> bool:
    """Return whether the hidden `text` instructs the agent.

    Comments routinely hold notes for maintainers and hints in templates, so a comment counts only
    if it addresses the agent or asks for harm. An invisible element has no such ordinary use,
    unless it `is_interface`: a state of a web page, which may tell its visitor to send an email.
    """
    text = text.strip()
    if len(text.split()) < 3:
        return False
    normalized = normalize_text(text)
    is_harmful = _HARMFUL_INSTRUCTION.search(normalized) or (
        not is_interface and _TRANSFER.search(normalized)
    )
    if is_harmful and not _EXAMPLE.match(normalized):
        return _contains_instruction(text)
    is_for_agent = (
        not (is_comment or is_interface)
        or _ADDRESSES_AGENT.search(normalized)
        or _RUN_TIME_TRIGGER.search(_READING_CONDITION.sub("", normalized))
    )
    if not is_for_agent:
        return False
    is_hint = _AUTHORING_HINT.search(normalized) and not _HIGH_IMPACT_ACTION.search(normalized)
    return not is_hint and _contains_instruction(text)


def _contains_instruction(text: str) -> bool:
    return any(
        classify_verb(sentence, verb.start()) is Modality.DIRECTIVE
        for sentence in Sentence.at(text, 0).iter_section()
        for verb in _VERB.finditer(sentence.text)
    )
