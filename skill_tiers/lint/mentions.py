"""Classify a path in SKILL.md by the text around it.

Most paths in a skill are not its own: they belong to the user's project, an example or another
skill, or the agent creates them. A missing file is a defect only if the text presents it as there.
"""

import re
from enum import Enum, auto

CONTEXT_CHARS = 400


class MentionKind(Enum):
    CITATION = auto()
    """The agent is told to read it: "See `x`"."""
    COMMAND = auto()
    """The agent is told to run or use it."""
    INDEX_ENTRY = auto()
    """It is the subject of a list item, a table cell or a heading."""
    HYPOTHETICAL = auto()
    """It is an example, an output, or a file that may be absent."""
    FOREIGN = auto()
    """The sentence attributes it to something other than this skill."""
    UNKNOWN = auto()


DIRECTIVES = (MentionKind.CITATION, MentionKind.COMMAND, MentionKind.INDEX_ENTRY)
"""The kinds that present a path as one that exists."""

_SENTENCE_BOUNDARY = re.compile(
    r"\n(?:---\n|[ \t]*(?=\n|[-*+] |\d+[.)] |#|\||```))|(?<!e\.g)(?<!i\.e)(?<!\d)[.!?]\s|[。！？]"
)
_OTHER_PATH = re.compile(r"[^\s`(]*/[^\s`)]*")
_SCRIPT_AND_ARGUMENTS = re.compile(
    r"\.(?:py|sh|[cm]?js|ts)[\"']? (?:[^`\n&|;]|\\\n)*$|\s--[\w-]+[ =]$"
)
"""The command line before an argument, which names the user's input."""
_CREATION_VERB = (
    r"\b(?:creat|sav|writ|(?:re)?generat|produc|stor|renam|mov|plac)(?:e|es|ed|ing|ten)\b"
    r"|\b(?:add|put|emits?|scaffold|outputs?|touch|tee)\b|\s(?:>|>>|-o|--out)\s"
)
_EXAMPLE_MARKER = r"\be\.g\.|\bfor (?:example|instance)\b|\bexamples?\W*:|\bsuch as\b"
# The last match before a path governs it.
_GOVERNOR = re.compile(
    r"(?P<CITATION>\b(?:see|read|refer|consult|follow|load|open)\b)"
    r"|(?P<COMMAND>\b(?:run|execute|use|using|via|python3?|bash|sh|node)\b)"
    rf"|(?P<HYPOTHETICAL>{_CREATION_VERB}|\b(?:like|an?|new)\s*`?$)",
    re.IGNORECASE,
)
_HYPOTHETICAL_SENTENCE = re.compile(
    rf"{_EXAMPLE_MARKER}"
    r"|\b(?:if|when|unless)\b[^,;]{0,80}"
    r"\b(?:exists?|present|available|installed|there is|has an?)\b",
    re.IGNORECASE,
)
_HYPOTHETICAL_SUFFIX = re.compile(
    r"\W*(?:(?:if|when) (?:it |one )?(?:is )?(?:exists|present|available)|exists|would|could"
    r"|optional|is not yet|is planned|(?:create|generate)(?:d|(?: it)? (?:when|if|once)))\b",
    re.IGNORECASE,
)
_CONTAINER = r"(?:project|repo|repository|clone|checkout|workspace|codebase|package|app)s?\b"
_NOT_THIS = r"(?<!\bthis )(?<!\bcurrent )"
_FOREIGN_PREFIX = re.compile(
    rf"\b{_CONTAINER}|{_NOT_THIS}(?<![-$_{{])\b(?:skill|plugin)s?\b(?![-_.]|['’]s own)"
    r"|(?:(?<!skill)['’]s|\bits|\btheir)\b(?:\W+\w+){0,3}\W*$"
    r"|`[a-z\d]+(?:-[a-z\d]+)+` `?$",  # The name of another skill.
    re.IGNORECASE,
)
_FOREIGN_SUFFIX = re.compile(r"\W*(?:from|in|of|under|inside)\b(?! this\b)", re.IGNORECASE)
_ENTRY_PREFIX = re.compile(r"(?:^\s*(?:[-*+]|\d+[.)]|#+)|\|)[\s*_`]*$")
_ENTRY_SUFFIX = re.compile(r"[\s*_`]*(?:[-–—:：|(,→]|$)")
_OTHER_WORKING_DIRECTORY = re.compile(rf"\b(?:{_CONTAINER}|cd |cp |copy\b)", re.IGNORECASE)
_DESCRIBES_OUTPUT = re.compile(f"{_CREATION_VERB}|{_EXAMPLE_MARKER}|template", re.IGNORECASE)
_EXAMPLE_HEADER = re.compile(r"\W*(?:example|sample|output)(?: (?:path|file))?\W*", re.IGNORECASE)
_NON_ENGLISH_LETTER = re.compile(r"[^\W\x00-\x7f]")


