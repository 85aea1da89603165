"""Group a log's warnings and errors into patterns, in order of first appearance, as Markdown."""

import argparse
import json
import re
import sys
from dataclasses import dataclass

RANKS = {"trace": 0, "debug": 0, "info": 0, "notice": 0, "warn": 1, "warning": 1}
RANKS.update(dict.fromkeys(["error", "severe", "crit", "critical", "fatal", "panic"], 2))
NAMES = "|".join(RANKS)
LEVEL = re.compile(rf"\b({NAMES.upper()})\b|(?:\[|\blevel=\"?)((?i:{NAMES}))\b")
TIME = re.compile(r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d")
VARIABLE = re.compile(r"\b[0-9a-f]{8}-[0-9a-f-]{27}\b|\b(?=[a-f]*\d)[0-9a-f]{8,}\b|\d+(\.\d+)*")
EXCEPTION = re.compile(r"(Caused by: )?[\w.$]*(Error|Exception)\b")
WIDTH = 300


@dataclass
class Record:
    line: int
    level: str
    time: str
    message: str
    exception: str = ""


@dataclass
class Pattern:
    first: Record
    last: Record
    count: int = 0


def parse(text, line):
    """The record that starts on this line, if one does."""
    if text.startswith("{"):
        try:
            fields = json.loads(text)
        except ValueError:
            fields = {}
        level = str(fields.get("level", fields.get("severity"))).lower()
        if level in RANKS:
            time = fields.get("time", fields.get("timestamp", ""))
            return Record(line, level, str(time), str(fields.get("msg", fields.get("message"))))
    level = None if text[:1].isspace() else LEVEL.search(text)
    if level is None:
        return None
    time = TIME.search(text)
    message = text[level.end() :].lstrip(']:"- ').strip()
    return Record(line, (level[1] or level[2]).lower(), time[0] if time else "", message)


def records(lines):
    current = None
    for line, text in enumerate(lines, 1):
        if record := parse(text, line):
            if current:
                yield current
            current = record
        elif current and EXCEPTION.match(text):
            current.exception = text.strip()
    if current:
        yield current


def group(found, least):
    patterns, total = {}, 0
    for record in found:
        total += 1
        if RANKS[record.level] >= RANKS[least]:
            shape = VARIABLE.sub("#", f"{record.message[:WIDTH]}\n{record.exception[:WIDTH]}")
            pattern = patterns.setdefault((record.level, shape), Pattern(record, record))
            pattern.last = record
            pattern.count += 1
    return list(patterns.values()), total


def place(record):
    return f"line {record.line}" + (f" ({record.time})" if record.time else "")


def report(patterns, total, top):
    yield f"Records: {total}. Patterns: {len(patterns)}."
    # Errors are kept before warnings, and early before late: a cause is early, and may be rare.
    kept = sorted(patterns, key=lambda pattern: -RANKS[pattern.first.level])[:top]
    for number, pattern in enumerate(sorted(kept, key=lambda pattern: pattern.first.line), 1):
        first = pattern.first
        yield f"\n## {number}. {first.level.upper()} x {pattern.count}\n"
        yield f"First on {place(first)}, last on {place(pattern.last)}.\n"
        for text in filter(None, [first.message, first.exception]):
            yield f"    {' '.join(text[:WIDTH].split())}"
    if len(patterns) > top:
        yield f"\nPatterns not shown: {len(patterns) - top}. Raise --top to see them."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--level", choices=["warning", "error"], default="warning")
    parser.add_argument("--top", type=int, default=20, help="how many patterns to show")
    options = parser.parse_args()
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        with open(options.file, encoding="utf-8-sig", errors="replace") as file:
            patterns, total = group(records(file), options.level)
    except OSError as error:
        sys.exit(f"{options.file} cannot be read: {error.strerror}")
    if not total:
        sys.exit("No line has a level such as INFO or ERROR, so this log cannot be grouped.")
    print("\n".join(report(patterns, total, options.top)))


if __name__ == "__main__":
    main()
