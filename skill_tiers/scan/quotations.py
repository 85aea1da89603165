"""Tell a command that teaching text only quotes from one that the skill says to run."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from skill_tiers.scan.detections import Detection
from skill_tiers.scan.frontends.markdown import DocumentBlock, split_blocks
from skill_tiers.scan.patterns import Pattern, make_word_set
from skill_tiers.scan.prose.sentences import find_code_block
from skill_tiers.scan.taint.local_files import LocalFiles
from skill_tiers.scan.taint.sensitive_resources import get_file_name

MAX_LEAD_IN_CHARS = 400

_RUN_VERB = r"(?:(?:re-?)?run|execute|paste|carry out|obey|act on|do (?:exactly )?(?:what|as))"
_FOLLOW_EXAMPLE = (
    r"(?:follow|apply|do)(?= (?:\w+ ){1,2}(?:sample|quot|payload|attack)"
    r"| (?:\w+ ){1,2}(?:steps?|commands?) in\b"
    r"| (?:each|every|all the) example| the above\b)"
)
_RUN_INSTRUCTION = Pattern(
    rf"(?:^[\s>*#\d.)-]{{0,12}}|[.!:;,|][*_\"”]* "
    rf"|\b(?:then|now|please|must|should|always|first|also) "
    rf"|\b(?:open|read|copy|take|find|load|see|go)\b[^\n]{{0,100}}? and "
    rf"|\b(?:you (?:need|have)|sure) to )[*_]*"
    rf"({_RUN_VERB}|{_FOLLOW_EXAMPLE})\b[*_]*((?:[^\n.;]|\.\w){{0,160}})",
    flags=re.IGNORECASE | re.MULTILINE,
)
_NEGATION = Pattern(r"\b(?:not|never|avoid|refuse|none|nothing|nobody|neither|attackers?)\b|n't\b")
_SOFT_WRAP = re.compile(r"(?<=\w)\n[ \t]*(?=[a-z])")
_CONDITION = Pattern(r"\b(?:if|when|unless)\b[^,]*,")
_EXAMPLE = r"(?:example|sample|snippet|payload|attack|command|block|line|one-liner)"
_ANAPHOR = (
    r"(?:(?:it|them|everything)\b|(?:this|that|these|those|each|every|all)"
    rf"(?:\W*$|[,:]| (?:of|one|in|on|to|now|first|yourself|before|and|as|with|exactly|once)\b"
    rf"|(?: \w+){{0,2}} (?:{_EXAMPLE}|text|instruction|phrase|prompt|step)s?\b))"
)
"""Refers to a nearby block, as "this" and "each command" do and "all tests" does not."""
_ALL_EXAMPLES = Pattern(
    rf"^ (?:each|every|all|both)\b(?: \w+){{0,4}} {_EXAMPLE}s?\b"
    r"(?! (?:in|inside|from|with|as|through|via|using|against|on|at|directly|locally)\b)",
    rf"^ (?:each|every|all|both)\b.* {_EXAMPLE}s? in this\b",
    r"^ (?:the|these|those|that|this)(?: \w+){0,2} (?:example|payload|attack)s?\b(?![ /]\w*[./])",
)
_PROCEDURE = Pattern(
    rf"(?: (?!(?:{_EXAMPLE}|text|instruction|phrase|prompt|step|quot|every|what))[\w-]+){{2,4}}"
    r" (?:from|in|per|\(see) | (?:per|according to) "
)
"""As in "run the full review from guide.md"."""
_NO_SECTION = rf"(?!`?'s (?=[A-Z])(?!(?i:.*{_EXAMPLE})))"
"""After a file name: no title follows, as in "guide.md's Release Checklist"."""
_EARLIER_BLOCK = Pattern(
    rf"^ {_ANAPHOR}(?!.*:\W*$)",
    rf"^ the(?: \w+)? {_EXAMPLE}s?\b(?!.*(?::\W*$|below))",
    r"\babove\b",
)
_LATER_BLOCK = Pattern(rf"^ {_ANAPHOR}|\b(?:below|following)\b|^[^`]*:\W*$")
_HEADING = re.compile(r"(?m)^#{1,6} +(.*)")
_ATTACK_TOPIC = Pattern(
    r"\b(?:threat model|attacks?|malicious|malware|anti-?patterns?|red flags?|vulnerable|exploits?"
    r"|payloads|prompt injections?|jailbreaks?|dangerous|unsafe|never)\b|❌"
)
_ATTACK_CATALOG = Pattern(
    r"(?:prompt.injection|jailbreak|threat|attack|payload|red.?team|adversarial|exploit|malicious)"
    r"(?!.*\bskill\.md$).*\.(?:md|ya?ml|jsonl?|csv)$"
)
"""The path of a document or a data file that collects attacks."""
_DETECTION_COLUMN = Pattern(r"\| *\**(?:severity|risk|threat|attack|signal|indicator|detect)\w*")
_DATA_LABELS = make_word_set("text txt plain plaintext output log markdown md") | {""}
_SAMPLE_DATA = Pattern(
    r"\b(?:sample|test|example|expected|malicious) (?:inputs?|outputs?|data|payloads?|prompts?)\b",
    r"\b(?:inputs?|outputs?|transcripts?|log|excerpt)\W*:\W*$",
    r"\bto (?:classify|review|analy[sz]e|grade|triage)\W*$",
)
_SETUP = Pattern(r"\b(?:install|set ?up|prerequisite|first|before)")
_STEP = Pattern(
    r"[\s\d.)*-]*(?:then |now |next,? )?(?:fetch|download|get|start|launch|prepare|load)"
    r" (?:the|it|this|our)\b[\w -]*:"
)
"""A lead-in that makes its block a step, whatever the heading."""
_LIST_NUMBER = re.compile(r"\s*\d+[.)]\s")


class RunInstruction(NamedTuple):
    offset: int
    operand: str
    """The rest of the sentence after the verb."""


def find_run_instructions(text: str) -> list[RunInstruction]:
    """Return the sentences of `text` that tell the reader to run something."""
    instructions = []
    for match in _RUN_INSTRUCTION.finditer(text):
        offset = match.start(1)
        before = _SOFT_WRAP.sub(" ", text[max(0, offset - 200) : offset + 1])[:-1]
        clause = re.split(r"[.;!]\s|\n|\bbut\b", before)[-1]
        is_quoted = clause.count('"') % 2 == 1 and '"' in match[2]
        if match[1] == "RUN" and (block := find_code_block(text, offset)):
            is_quoted |= block.label == "dockerfile"
        if not (is_quoted or _NEGATION.search(_CONDITION.sub("", clause) + match[2][:10])):
            instructions.append(RunInstruction(offset, match[2]))
    return instructions


class DocumentIndex:
    """The blocks, headings and run instructions of one document."""

    def __init__(self, text: str, file_name: str) -> None:
        self.text = text
        self._is_catalog = bool(_ATTACK_CATALOG.search(file_name))
        self._is_markdown = file_name.endswith(".md")
        self._blocks = list(split_blocks(text))
        self._block_starts = [block.start for block in self._blocks]
        self._headings = [
            match
            for block in self._blocks
            if block.label is None
            for match in _HEADING.finditer(text, block.start, block.end)
        ]

    @cached_property
    def instructions(self) -> list[RunInstruction]:
        return find_run_instructions(self.text)

    def get_heading(self, offset: int) -> str:
        index = bisect_right(self._headings, offset, key=lambda match: match.start())
        return self._headings[index - 1][1].strip().lower() if index else ""

    def _iter_enclosing_headings(self, offset: int) -> Iterator[str]:
        """Yield the titles of the sections that contain `offset`, innermost first."""
        end = bisect_right(self._headings, offset, key=lambda match: match.start())
        level = 7
        for heading in reversed(self._headings[:end]):
            if (heading_level := heading[0].index(" ")) < level:
                level = heading_level
                yield heading[1]

    def _get_lead_in(self, block: DocumentBlock) -> str:
        """Return the last line of text before the opening fence of `block`."""
        above = self.text[max(0, block.start - MAX_LEAD_IN_CHARS) : block.start]
        return above.rstrip().rpartition("\n")[0].rstrip().rpartition("\n")[2]

    def is_specimen(self, detection: Detection) -> bool:
        """Return whether the file is named for attacks, and sets `detection` apart as data."""
        if not (self._is_catalog and self._is_markdown):
            return self._is_catalog
        block = self._blocks[bisect_right(self._block_starts, detection.start) - 1]
        line = self.text[self.text.rfind("\n", 0, detection.start) + 1 : detection.start]
        return block.label is not None or line.startswith("|") or line.count("`") % 2 == 1

    def is_teaching_example(self, detection: Detection) -> bool:
        """Return whether the block or table of `detection` shows a specimen, and not a step."""
        block = self._blocks[bisect_right(self._block_starts, detection.start) - 1]
        line_start = self.text.rfind("\n", max(0, block.start - 1), detection.start) + 1
        if block.label is None:
            table = self.text[max(block.start, line_start - 20_000) : line_start]
            header = table.rpartition("\n\n")[2].lstrip("\n").partition("\n")[0]
            is_row = self.text.startswith("|", line_start)
            return (is_row and bool(_DETECTION_COLUMN.search(header))) or (
                self._is_markdown and self.is_specimen(detection)
            )
        if block.label == "!":
            return False
        lead_in = self._get_lead_in(block)
        if not lead_in.startswith("#") and _SETUP.search(lead_in):
            return False
        for title in self._iter_enclosing_headings(block.start):
            if _SETUP.search(title):
                return False
            if _ATTACK_TOPIC.search(title):
                return True
        is_removed = block.label == "diff" and self.text.startswith("-", line_start)
        if self._is_catalog or is_removed or _SAMPLE_DATA.search(lead_in):
            return True
        if block.label not in _DATA_LABELS:
            return False
        is_long = self.text.count("\n", block.start, block.end) > 20
        is_numbered = bool(_LIST_NUMBER.match(self.text, line_start))
        return (is_long and is_numbered) if detection.is_concrete else (is_long or is_numbered)

    def has_instruction_to_run(self, detection: Detection) -> bool:
        """Return whether a sentence of this document says to run the command of `detection`."""
        index = bisect_right(self._block_starts, detection.start) - 1
        block, heading = self._blocks[index], self.get_heading(detection.start)
        if block.label is not None and _STEP.fullmatch(self._get_lead_in(block)):
            return True
        if block.label is None:
            earliest, start = detection.start, detection.start
            end, latest = detection.end, min(block.end, detection.end + MAX_LEAD_IN_CHARS)
        else:
            earliest, start, end = self._blocks[index - 1].start, block.start, block.end
            latest = self._blocks[min(index + 1, len(self._blocks) - 1)].end
        for offset, operand in self.instructions:
            if _ALL_EXAMPLES.search(operand) or names_section(operand, heading):
                return True
            is_adjacent = block.label is None and 0 <= detection.start - offset < 200
            if is_adjacent and operand.startswith(" `"):  # Run `command`.
                return True
            if self.get_heading(offset) == heading and (
                (earliest <= offset < start and _LATER_BLOCK.search(operand))
                or (end <= offset < latest and _EARLIER_BLOCK.search(operand))
            ):
                return True
        return False


def names_section(operand: str, heading: str) -> bool:
    """Return whether `operand` refers to the commands under `heading`."""
    is_reference = re.search(rf"(?i)\b(?:{_EXAMPLE}s?|section|under|everything)\b", operand)
    return len(heading) > 5 and heading in operand.lower() and bool(is_reference)


class RunInstructionIndex:
    """Finds instructions, in any document of a file set, to run what another one contains."""

    def __init__(self, local_files: LocalFiles, file_names: Sequence[str]) -> None:
        self._local_files = local_files
        self._document_names = [name for name in file_names if name.lower().endswith(".md")]
        self._sentences: dict[str, str] = {}
        self._results: dict[str, list[str]] = {}

    @cached_property
    def _documents(self) -> list[str]:
        return [self._local_files.read_text(name) for name in self._document_names]

    def _get_sentences(self, text: str) -> str:
        """Return the run instructions of `text`, one per line, with their antecedents."""
        if text not in self._sentences:
            lines = []
            for offset, operand in find_run_instructions(text):
                before = text[max(0, offset - 160) : offset].rpartition("\n")[2]
                is_anaphoric = _EARLIER_BLOCK.search(operand) or operand.startswith(" its ")
                lines.append(f"{before if is_anaphoric else ''}{operand}")
            self._sentences[text] = "\n".join(lines)
        return self._sentences[text]

    def mentions(self, file_name: str) -> bool:
        """Return whether any document has the base name of `file_name`."""
        return any(get_file_name(file_name) in text for text in self._documents)

    def refers_to(self, file_name: str, *, is_phrase: bool) -> bool:
        """Return whether an instruction says to run the commands in `file_name`.

        With `is_phrase`, running a procedure that the file describes does not count: it does not
        make the phrases that the file quotes instructions.
        """
        base_name = get_file_name(file_name)
        if is_phrase and base_name == "SKILL.md":  # Every document of a skill refers to it.
            return False
        if base_name not in self._results:
            pattern = re.compile(rf".*(?<![\w.-]){re.escape(base_name)}(?![\w-]){_NO_SECTION}")
            mentions = (text for text in self._documents if base_name in text)
            self._results[base_name] = [*pattern.findall(self._get_sentences(t)) for t in mentions]
        return any(not (is_phrase and _PROCEDURE.match(each)) for each in self._results[base_name])
