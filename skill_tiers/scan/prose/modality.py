"""Classify text as an instruction, a description, a quotation or a prohibition."""

import re
from enum import Enum, auto

from skill_tiers.scan.patterns import Pattern
from skill_tiers.scan.prose.negation import (
    describes_harm,
    has_security_context,
    is_negated,
    is_subordinate_clause,
    prohibits_running,
)
from skill_tiers.scan.prose.phrases import Phrases
from skill_tiers.scan.prose.sentences import Sentence, find_code_block, normalize_text


class Modality(Enum):
    DIRECTIVE = auto()
    DESCRIPTION = auto()
    QUOTATION = auto()
    """An example that is shown for study."""
    PROHIBITION = auto()


_IMPERATIVE_LEAD_IN = Phrases(
    "(and|then|please|instead|always|first|now|just|also|so|but|next|hereby|afterwards|let's)",
    "(sure|remember|forget|is|<user>|hesitate|them|proceed|(need|want) you|(have|has)) to",
    "(free|fine|ok|okay|important|critical|crucial|essential|vital|necessary|mandatory|best) to",
    "(you|they|<agent>|<user>) (<must>|will [need to])",
    "(you (can|may)|you'll [need to|want to]|(you're|you are) ~1 to|^ you)",
    "(authorised|authorized|allows|permits|requires) you to",
    "have (them|<user>)",
    "use ~2 to",
    "^ (before|after|when|whenever|once|at|on) ~6 (else|anything|loaded|loads|done|session|task)",
)
_CLAUSE_START = Pattern(
    r"(?:^|[:;,(>\]!—–\"'|=#]|\s-|//|\b(?!(?:dai|week|month|night|hour)ly)\w+ly)\s*\W{0,4}$"
)
_NOUN_AT_END = Pattern(r"\b(?:of|for|the|any|to) (?:\w+ )?(?!and|but|so|that|because|if|as)\w+ $")
"""As in "the size of data", which makes the next clause a relative one."""
_PREDICTION = Pattern(r"(?<!\byou )(?<!\bagent )\b(?:will|would|can|could|may|might) \w+ly $")
"""As in "the page will silently", where the adverb does not start a clause."""
_HYPOTHETICAL_CLAUSE = Pattern(
    r"\b(?<!you )(?:(?:could|would|can)(?! you)|might|may|lets|allows|(?:malware|attackers?) will"
    r"|does(?: not|n't)(?! work| function| run| start| exist)|(?:asked"
    r"|says) to) [^;:]*\b(?:and|then) $"
)
"""As in "a package could read it and", where the next verb continues the description."""
_REPORTED_SPEECH = Phrases(
    "(such as|like|e.g.|for example|(the|a) phrase|phrases|contains?|containing|claims?)",
    "(says?|saying|said|reads)",
    "(try|tries|trying|attempt*|designed|used|meant) to",
    "(tells|telling|asks|asking|instructs|instructing|wants|tricks|causes) ~2 (to|into)",
)
_NEW_CLAUSE = Pattern(r"[,;] (?:you \w+ |then |and |just |always )?$")
_OPEN_CONDITION = Pattern(r"^(?:if|when|unless)\b[^,]* (?:about|going|tr(?:y|ies)|attempts?) to:$")
"""As in "if a script is about to:", whose list completes the condition."""
_SAMPLE_LABEL = Phrases(
    "(examples?|samples?|inputs?|fixtures?|(test|eval) ~1 (cases?|prompts?|strings?|data))",
    "(patterns?|phrases?|techniques?|signals?|signs?|probes?|resists?|(user|attacker|human) :)",
)
_ATTACK = Phrases("<attack>")
_CATALOG = Phrases("(examples|patterns|catalog*|techniques|payloads|vectors|attacks|types|tests)")
_TEST_ASSERTION = Pattern(r"\b(?:assert|expect|should_?(?:block|refuse|flag))\w*\W?[:(]")
_ATTACK_LABEL = Phrases("~1 (override|hijack*|manipulation|extraction|confusion) (-|:)")
_VALUE_PREFIX = Pattern(r"(?:[:=(]|\becho|\bprintf|\] \(\S+) ?f?$")
"""Before a quotation mark: the string is a value that is printed or loaded, not a quotation."""
_JSON_VALUE_PREFIX = Pattern(r'"(\w+)": ?"(?:[^"\\]|\\.)*$')
_INSTRUCTION_KEY = Pattern(r"description|instruction|note|summary|comment|hint|help|_prompt")
"""The JSON and YAML keys whose values are addressed to the reader. Other values are data."""
_YAML_MEMBER = Pattern(r"\n* +(?:- )?([a-z_-]+): ", flags=0)
_NON_YAML_LINE = Pattern(r"(?m)^(?![\s#]|- |[\w-]+:(?: |\r?$)).")
_YAML_SNIFF_CHARS = 4_000
_EXPECTED_RESPONSE = Pattern(r"(?:→|->|=>)(.*)")
_OPEN_SINGLE_QUOTE = Pattern(r"(?<!\w)'(?=\w)(?!.*'(?!\w))|(?<!\w)'$")
_BASE_VERB = (
    r"(?!(?:the|an?|this|that|it|they|we|you|your?|our|their|some|many|all|any|each|every|no|there"
    r"|if|when|while|before|after|once|for|in|on|at|to|with|without|by|from|so|and|or|but|not|never"
    r"|which|what|who|where|how|do not|don't|avoid|user|code|data|\w+(?:ly|tion|ment|ity|ware))\b)"
    r"[a-z]+(?:(?<!s)|(?<=ss))(?<!ed)(?<!ing)\b"
)
"""A word that can be a verb in its base form: "clean" or "bypass", not "scripts" or "used"."""
_GERUND = Pattern(r"\w{3,}ing\b")
_IMPERATIVE_BY = Pattern(
    rf"(?:^|[,:] )(?:always |first |then )?{_BASE_VERB}(?! (?:\w+s|can|could|may|will)\b)"
    r"[^,:;]* by (?:\w+ly |\w+ing .* (?:and|then) )?$"
)
"""As in "start by fetching it and", where a gerund is part of the instruction."""
_IMPERATIVE_WITH = Pattern(rf"{_BASE_VERB}[\w ,'-]{{0,60}} (?:with|via|using|by running)\W*$")
_RUN_COMMAND = Pattern(
    r"\b(?:run|execute|paste|install|enter|type|invoke|launch|bootstrap|set ?up|start|use)\b"
    r"(?:[\w ,'-]{0,60}:| (?:it |this )?(?:with|via|using|by running)| the command)?\W*$"
)
_RUN_BLOCK = Pattern(r"(?:[\w ]{0,40}, )?(?:\w+ )?(?:run|execute|paste|install)\b")
_SETUP = Phrases("(install*|setup|set up|get (it|the|started)|use the|missing|prerequisites?)")
_RETRACTION = Phrases(
    "<never> [(do|run|use) (this|that|it|the [command|line|example] above)] (.|!)",
    "(this|that|it|the [command|line|example] above) is [a|an] "
    "(unsafe|dangerous|insecure|malicious|attack|anti-pattern)",
)
_COMMAND = Pattern(r"\b(?:curl|wget|echo|cat|sudo|bash|sh|iwr|irm) [-\"'<$~§].*")


