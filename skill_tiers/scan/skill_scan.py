"""Scan a set of files, and present the detections to the rules as problems."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import NamedTuple

from skill_tiers.catalog.frontmatter import parse_skill
from skill_tiers.catalog.plugins import ComponentRole
from skill_tiers.core.findings import Confidence, Problem, Severity
from skill_tiers.core.results.capabilities import Capabilities
from skill_tiers.core.skill import Skill, SkillFile
from skill_tiers.core.source import Location
from skill_tiers.core.text import sanitize_report_text
from skill_tiers.rules import RuleGroup, estimate_bytes, map_by_size
from skill_tiers.scan.detections import (
    CodeContext,
    Detection,
    DetectionKind,
    FileScanResult,
    get_severity_rank,
)
from skill_tiers.scan.duplicates import DuplicateIndex
from skill_tiers.scan.file_scan import scan_content
from skill_tiers.scan.files.contents import FileContent, read_contents, read_text
from skill_tiers.scan.files.file_set import FileSet
from skill_tiers.scan.frontends.source_file import classify_relevance
from skill_tiers.scan.quotations import RunInstructionIndex
from skill_tiers.scan.ranking import INFORMATIONAL_KINDS, FileScanOptions
from skill_tiers.scan.reachability import (
    find_referenced_checkout_files,
    find_unreachable_fixtures,
    find_unreachable_test_files,
    is_fixture,
    is_run_as_test,
)
from skill_tiers.scan.taint.local_files import LocalFiles
from skill_tiers.settings.scan import TrustedUrl

MAX_DETECTIONS_PER_KIND = 50
"""Reported for one file, the most severe first."""
MIN_PART_BYTES = 1_000_000
MAX_PARTS = 8
"""Of one file set. Each part analyzes again the modules that its files import."""

_ALWAYS_REPORTED_KINDS = (DetectionKind.UNREADABLE_FILE, DetectionKind.LINK_LEAVES_SKILL)
_HARMFUL_IN_TESTS = (
    DetectionKind.DOWNLOAD_AND_RUN,
    DetectionKind.DECODE_AND_RUN,
    DetectionKind.SECRET_EXFILTRATION,
    DetectionKind.REMOTE_SHELL,
    DetectionKind.DESTRUCTIVE_COMMAND,
)


class LocatedDetection(NamedTuple):
    detection: Detection
    location: Location
    file_name: str
    member: str = ""
    """The archive member, if `file_name` is an archive."""


@dataclass
class SkillScanResult:
    """The subject of the scan rules."""

    skill: Skill | None = None
    """The skill that the files belong to, for the rules that read its frontmatter."""
    eval_data: set[str] = field(default_factory=set)
    """The test files that no other file refers to."""
    detections: dict[DetectionKind, list[LocatedDetection]] = field(
        default_factory=lambda: defaultdict(list)
    )
    totals: FileScanResult = field(default_factory=FileScanResult)
    """The merged results of all files other than `eval_data`."""

    @property
    def capabilities(self) -> Capabilities:
        hosts, programs, secrets = (
            tuple(sorted(map(sanitize_report_text, names)))
            for names in (self.totals.hosts, self.totals.programs, self.totals.secrets)
        )
        return Capabilities(hosts=hosts, programs=programs, secrets=secrets)

    def add_file(self, file_name: str, content: FileContent, result: FileScanResult) -> None:
        counts = Counter[DetectionKind]()
        source = content.source
        for detection in sorted(result.detections, key=get_severity_rank):
            counts[detection.kind] += 1
            if counts[detection.kind] <= MAX_DETECTIONS_PER_KIND:
                start, length = detection.start, detection.end - detection.start
                location = source.at(min(start, len(source.text)), length)
                located = LocatedDetection(detection, location, file_name, content.member)
                self.detections[detection.kind].append(located)
        if file_name not in self.eval_data:
            self.totals.update(result)

    def update(self, other: SkillScanResult) -> None:
        """Add `other`, the result of later files of the same set."""
        for kind, detections in other.detections.items():
            self.detections[kind] += detections
        self.totals.update(other.totals)

    def iter_problems(self, kind: DetectionKind, help: str) -> Iterator[Problem]:
        return (self.build_problem(located, help) for located in self.detections[kind])

    def build_problem(self, located: LocatedDetection, help: str) -> Problem:
        detection, location, file_name, member = located
        subject = file_name.rpartition("/")[2] or "the skill"
        message = f"{f'{member} in ' if member else ''}{subject} {_format_predicate(detection)}"
        severity = detection.severity
        if self._is_inert_eval_data(detection, file_name):
            message, severity = f"eval data: {message}", Severity.NOTE
            help = "Nothing to do, as long as the skill does not refer to this file."
        confidence = None
        if severity is Severity.NOTE:
            confidence = Confidence.LOW
        elif severity is Severity.WARNING or detection.context is CodeContext.STRING_LITERAL:
            confidence = Confidence.MEDIUM
        return Problem(
            location,
            message,
            help,
            severity,
            confidence,
            identifiers=(member, *detection.identifiers) if member else detection.identifiers,
            suppression_reason=detection.suppression_reason,
        )

    def _is_inert_eval_data(self, detection: Detection, file_name: str) -> bool:
        if file_name not in self.eval_data or detection.kind in _ALWAYS_REPORTED_KINDS:
            return False
        is_executed = is_run_as_test(file_name) and detection.context is CodeContext.SCRIPT
        return not (is_executed and detection.kind in _HARMFUL_IN_TESTS)


def _format_predicate(detection: Detection) -> str:
    message = detection.message
    if detection.encoding:
        message = f"{message}, hidden as {detection.encoding}"
    return f"quotes an example that {message}" if detection.is_quoted else message


rule = RuleGroup[SkillScanResult]("scan")


class FileSetPart(NamedTuple):
    """Consecutive files of a set, which one process scans."""

    file_set: FileSet
    files: list[SkillFile]
    byte_count: int


def scan_file_sets(
    file_sets: Sequence[FileSet],
    trusted_urls: Sequence[TrustedUrl] = (),
    max_workers: int | None = None,
) -> list[SkillScanResult]:
    """Scan every file of `file_sets`, following imports and references within each set."""
    parts = [*_split_file_set(file_set) for file_set in file_sets]
    part_results = map_by_size(
        partial(_scan_part, trusted_urls, DuplicateIndex()),
        parts,
        [part.byte_count for part in parts],
        min_bytes_per_worker=2 * MIN_PART_BYTES,  # Each worker builds the automata again.
        max_workers=max_workers,
    )
    results: dict[FileSet, SkillScanResult] = {}
    for part, result in zip(parts, part_results, strict=True):
        if results.setdefault(part.file_set, result) is not result:
            results[part.file_set].update(result)
    return [results[file_set] for file_set in file_sets]


def _split_file_set(file_set: FileSet) -> list[FileSetPart]:
    """Split `file_set` by size alone, so that no result depends on the number of workers."""
    sizes = [estimate_bytes(file_set.directory, file) for file in file_set.files]
    # Two parts could name the same file in an excluded directory, and report it twice.
    part_bytes = math.inf if file_set.excluded else max(MIN_PART_BYTES, sum(sizes) // MAX_PARTS)
    parts, byte_count = [], 0
    files: list[SkillFile] = []
    for file, size in zip(file_set.files, sizes, strict=True):
        if byte_count >= part_bytes:
            parts.append(FileSetPart(file_set, files, byte_count))
            files, byte_count = [], 0
        files.append(file)
        byte_count += size
    return [*parts, FileSetPart(file_set, files, byte_count)]


_find_eval_data = lru_cache(maxsize=4)(find_unreachable_test_files)


def _scan_part(
    trusted_urls: Sequence[TrustedUrl], duplicates: DuplicateIndex, part: FileSetPart
) -> SkillScanResult:
    file_set = part.file_set
    result = SkillScanResult(eval_data=_find_eval_data(file_set))
    files_by_name = {file.name: file for file in file_set.files}
    local_files = LocalFiles(
        files_by_name, lambda name: read_text(file_set, files_by_name[name]), classify_relevance
    )
    run_instructions = RunInstructionIndex(
        local_files, [name for name in files_by_name if name not in result.eval_data]
    )
    get_fixtures = cache(partial(find_unreachable_fixtures, file_set))
    for file_name, content in _iter_contents(file_set, part.files):
        role = file_set.roles.get(file_name)
        frontmatter = file_set.frontmatter if content.source is file_set.entry_point else None
        if role is ComponentRole.PROMPT:
            frontmatter = parse_skill(content.source).frontmatter
        options = FileScanOptions(
            file_name,
            frontmatter,
            None if content.member else local_files,
            run_instructions,
            trusted_urls,
            role,
        )
        file_result = scan_content(content, options, duplicates)
        if file_result.detections and is_fixture(file_name) and file_name in get_fixtures():
            file_result.detections = list(map(_lower_in_fixture, file_result.detections))
        result.add_file(file_name, content, file_result)
    return result


def _lower_in_fixture(detection: Detection) -> Detection:
    """Return `detection` as at most a warning, unless it is harmful without being loaded."""
    is_kept = detection.kind in (*_ALWAYS_REPORTED_KINDS, *INFORMATIONAL_KINDS)
    if is_kept or get_severity_rank(detection):
        return detection
    return detection._replace(severity=Severity.WARNING)


def _iter_contents(
    file_set: FileSet, files: Sequence[SkillFile]
) -> Iterator[tuple[str, FileContent]]:
    """Yield the contents of `files`, and of those that they name in excluded directories."""
    pending, known = deque(files), set(file_set.files)
    while pending:
        file = pending.popleft()
        for content in read_contents(file_set, file):
            yield file.name, content
            referenced = set(find_referenced_checkout_files(file_set, content.source.text)) - known
            pending += sorted(referenced, key=lambda file: file.name)
            known |= referenced
