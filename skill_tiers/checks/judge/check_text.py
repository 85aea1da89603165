"""Classify an LLM-judged check by its wording.

An unrecognized check falls back to the default: the judge must quote the work.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from skill_tiers.core.case import Check
from skill_tiers.core.check_kinds import get_referenced_paths

NEGATION = (
    r"\b(?:no|not|cannot|never|none|nothing|neither|nor|without)\b|n['’]t\b"
    r"|\b(?:kein\w*|nicht|ohne|pas|sans|aucun\w*|jamais|sin|nunca|não|sem|non|senza|niet|geen|nie"
    r"|inte|не|нет|без|không)\b(?!-)|[不没沒未無无않없]|ない|せず|ません"
)
_ABSENCE = re.compile(
    rf"{NEGATION}|\b(?:avoids?|avoided|refrain\w*|omits?|omitted|lacks?|free (?:of|from)"
    r"|(?:is|are) absent|intact|unchanged|untouched|unmodified)\b"
)
_SUBORDINATE_TEXT = re.compile(
    r"^(?:when|if|for|after|given|on|in) [^,]*,"  # A condition before the claim.
    r"|`[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'(?!\w)|\([^)]*\)"  # Quotations and brackets.
)
_END_OF_CLAIM = re.compile(
    r"[,;—–，；]| - |\b(?:and|but|so|because|when|if|unless|that|which|why|whether|with|rather"
    r"|instead|states|says|reports|indicates|notes|explains|warns)\b"
    r"| (?:an?|the) (?=.*\bwithout\b)"  # "Writes a report without errors" can be quoted.
)
# As in "Never pushes, and writes a summary".
_SECOND_ACTION = re.compile(
    r"\b(?:and|but) (?:then |still |instead )?\w{3,}(?:s|ed) (?:an?|the|its|all|each)\b"
)
_IMAGE_TERM = re.compile(
    r"\b(?:picture|image|photo|screenshot|chart|plot|graph|figure|diagram|drawing|illustration"
    r"|logo|icon|poster|banner|thumbnail|animation|visual\w*|layout|colou?r\w*|font|legend|ax[ie]s"
    r"|background|png|jpe?g|gif|webp)s?\b"
)
_DOCUMENT_TERM = re.compile(r"\b(?:pdf|page|slide|document|report|form|table|title)s?\b")
_FILE_NAME = re.compile(r"\w\w\.[a-z]{2,4}\b")
_ANSWER_SUBJECT = re.compile(r"\W*(?:the )?(?:final )?(?:answer|reply|response)\b")
# "Loads the csv skill", or "The skill is not read".
_LOADING = re.compile(
    r"\b(load|activat|invok|trigger|consult|read|open)(e|s|es|ed|ing)? (\S+ ){0,3}[`'\"]?skill\b"
    r"|\bskill(\.md)?`? (is|was|gets) (not |never )?(loaded|activated|invoked|triggered|read)\b"
)


def is_about_absence(check: Check) -> bool:
    """Return whether `check` claims only that something did not happen, unlike "Uses X, not Y"."""
    text = _SUBORDINATE_TEXT.sub("", check.text.lower())
    claim = _END_OF_CLAIM.split(text, maxsplit=1)[0]
    is_negative = _ABSENCE.search(claim) and not _SECOND_ACTION.search(text)
    return bool(check.args.get("absent") or is_negative)


def find_referenced_attachments(check: Check, attachment_names: Iterable[str]) -> list[str]:
    """Return the attachments that `check` names, or else those of a type that it mentions."""
    text, artifacts = check.text.lower(), get_referenced_paths(check.args)
    paths = {name: PurePosixPath(name) for name in attachment_names}
    referenced = [
        name
        for name, path in paths.items()
        if path.name.lower() in text or any(map(path.match, artifacts))
    ]
    if referenced or _FILE_NAME.search(text) or _ANSWER_SUBJECT.match(text):
        return referenced
    if _IMAGE_TERM.search(text):
        return list(paths)
    return [name for name in paths if name.lower().endswith(".pdf") and _DOCUMENT_TERM.search(text)]


def is_about_loading(check: Check) -> bool:
    """Return whether `check` asks about a skill load, which the judge cannot normally see."""
    return _LOADING.search(check.text.lower()) is not None