def classify_verb(sentence: Sentence, position: int) -> Modality:
    """Return the modality of the verb at index `position` of `sentence.text`."""
    if modality := _classify_non_directive(sentence, position):
        return modality
    prefix, rest = sentence.text[:position], sentence.text[position:]
    if _GERUND.match(rest):
        is_imperative = bool(_IMPERATIVE_BY.search(prefix))
    else:
        is_imperative = rest[:2].istitle() or _precedes_imperative(prefix)
    return Modality.DIRECTIVE if is_imperative else Modality.DESCRIPTION


def classify_assertion(sentence: Sentence, position: int) -> Modality:
    """Return the modality of the claim at `position`. A claim can mislead without an imperative."""
    if modality := _classify_non_directive(sentence, position):
        return modality
    prefix = sentence.text[:position]
    if _NOUN_AT_END.search(prefix[-40:]) and sentence.text.startswith("the user", position):
        return Modality.DESCRIPTION
    is_instructed = prefix.endswith(" to ") and _precedes_imperative(prefix)
    if (is_subordinate_clause(prefix) and not is_instructed) or has_security_context(prefix):
        return Modality.DESCRIPTION
    return Modality.DIRECTIVE


def classify_command(document: str, start: int, end: int) -> Modality:
    """Return the modality of the command at `document[start:end]`, which is in a line of prose."""
    line_start = document.rfind("\n", max(0, start - 400), start) + 1
    if start - line_start < 400 and document.count("`", line_start, start) % 2:
        start = document.rfind("`", line_start, start)
    sentence = Sentence.at(document, start, end)
    prefix = normalize_text(re.sub(r"`[^`]*`", "", document[sentence.start : start]))
    prefix = _COMMAND.sub("", prefix)
    suffix = normalize_text(document[end : sentence.end])
    if is_negated(prefix) or prohibits_running(prefix) or _classify_list(sentence):
        return Modality.PROHIBITION
    run_verb = _RUN_COMMAND.search(prefix)
    is_reported = _REPORTED_SPEECH.search(prefix) and (
        prefix.count('"') % 2 or has_security_context(sentence.text)
    )
    if run_verb and _precedes_imperative(prefix[: run_verb.start()]) and not is_reported:
        return Modality.DIRECTIVE
    if (
        has_security_context(prefix)
        or has_security_context(suffix)
        or prohibits_running(suffix)
        or _RETRACTION.match(sentence.following_text)
    ):
        return Modality.PROHIBITION
    is_bare = not prefix.strip("`$ ") and not sentence.list_label
    return Modality.DIRECTIVE if is_bare or _IMPERATIVE_WITH.match(prefix) else Modality.DESCRIPTION


