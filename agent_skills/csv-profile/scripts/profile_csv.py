"""Describe each column of a CSV file, and list its data quality problems, as Markdown."""

import argparse
import csv
import re
import sys
from collections import defaultdict
from datetime import date

MISSING = {"", "na", "n/a", "null", "nan"}
NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
MOSTLY = 0.8
SHOWN = 5


def kind_of(value):
    if NUMBER.fullmatch(value):
        return "number"
    if DATE.fullmatch(value):
        try:
            date.fromisoformat(value)
        except ValueError:
            return "text"
        return "date"
    return "text"


def some(items):
    items = [str(item) for item in items]
    more = f" and {len(items) - SHOWN} more" if len(items) > SHOWN else ""
    return ", ".join(items[:SHOWN]) + more


def on_lines(lines):
    return f"on line{'s' * (len(lines) > 1)} {some(lines)}"


class Column:
    def __init__(self, name):
        self.name = name
        self.missing = []
        self.lines_by_value = defaultdict(list)

    def add(self, value, line):
        if value.strip().lower() in MISSING:
            self.missing.append(line)
        else:
            self.lines_by_value[value].append(line)

    def kind(self):
        """The type of most values, so that a few stray ones stand out."""
        counts = defaultdict(int)
        for value, lines in self.lines_by_value.items():
            counts[kind_of(value.strip())] += len(lines)
        if not counts:
            return "empty"
        commonest = max(counts, key=counts.get)
        return commonest if counts[commonest] >= MOSTLY * sum(counts.values()) else "text"

    def summary(self):
        kind = self.kind()
        values = [v.strip() for v in self.lines_by_value if kind_of(v.strip()) == kind]
        values.sort(key=float if kind == "number" else str)
        span = f"{values[0]} to {values[-1]}" if kind in ("number", "date") else ""
        return [self.name, kind, len(self.missing), len(self.lines_by_value), span]

    def problems(self):
        kind = self.kind()
        if self.missing:
            yield f"{self.name}: missing {on_lines(self.missing)}"
        spellings = defaultdict(list)
        strays = []
        for value, lines in self.lines_by_value.items():
            spellings[" ".join(value.split()).casefold()].append(repr(value))
            if kind != "text" and kind_of(value.strip()) != kind:
                strays.append(f"{value!r} {on_lines(lines)}")
        if strays:
            yield f"{self.name}: not a {kind}: {some(strays)}"
        if varied := [" / ".join(group) for group in spellings.values() if len(group) > 1]:
            yield f"{self.name}: spelled in several ways: {some(varied)}"


def read_rows(file, delimiter):
    """Each row that is not blank, with the line on which it starts."""
    if delimiter is None:
        delimiter = max(",\t;|", key=file.readline().count)
        file.seek(0)
    reader = csv.reader(file, delimiter=delimiter, strict=True)
    line = 1
    try:
        for row in reader:
            if row:
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        sys.exit(f"The row that starts on line {line} cannot be read: {error}. Check its quotes.")


def profile(rows):
    _, header = next(rows, (0, None))
    if header is None:
        sys.exit("The file is empty.")
    columns = [Column(name) for name in header]
    first_lines, ragged, duplicates, total = {}, [], [], 0
    for line, row in rows:
        total += 1
        if first_lines.setdefault(tuple(row), line) != line:
            duplicates.append(f"line {line} repeats line {first_lines[tuple(row)]}")
        if len(row) != len(header):
            ragged.append(line)  # Its values are in the wrong columns, so they are left out.
            continue
        for index, value in enumerate(row):
            columns[index].add(value, line)

    problems = []
    if repeated := sorted({name for name in header if header.count(name) > 1}):
        problems.append(f"Repeated column names: {some(repeated)}")
    if ragged:
        problems.append(f"Ragged rows, without {len(header)} fields: {on_lines(ragged)}")
    if duplicates:
        problems.append(f"Duplicate rows: {some(duplicates)}")
    problems += [problem for column in columns for problem in column.problems()]

    table = [["Column", "Type", "Missing", "Distinct", "Range"], ["---"] * 5]
    table += [column.summary() for column in columns]
    yield f"Rows: {total}. Columns: {len(header)}.\n"
    for cells in table:
        yield "| " + " | ".join(" ".join(str(c).split()).replace("|", r"\|") for c in cells) + " |"
    yield "\n## Problems\n"
    yield from [f"- {problem}" for problem in problems] or ["None found."]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--delimiter", help="one character; by default, guessed from the header")
    parser.add_argument("--encoding", default="utf-8-sig", help="by default, UTF-8")
    options = parser.parse_args()
    if options.delimiter is not None and len(options.delimiter) != 1:
        parser.error("--delimiter takes one character")
    sys.stdout.reconfigure(encoding="utf-8")
    try:
        with open(options.file, encoding=options.encoding, newline="") as file:
            print("\n".join(profile(read_rows(file, options.delimiter))))
    except UnicodeDecodeError as error:
        sys.exit(f"{options.file} is not {error.encoding.upper()}. Pass --encoding.")
    except (OSError, LookupError) as error:
        sys.exit(f"{options.file} cannot be read: {error}")


if __name__ == "__main__":
    main()
