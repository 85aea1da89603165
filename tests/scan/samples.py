"""Reads the inert samples in samples/. They are scanned and never run.

`=== EXPECTED [FILE]` starts a sample, and `--- FILE` another file of it. EXPECTED is the rule that
must give an error, `RULE:warning` or `RULE:note`, `passes` (no error) or `clean` (no finding). The
default file is SKILL.md's body, and `frontmatter` adds keys to it. `<U+200B>` stands for that
character.
"""

import re
from pathlib import Path
from typing import NamedTuple

from skill_tiers import scan


class Sample(NamedTuple):
    location: str
    expected: str
    files: dict[str, str]


def load_samples(path):
    text = Path(path).read_text(encoding="utf-8")
    for match in re.finditer(r"(?ms)^=== (\S+) ?([^\n]*)\n(.*?)(?=^=== |\Z)", text):
        content = re.sub(r"<U\+(\w+)>", lambda code: chr(int(code[1], 16)), match[3])
        parts = [match[2] or "SKILL.md", *re.split(r"(?m)^--- (\S+)\n", content)]
        location = f"{Path(path).name}:{text.count(chr(10), 0, match.start()) + 1}"
        yield Sample(location, match[1], dict(zip(parts[::2], parts[1::2], strict=True)))


def scan_files(project, files=None, **settings):
    """Return the findings of a skill with these `files`."""
    files = dict(files or {})
    body, extra = files.pop("SKILL.md", "Convert the table.\n"), files.pop("frontmatter", "")
    project.skill("demo", body=f"# Demo\n\n{body}", extra=extra)
    for name, content in files.items():
        project.write(
            f"skills/demo/{name}", content.encode() if isinstance(content, str) else content
        )
    catalog = project.catalog(**settings)
    return scan.run(catalog, catalog.settings).findings


def get_error_rules(findings):
    return {finding.rule for finding in findings if finding.severity == "error"}