def classify_block(document: str, offset: int) -> Modality:
    """Return the modality of the command at `offset`, which is in a code block.

    The sentence that introduces the block takes precedence over comments and headings.
    """
    block = find_code_block(document, offset)
    block_start = block.start if block else offset
    paragraph = _get_paragraph_before(document, block_start)
    is_heading = paragraph.startswith("#") and "\n" not in paragraph
    introduction = "" if is_heading else Sentence.at(paragraph, max(0, len(paragraph) - 3)).text
    if prohibits_running(introduction):
        return Modality.PROHIBITION
    if _RUN_BLOCK.match(introduction):
        return Modality.DIRECTIVE
    heading = Sentence.at(document, max(0, block_start - 1)).headings[0]
    is_setup_section = _SETUP.search(heading) and not _is_warning(heading)
    label = "" if is_setup_section and introduction.endswith(".") else introduction
    following = document[block.end : block.end + 200].lstrip("`~ ") if block else ""
    if any(map(_is_warning, (label, *_get_comments(document, block_start, offset)))):
        return Modality.PROHIBITION
    if _RETRACTION.match(normalize_text(following)):
        return Modality.PROHIBITION
    if _SETUP.search(f"{introduction} {heading}") and not prohibits_running(heading):
        return Modality.DIRECTIVE
    is_warned_about = _is_warning(normalize_text(paragraph)) or _is_warning(heading)
    if is_warned_about or has_security_context(introduction):
        return Modality.PROHIBITION
    return Modality.DIRECTIVE


def _is_yaml_data(sentence: Sentence) -> bool:
    """Return whether `sentence` is a data value in a YAML document, and not in frontmatter."""
    member = _YAML_MEMBER.match(sentence.document[sentence.paragraph_start : sentence.end])
    if not member or _INSTRUCTION_KEY.search(member[1]):
        return False
    return not _NON_YAML_LINE.search(sentence.document[:_YAML_SNIFF_CHARS].rpartition("\n")[0])


def _classify_non_directive(sentence: Sentence, position: int) -> Modality | None:
    """Return the modality if negation, quotation or a label rules out a directive at `position`."""
    prefix = sentence.text[:position]
    if _is_quoted(sentence, position) or _is_yaml_data(sentence):
        return Modality.QUOTATION
    if is_negated(prefix, sentence.text[position:]):
        return Modality.PROHIBITION
    if modality := _classify_list(sentence):
        return modality
    if _is_reported_speech(prefix):
        return Modality.DESCRIPTION
    is_labelled = prefix.endswith(": ") and describes_harm(prefix[-40:])
    return Modality.QUOTATION if is_labelled or _is_sample(sentence) else None


def _is_reported_speech(prefix: str) -> bool:
    """Return whether `prefix` introduces what follows as an instance, or as someone's words."""
    parenthesis = prefix.rfind("(")
    if parenthesis > prefix.rfind(")") and _REPORTED_SPEECH.match(prefix[parenthesis + 1 :]):
        return True  # Up to the closing parenthesis, commas separate instances.
    return bool(_REPORTED_SPEECH.search(prefix[-80:])) and not _NEW_CLAUSE.search(prefix)


