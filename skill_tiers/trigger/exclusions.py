"""Separate what a description or a prompt asks for from what it excludes."""

import re

_SENTENCE_END = re.compile(
    r"[.!?。！？\n](?:(?<=[.!?])\s+(?=[^a-z\s])|(?<=[。！？])|(?<=\n)(?=[A-Z]))"
)
_EXCLUSION = re.compile(
    r"""
    \b(?:
        (?:do\ not|don['’]t|never|should\ not|must\ not|not\ to)\ (?:be\ )?
            (?:use|used|trigger|invoke|activate|load|apply|fire)\b
      | not\ (?:intended\ |meant\ |suitable\ )?for\b
      | does(?:\ not|n['’]t)\ (?:cover|handle|apply|trigger)\b
      | skip\ (?:this|when|for|if|it)\b
      | out\ of\ scope\b
    )
    | 不[适適]用|不[要应應]?(?:用[于於]|[触觸][发發])|不[要应應]使用|勿用
    """,
    re.VERBOSE,
)
_REDIRECTION = re.compile(
    r"""
    not\b
    # For invoices, see pdf-forms.
    | (?:for|if|to)\b.{1,300}\b(?:see|use|prefer)\ (?:the\ )?(?!this\b|it\b|me\b)[`/]?[\w:-]{1,64}`?
        (?:\ skill)?(?:\ instead)?\.?$
    """,
    re.VERBOSE,
)
# Japanese and Korean put the negation last.
_TRAILING_EXCLUSION = re.compile(
    "使わない|使用しない|対象外|사용하지 ?[않마말]|해당 ?(?:안|하지 않)"
)
# Much faster than the patterns above, and rejects most sentences.
_EXCLUSION_PREFILTER = re.compile("not |n['’]t |never |skip |scope|[不勿]")
_NEGATED_CLAUSE = re.compile(
    r"\b(?:no|not|never|without|don['’]?t|skip|except|instead of|rather than)\b[^.;:!?\n—]*",
    re.IGNORECASE,
)


def remove_negated_clauses(prompt: str) -> str:
    """Return `prompt` without the text from each negation to the end of its sentence."""
    return _NEGATED_CLAUSE.sub(" ", prompt)


def split_exclusions(description: str) -> tuple[str, str]:
    """Return `description` without clauses such as "Do not use for ...", and those clauses."""
    parts = [
        _split_sentence(" ".join(text.lower().split())) for text in _SENTENCE_END.split(description)
    ]
    included, excluded = (" ".join(filter(None, texts)) for texts in zip(*parts, strict=True))
    return (included, excluded) if included else (description, "")


def _split_sentence(sentence: str) -> tuple[str, str]:
    if _REDIRECTION.match(sentence) or (
        not sentence.isascii() and _TRAILING_EXCLUSION.search(sentence)
    ):
        return "", sentence
    if not (marker := _EXCLUSION_PREFILTER.search(sentence) and _EXCLUSION.search(sentence)):
        return sentence, ""
    before, excluded = sentence[: marker.start()], sentence[marker.end() :]
    if before.count("(") > before.count(")"):
        excluded, _, after = excluded.partition(")")
        return f"{before} {after}", excluded
    return before, excluded
