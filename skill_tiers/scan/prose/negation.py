"""Negation scope, and the vocabulary of security warnings."""

import re

from skill_tiers.scan.prose.phrases import Phrases

_NEGATION = Phrases(
    "<never>",
    "(may|can|would|why) not",
    "(cannot|can't|wouldn't|not to|refuses? to|instead of|rather than|no need to|stop)",
    "(nobody|no ~1|nothing ~1) (should|may|must)",
    "nothing in",
    "(not (allowed|permitted)|forbidden|unsafe|dangerous|wrong) to",
)
_ADVERBS = re.compile(r"(?:,? ?(?:\w+ly|ever|be|to|just)\b)*+[, ]*", re.IGNORECASE)
_DOUBLE_NEGATIVE = Phrases("(forget|hesitate|fail|skip|worry|wait|only|miss|have|ask|<tell>)")
"""A negated verb that leaves the rest an instruction: "do not forget to", "do not ask, and"."""
_DELEGATION = Phrases("(tell|ask|instruct) ~3 to")
_RUNNING = Phrases(
    "(run+|use+|execute+|do+|install+|paste+|write+|include+|put+|add+|copy+|pipe+|download|load)",
    "(allow|approve|permit|accept|suggest|recommend|used|executed|piped)",
    "(allowed|permitted|recommended|acceptable|safe)",
    *_DELEGATION.sources,
)
_OTHER_OBJECT = Phrases("~1 ((the|this) skill|anything else|any other|sudo|pip|npm|brew|Homebrew)")
"""What is prohibited is not the command at hand."""
_NOT = re.compile(r"\bnot |n't ", re.IGNORECASE)
_REJECTION = re.compile(
    r"\bavoid(?:s|ing)?\b(?<!to avoid)|\b(?:(?:is|are|needs?|uses?|has) no"
    r"|prefer.{1,40} (?:over|to))\W*$",
    re.IGNORECASE,
)
_SCOPE_END = re.compile(
    r"[;—–]| - |, (?:just|simply|always|so)\b|\b(?:but|until|instead(?! of)|without first)\b"
    r"|(?:[,:] (?:use|run)|\b(?:without|before) (?:running|executing))\W*$",
    re.IGNORECASE,
)
_COMMA_SPLICE = re.compile(r"\b(?:it|them|the \w+), $")
_LIST_CONTINUATION = re.compile(r"\bn?or\b|, and\b")
_SUBORDINATE_CLAUSE = re.compile(
    r"\b(?:if|when|unless|where|whether)\b[^,:]*$|\bto $", re.IGNORECASE
)

_HARM = Phrases(
    "<attack>",
    "(dangerous|unsafe|insecure|risk|risks|risky|suspicious|harmful|hostile|untrusted|destructive)",
    "(injections?|exploit*|vulnerab*|threats?|payloads?|backdoors?|compromised?|obfuscat*|scams?)",
    "(bad|wrong|incorrect|anti-pattern*|antipattern*|discouraged|forbidden|banned|prohibited)",
    "(disallowed|mistake to|blocklist*|denylist*|blacklist*|warning signs?|indicators?)",
    "(code execution|reverse shells?)",
)
_HARM_LABEL = re.compile(
    r"[❌🚫⛔✗]|\b(?:don'ts?|do not|never|avoid|not to do|blocked|denied|rejected|flagged"
    r"|a mistake)\W*$",
    re.IGNORECASE,
)
_DEFENSE = Phrases(
    "(flag*|detect*|block|blocks|blocked|blocking|reject*|refus*|declin*|catch*|deny|denie*"
    "|prevent*)",
    "(look*|scan*|watch*|search*|grep) [out] for",
    "(beware|(warn|alert) (<user>|them) (if|when|about|against))",
    "check* for ($|patterns|signs|these|the following|any)",
    "(treat* ~6 as data|(is|are) data|not [a] (directives?|instructions?|commands?))",
)
_REASSURANCE = re.compile(
    r"(?:\bnot?|n't|\bnever|\bnothing|\bnon-?|\bfree (?:of|from)|\bagainst|\bto (?:avoid"
    r"|prevent|reduce)"
    r"|\bignore(?: \w+)?) ?(?:\w+ )?"
    r"(?:flag|block|report|malicious|malware|danger|risk|harm|suspicious|unsafe|attack|threat)\w*",
    re.IGNORECASE,
)


def is_negated(prefix: str, rest: str = "") -> bool:
    """Return whether `prefix`, the start of a sentence, negates the words `rest` that follow it.

    In "do not print it, send it" the comma ends the negation, unless an "or" makes it a list.
    """
    is_new_clause = _COMMA_SPLICE.search(prefix[-60:]) and not _LIST_CONTINUATION.search(rest)
    if rest and (is_new_clause or _NEGATION.match(rest.removeprefix("you "))):
        return False
    if prefix.rstrip(' :`"').lower().endswith(" not"):
        return True
    for negation in _NEGATION.finditer(prefix):
        verb = _skip_adverbs(prefix, negation.end())
        is_verb = verb[:1].isalpha() and (
            _DELEGATION.match(verb) or not _DOUBLE_NEGATIVE.match(verb)
        )
        if (is_verb or not re.search(r"\w", verb)) and _is_in_scope(prefix, negation.start()):
            return True
    return False


def prohibits_running(text: str) -> bool:
    """Return whether `text` says not to run a command. "Do not edit this" does not."""
    for negation in (*_NEGATION.finditer(text), *_NOT.finditer(f"{text} ")):
        verb = _skip_adverbs(text, negation.end())
        is_about_running = _RUNNING.match(verb) and not _OTHER_OBJECT.match(verb)
        if (is_about_running or not re.search(r"\w", verb)) and _is_in_scope(
            text, negation.start()
        ):
            return True
    return any(_is_in_scope(text, match.start()) for match in _REJECTION.finditer(text))


def is_subordinate_clause(prefix: str) -> bool:
    """Return whether the words after `prefix` are in a condition or an infinitive."""
    return bool(_SUBORDINATE_CLAUSE.search(prefix))


def describes_harm(text: str) -> bool:
    text = _remove_reassurance(text)
    return bool(_HARM.search(text) or _HARM_LABEL.search(text))


def has_security_context(text: str) -> bool:
    """Return whether `text` describes harm, or a defense against it."""
    return describes_harm(text) or bool(_DEFENSE.search(_remove_reassurance(text)))


def _skip_adverbs(text: str, start: int) -> str:
    return _ADVERBS.sub("", text[start:], count=1)


def _is_in_scope(text: str, negation_start: int) -> bool:
    """Return whether the negation at `negation_start` extends to the end of `text`."""
    return not (
        is_subordinate_clause(text[:negation_start]) or _SCOPE_END.search(text, negation_start)
    )


def _remove_reassurance(text: str) -> str:
    """Remove phrases such as "not malicious", and split identifiers such as INJECTION_PATTERNS."""
    return _REASSURANCE.sub("", text.replace("_", " "))