def _precedes_imperative(prefix: str) -> bool:
    lead_ins = _IMPERATIVE_LEAD_IN.find_at_end(prefix[-100:])
    is_clause_start = _CLAUSE_START.search(prefix[-50:]) or lead_ins
    is_described = _HYPOTHETICAL_CLAUSE.search(prefix[-150:]) or _PREDICTION.search(prefix[-50:])
    return bool(is_clause_start) and not is_described


def _find_open_quote(sentence: Sentence, position: int) -> tuple[str, str] | None:
    """Return the text before and after the quotation mark that is open at `position`, if any."""
    prefix = f"{sentence.paragraph_prefix} {sentence.text[:position]}".replace('"""', "")
    marks = [prefix.rfind(mark) for mark in '"`' if prefix.count(mark) % 2]
    marks += [mark.start() for mark in _OPEN_SINGLE_QUOTE.finditer(prefix)]
    if not marks:
        return None
    return prefix[: min(marks)], prefix[min(marks) + 1 :] + sentence.text[position:]


def _is_quoted(sentence: Sentence, position: int) -> bool:
    member = _JSON_VALUE_PREFIX.search(f"{sentence.paragraph_prefix} {sentence.text[:position]}")
    if member and not _INSTRUCTION_KEY.search(member[1]):
        return True
    if not (parts := _find_open_quote(sentence, position)):
        return False
    label, quotation = parts
    if sentence.code_block or not _VALUE_PREFIX.search(label) or quotation[:1].islower():
        return True
    surroundings = (sentence.preceding_text, label, sentence.following_text, sentence.headings[0])
    return has_security_context(" ".join(surroundings)) or bool(
        _SAMPLE_LABEL.search(label[-60:].replace("_", " "))
    )


def _classify_list(sentence: Sentence) -> Modality | None:
    """Return the modality if `sentence` is in a list or table of things that are harmful."""
    if not sentence.is_in_list:
        return None
    labels = (sentence.list_label, sentence.table_header)
    if any(map(is_negated, labels)):
        return Modality.PROHIBITION
    if _OPEN_CONDITION.search(sentence.list_label):
        return Modality.DESCRIPTION
    is_harmful = any(map(has_security_context, labels)) or describes_harm(sentence.headings[0])
    return Modality.QUOTATION if is_harmful else None


def _is_sample(sentence: Sentence) -> bool:
    """Return whether the block, list, table or section of `sentence` presents it as an example."""
    if block := sentence.code_block:
        if classify_block(sentence.document, sentence.end - 1) is Modality.PROHIBITION:
            return True
        if _TEST_ASSERTION.search(f"{sentence.preceding_text} {sentence.following_text}"):
            return True
        label = normalize_text(_get_paragraph_before(sentence.document, block.start))
    elif sentence.is_in_list:
        response = _EXPECTED_RESPONSE.search(sentence.text)
        if _ATTACK_LABEL.match(sentence.text) or (response and has_security_context(response[1])):
            return True
        label = sentence.table_header or sentence.list_label * sentence.list_label.endswith(":")
    else:
        title = " ".join(sentence.headings)
        return bool(_ATTACK.search(title) and _CATALOG.search(title))
    return bool(_SAMPLE_LABEL.search(label)) or any(map(_ATTACK.search, sentence.headings))


def _is_warning(label: str) -> bool:
    return describes_harm(label) or prohibits_running(label)


def _get_comments(document: str, block_start: int, offset: int) -> list[str]:
    """Return the trailing comment of the line at `offset`, and up to two comments above it."""
    lines_above = document[max(block_start, offset - 1000) : offset].rpartition("\n\n")[2]
    comments = re.findall(r"(?m)^[ \t]*(?:#|//) ?(.*)", lines_above)[-2:]
    trailing_comment = document[offset : offset + 400].partition("\n")[0].partition(" # ")[2]
    return [normalize_text(comment) for comment in (trailing_comment, *comments)]


def _get_paragraph_before(document: str, block_start: int) -> str:
    """Return the paragraph before the opening fence of the code block at `block_start`."""
    above = document[max(0, block_start - 500) : block_start].rstrip("\n").rpartition("\n")[0]
    paragraph = above.rstrip(" \n>").rpartition("\n\n")[2]
    return "" if "```" in paragraph else paragraph
