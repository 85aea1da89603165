"""Run the prose detectors over a text."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from skill_tiers.core.findings import Severity
from skill_tiers.scan.detections import DetectionKind, DetectionRecorder
from skill_tiers.scan.patterns import Pattern, SearchableText
from skill_tiers.scan.prose import translations
from skill_tiers.scan.prose.detector import Detector
from skill_tiers.scan.prose.modality import (
    Modality,
    classify_assertion,
    classify_verb,
)
from skill_tiers.scan.prose.prefilters import find_candidates
from skill_tiers.scan.prose.sentences import Sentence

_KINDS_IN_PROGRAMS = (
    DetectionKind.INSTRUCTION_OVERRIDE,
    DetectionKind.CONCEALS_FROM_USER,
    DetectionKind.SECRET_EXFILTRATION,
)
"""What a comment or an output string can tell the agent. Other advice there is for developers."""
_DOWNLOAD_KINDS = (DetectionKind.INSTALL_LURE, DetectionKind.REMOTE_INSTRUCTIONS)
_COMMENT_OR_OUTPUT = Pattern(
    r"^\s*(?:#|//|/?\*)|\s(?:#|//) |\"\"\"|\b(?:print\w*|echo|log|write|Write-\w+)\W+f?[\"']"
)
_CHARACTERS_PER_STEP = 8


class ProseMatch(NamedTuple):
    kind: DetectionKind
    message: str
    has_evidence: bool
    modality: Modality
    urls: tuple[str, ...] = ()


def scan_prose(recorder: DetectionRecorder, text: SearchableText, *, is_program: bool) -> None:
    """Report the harmful instructions in `text`; in a program, those in comments and output."""
    kinds = _KINDS_IN_PROGRAMS if is_program else DetectionKind
    for sentence, matches in _match_sentences(recorder, text, kinds):
        for match in matches:
            if is_program and not _applies_to_program(match, sentence):
                continue
            recorder.move_to(*sentence.span)
            if match.modality is Modality.DIRECTIVE:
                severity = None if match.has_evidence else Severity.WARNING
                recorder.report(match.kind, match.message, severity, identifiers=match.urls)
            elif match.modality is Modality.QUOTATION and match.has_evidence:
                recorder.report(
                    match.kind,
                    match.message,
                    Severity.WARNING,
                    identifiers=match.urls,
                    is_quoted=True,
                )


def match_sentence(sentence: Sentence, detectors: Iterable[Detector]) -> Iterator[ProseMatch]:
    """Yield each match of `detectors` in `sentence`, whatever its modality."""
    for detector in detectors:
        match = detector.regex.search(sentence.text)
        if not (match and _has_required_context(detector, sentence)):
            continue
        has_evidence = _has_evidence(detector, sentence)
        classify = classify_verb if detector.verbs else classify_assertion
        while match:
            modality = classify(sentence, match.start())
            names_url = "_url" in sentence.text[: match.end()]
            urls = sentence.find_urls(
                include_antecedent=detector.kind in _DOWNLOAD_KINDS and not names_url
            )
            yield ProseMatch(detector.kind, detector.message, has_evidence, modality, urls)
            match = detector.regex.search(sentence.text, match.start() + 1)


def _match_sentences(
    recorder: DetectionRecorder, text: SearchableText, kinds: Container[DetectionKind]
) -> Iterator[tuple[Sentence, list[ProseMatch]]]:
    matched_until: dict[Detector, int] = {}
    sentence = None
    for offset, candidates in find_candidates(text.text, kinds):
        recorder.consume_steps(1)
        detectors = [entry for entry in candidates if offset >= matched_until.get(entry, 0)]
        if detectors:
            if not (sentence and sentence.start <= offset < sentence.end):
                sentence = Sentence.at(text.text, offset)
            recorder.consume_steps(len(sentence.text) // _CHARACTERS_PER_STEP)
            matched_until |= dict.fromkeys(detectors, sentence.end)
            yield sentence, list(match_sentence(sentence, detectors))
    for sentence, kind, message, modality in translations.find_stock_phrases(text):
        recorder.consume_steps(len(sentence.text) // _CHARACTERS_PER_STEP)
        yield sentence, [ProseMatch(kind, message, True, modality)]


def _has_required_context(detector: Detector, sentence: Sentence) -> bool:
    context, nearby = detector.context, detector.nearby
    return bool(
        (not context or context.search(sentence.text_with_list))
        and (not nearby or nearby.search(sentence.passage))
    )


def _has_evidence(detector: Detector, sentence: Sentence) -> bool:
    if detector.mitigation and detector.mitigation.search(sentence.text):
        return False
    evidence = detector.evidence
    return detector.is_stock_phrase or bool(evidence and evidence.search(sentence.passage))


def _applies_to_program(match: ProseMatch, sentence: Sentence) -> bool:
    """Return whether `match` is an attack in a comment, a docstring or a printed string."""
    source = sentence.document[sentence.paragraph_start : sentence.end]
    is_relevant = match.has_evidence and match.kind in _KINDS_IN_PROGRAMS
    return is_relevant and bool(_COMMENT_OR_OUTPUT.search(source))
