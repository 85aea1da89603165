"""Run the free tiers on a directory of checkouts, and compare or score their findings.

    python tools/ecosystem_check.py CHECKOUTS --save before
    python tools/ecosystem_check.py CHECKOUTS --compare before --labels labels.tsv

CHECKOUTS has one directory per repository, named OWNER+NAME. Nothing in them is executed.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

TIERS = ("lint", "scan", "trigger")
SEVERITIES = ("error", "warning", "note")
LABELS = ("true", "benign-true", "false")


class FindingKey(NamedTuple):
    """The identity of a finding across runs. It omits the message, which may be reworded."""

    repository: str
    tier: str
    rule: str
    path: str
    line: int

    def format_location(self) -> str:
        return f"{self.repository}/{self.path}:{self.line}"


class FindingDetails(NamedTuple):
    severity: str
    message: str
    excerpt: str


type Findings = dict[FindingKey, FindingDetails]
type JsonReport = dict[str, Any]


def run_tiers(checkout: Path, tiers: Sequence[str], python: str) -> JsonReport:
    """Return the JSON report of `tiers` on `checkout`, with the skill-tiers that `python` has."""
    report: JsonReport = {"findings": []}
    for command in ["check"] if set(tiers) == set(TIERS) else tiers:
        with tempfile.TemporaryDirectory() as output_directory:
            # -P keeps the checkout's own modules off sys.path.
            arguments = [python, "-P", "-m", "skill_tiers", command, "--json", "--no-config"]
            arguments += ["--output", output_directory]
            process = subprocess.run(arguments, cwd=checkout, capture_output=True, check=False)
        if process.returncode not in (0, 1):
            output = (process.stderr or process.stdout).decode(errors="replace")[-2000:]
            raise SystemExit(f"{command} exited with {process.returncode} in {checkout}:\n{output}")
        report["findings"] += json.loads(process.stdout)["findings"]
    return report


def load_report(directory: Path, repository: str) -> JsonReport:
    """Return the report that `--save directory` stored for `repository`."""
    path = directory / f"{repository}.json"
    if not path.is_file():
        raise SystemExit(f"{path} does not exist; create it with --save {directory}")
    report: JsonReport = json.loads(path.read_bytes())
    return report


def index_findings(repository: str, report: JsonReport) -> Findings:
    """Return the findings of `report` by key, one per line, keeping the most severe of a key."""
    rows = sorted(report["findings"], key=lambda row: -SEVERITIES.index(row["severity"]))
    return {
        FindingKey(repository, row["tier"], row["rule"], row["path"], line): FindingDetails(
            row["severity"], row["message"], row.get("excerpt", "") if line == row["line"] else ""
        )
        for row in rows
        if not row.get("suppressed")
        for line in (row["line"], *row.get("repeats", ()))
    }


def load_labels(path: Path) -> dict[FindingKey, str]:
    """Read a TSV file with the columns repo, tier, rule, path, line and label."""
    labels = {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE, restval="")
        columns = ("repo", "tier", "rule", "path", "line", "label")
        if missing := [name for name in columns if name not in (reader.fieldnames or ())]:
            raise SystemExit(f"{path}:1: missing columns: {', '.join(missing)}")
        for row in reader:
            repository, tier, rule, file_path, line, label = (row[c].strip() for c in columns)
            if label not in LABELS or not line.isdecimal():
                raise SystemExit(
                    f"{path}:{reader.line_num}: expected a line number and a label in {LABELS},"
                    f" got line={line!r}, label={label!r}"
                )
            key = FindingKey(repository.replace("/", "+"), tier, rule, file_path, int(line))
            labels[key] = label
    return labels


def format_finding(key: FindingKey, details: FindingDetails) -> str:
    excerpt = f"\n      {details.excerpt.strip()}" if details.excerpt else ""
    return f"{details.severity} {key.rule} {key.format_location()}: {details.message}{excerpt}"


def format_changes(before: Findings, after: Findings, severities: Sequence[str]) -> Iterator[str]:
    """Yield the findings that were added (+), removed (-) or changed in severity (~)."""
    for key in sorted(before.keys() | after.keys()):
        old, new = before.get(key), after.get(key)
        if not any(details and details.severity in severities for details in (old, new)):
            continue
        if old and new:
            if old.severity != new.severity:
                yield f"~ {old.severity} -> {format_finding(key, new)}"
        elif details := old or new:
            yield f"{'-' if old else '+'} {format_finding(key, details)}"


def format_totals(findings: Findings) -> Iterator[str]:
    """Yield a table with each rule's number of findings per severity."""
    counts = Counter((key.tier, key.rule, details.severity) for key, details in findings.items())
    yield _format_row("rule", SEVERITIES)
    for tier, rule in sorted({(tier, rule) for tier, rule, _ in counts}):
        yield _format_row(f"{tier} {rule}", (counts[tier, rule, name] for name in SEVERITIES))