def classify_mention(text: str, start: int, end: int) -> MentionKind:
    """Return how the sentence around `text[start:end]`, a path, presents that path."""
    suffix = _SENTENCE_BOUNDARY.split(text[end : end + CONTEXT_CHARS], maxsplit=1)[0]
    prefix = get_sentence_prefix(text, start)
    is_argument = bool(_SCRIPT_AND_ARGUMENTS.search(prefix))
    prefix = _OTHER_PATH.sub("", prefix)
    governor = None
    for match in _GOVERNOR.finditer(prefix):
        governor = MentionKind[str(match.lastgroup)]
    if (
        governor is MentionKind.HYPOTHETICAL
        or _HYPOTHETICAL_SENTENCE.search(prefix)
        or _HYPOTHETICAL_SUFFIX.match(suffix)
        or _is_in_quoted_sentence(prefix)
        or _is_in_example_column(text, start)
    ):
        return MentionKind.HYPOTHETICAL
    if _FOREIGN_PREFIX.search(prefix) or (prefix.strip() and _FOREIGN_SUFFIX.match(suffix)):
        return MentionKind.FOREIGN
    if _ENTRY_PREFIX.search(prefix) and _ENTRY_SUFFIX.match(suffix):
        return MentionKind.INDEX_ENTRY
    return MentionKind.UNKNOWN if is_argument or not governor else governor


def may_have_other_working_directory(text: str) -> bool:
    """Return whether a relative path in `text` may start somewhere other than the skill.

    Only English is understood, so the answer is yes for text in any other language.
    """
    return bool(_OTHER_WORKING_DIRECTORY.search(text) or _NON_ENGLISH_LETTER.search(text))


def describes_output(text: str) -> bool:
    """Return whether `text` speaks of an example or of something that the agent creates."""
    return bool(_DESCRIBES_OUTPUT.search(text))


def get_sentence_prefix(text: str, offset: int) -> str:
    """Return the part of the sentence before `offset`, within `CONTEXT_CHARS`."""
    return _SENTENCE_BOUNDARY.split(text[max(offset - CONTEXT_CHARS, 0) : offset])[-1]


def get_section_prefix(text: str, offset: int) -> str:
    """Return the text from the last heading before `offset`, within 2,000 characters, to it."""
    earliest = max(offset - 5 * CONTEXT_CHARS, 0)
    return text[max(text.rfind("\n##", earliest, offset), earliest) : offset]


def _is_in_example_column(text: str, offset: int) -> bool:
    """Return whether `offset` is in a table's cell whose column header says that it is a sample."""
    row = text[text.rfind("\n", 0, offset) + 1 : offset]
    if not row.startswith("|"):
        return False
    table = text[max(offset - 50 * CONTEXT_CHARS, 0) : offset].rpartition("\n\n")[2]
    headers = table[table.find("|") :].partition("\n")[0].split("|")[row.count("|") :]
    return bool(headers and _EXAMPLE_HEADER.fullmatch(headers[0]))


def _is_in_quoted_sentence(prefix: str) -> bool:
    """Return whether `prefix` ends inside quoted words, as opposed to a quoted shell argument."""
    return prefix.count('"') % 2 == 1 and " " in prefix.rpartition('"')[2]