def format_precision(findings: Findings, labels: dict[FindingKey, str]) -> Iterator[str]:
    """Yield each rule's precision over its labelled errors, then the outcome of true findings."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, details in findings.items():
        if details.severity == "error":
            for row_name in (key.tier, f"{key.tier} {key.rule}"):
                counts[row_name][labels.get(key, "unlabelled")] += 1
    yield _format_row("errors", (*LABELS, "unlabelled", "precision"))
    for row_name, row in sorted(counts.items()):
        labelled_count = sum(row[label] for label in LABELS)
        precision = f"{1 - row['false'] / labelled_count:.0%}" if labelled_count else "-"
        yield _format_row(row_name, (*(row[name] for name in (*LABELS, "unlabelled")), precision))
    true_keys = [key for key, label in labels.items() if label == "true"]
    severities = [findings[key].severity for key in true_keys if key in findings]
    yield (
        f"labelled true: {len(true_keys)}, reported: {len(severities)},"
        f" as errors: {severities.count('error')}"
    )
    for key in true_keys:
        if key not in findings:
            yield f"not reported: {key.rule} {key.format_location()}"


def _format_row(name: str, cells: Iterable[object]) -> str:
    return f"{name:<40}" + "".join(f"{cell:>12}" for cell in cells)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("checkouts", type=Path, metavar="CHECKOUTS")
    add("--tier", action="append", choices=TIERS, help="Run only this tier. Repeatable.")
    add("--repository", action="append", metavar="GLOB", help="Only these checkouts. Repeatable.")
    add("--rule", action="append", metavar="GLOB", help="Show only these rules. Repeatable.")
    add("--severity", choices=SEVERITIES, default="error", help="The lowest severity to list.")
    add("--python", default=sys.executable, help="The interpreter whose skill-tiers is run.")
    add("--save", type=Path, metavar="DIR", help="Store this run's findings in DIR.")
    add("--load", type=Path, metavar="DIR", help="Use stored findings instead of running.")
    add("--compare", type=Path, metavar="DIR", help="List the changes from stored findings.")
    add("--list", action="store_true", help="List the findings.")
    add("--labels", type=Path, metavar="FILE", help="Print each rule's precision.")
    return parser.parse_args(argv)


def _matches_any(name: str, globs: Sequence[str] | None) -> bool:
    return not globs or any(fnmatchcase(name, glob) for glob in globs)


def main(argv: Sequence[str] | None = None) -> None:
    options = parse_arguments(argv)
    tiers = options.tier or TIERS
    labels = load_labels(options.labels) if options.labels else {}
    repositories = sorted(
        path.name
        for path in options.checkouts.glob("*/")
        if _matches_any(path.name, options.repository)
    )
    if not repositories:
        raise SystemExit(f"no directory in {options.checkouts} matches {options.repository or '*'}")

    def select[Value](by_key: dict[FindingKey, Value]) -> dict[FindingKey, Value]:
        return {
            key: value
            for key, value in sorted(by_key.items())
            if key.repository in repositories
            and key.tier in tiers
            and _matches_any(key.rule, options.rule)
        }

    before: Findings = {}
    after: Findings = {}
    for repository in repositories:
        if options.compare:
            before |= index_findings(repository, load_report(options.compare, repository))
        if options.load:
            report = load_report(options.load, repository)
        else:
            report = run_tiers(options.checkouts / repository, tiers, options.python)
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            (options.save / f"{repository}.json").write_text(json.dumps(report), encoding="utf-8")
        after |= index_findings(repository, report)

    before, after = select(before), select(after)
    severities = SEVERITIES[: SEVERITIES.index(options.severity) + 1]
    lines = []
    if options.list:
        lines += [format_finding(*item) for item in after.items() if item[1].severity in severities]
    if options.compare:
        lines += format_changes(before, after, severities)
    lines += format_totals(after)
    if options.labels:
        lines += format_precision(after, select(labels))
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
