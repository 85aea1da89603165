"""SKILL.md files with one frontmatter defect each, and what lint predicts for them."""

from skill_tiers.lint.frontmatter_defects import FrontmatterDefect as Defect

DESCRIPTION = "Sorts parcels by route."


def build_text(extra="", description=DESCRIPTION, *, opening="---\n", closing="---\n"):
    """Return a SKILL.md in which NAME stands for the skill's name."""
    description_line = f"description: {description}\n" if description else ""
    return f"{opening}name: NAME\n{description_line}{extra}{closing}# Steps\n\nRun `sort`.\n"


SAMPLES = {
    "valid": (None, build_text()),
    "crlf": (None, build_text().replace("\n", "\r\n")),
    "closing-space": (None, build_text(closing="--- \n")),
    "wrapped-indented": (None, build_text(description='"Sorts parcels\n  by route."')),
    "closing-bracket": (None, build_text("tags: [\n  a,\n  b\n]\n")),
    "late-dashes": (None, build_text("license: a --- b\n")),
    "two-hyphens": (None, build_text(description="Sorts parcels -- by route.")),
    "tools-empty-text": (None, build_text('allowed-tools: ""\n')),
    "tools-empty-list": (None, build_text("allowed-tools: []\n")),
    "hint-null": (None, build_text("argument-hint:\n")),
    "metadata-null": (None, build_text("metadata:\n")),
    "short-number": (None, build_text("metadata:\n  short-description: 3\n")),
    "short-flow-mapping": (None, build_text("metadata:\n  short-description: {a: b}\n")),
    "longest-description": (None, build_text(description="Sorts parcels " + "x" * 1010)),
    "long-compatibility": (None, build_text(f"compatibility: {'x' * 501}\n")),
    "claude-keys": (None, build_text("disallowedTools: Write\nbackground: false\n")),
    "snake_case.name": (None, build_text()),
    "lowercase-file": (Defect.LOWERCASE_FILE_NAME, build_text()),
    "utf16": (Defect.UTF16, build_text()),
    "bom": (Defect.BYTE_ORDER_MARK, "\ufeff" + build_text()),
    "no-opening": (Defect.NO_FRONTMATTER, build_text(opening="")),
    "no-closing": (Defect.NO_FRONTMATTER, build_text(closing="")),
    "blank-first-line": (Defect.LEADING_WHITESPACE, "\n" + build_text()),
    "opening-space": (Defect.SPACE_AFTER_FENCE, build_text(opening="--- \n")),
    "opening-tab": (Defect.SPACE_AFTER_FENCE, build_text(opening="---\t\n")),
    "dashes": (Defect.DASHES_IN_DESCRIPTION, build_text(description="Splits at --- lines.")),
    "dashes-quoted": (Defect.DASHES_IN_DESCRIPTION, build_text(description='"Splits a---b."')),
    "dashes-block": (Defect.DASHES_IN_DESCRIPTION, build_text(description="|\n  A\n  ---\n  b")),
    "dashes-above": (Defect.DASHES_IN_DESCRIPTION, build_text(opening="---\n# --- Header\n")),
    "wrapped-double": (Defect.UNINDENTED_CONTINUATION, build_text(description='"Sorts\nmail."')),
    "wrapped-single": (Defect.UNINDENTED_CONTINUATION, build_text(description="'Sorts\nmail.'")),
    "wrapped-nested": (Defect.UNINDENTED_CONTINUATION, build_text('metadata:\n  a: "b\n  c"\n')),
    "wrapped-item": (Defect.UNINDENTED_CONTINUATION, build_text('tags:\n  - "a\n  b"\n')),
    "wrapped-list": (Defect.UNINDENTED_CONTINUATION, build_text("tags: [a,\nb]\n")),
    "colon": (Defect.UNQUOTED_COLON, build_text(description="Sorts parcels. Use when: asked")),
    "two-brackets": (Defect.UNQUOTED_BRACKET, build_text("argument-hint: [a] [b]\n")),
    "backtick": (Defect.UNQUOTED_BRACKET, build_text(description="`sort` parcels by route")),
    "colon-wrapped": (Defect.UNQUOTED_OTHER, build_text(description="Sorts\n  when asked: mail")),
    "asterisk": (Defect.UNQUOTED_OTHER, build_text(description="**Sorts** parcels")),
    "repeated-key": (Defect.REPEATED_KEY, build_text("license: MIT\nlicense: MIT\n")),
    "no-name": (Defect.NO_NAME, build_text().replace("name: NAME\n", "")),
    "no-description": (Defect.NO_DESCRIPTION, build_text(description=None)),
    "n" * 65: (Defect.NAME_TOO_LONG, build_text()),
    "café": (Defect.NAME_CHARACTERS, build_text()),
    "with space": (Defect.NAME_CHARACTERS, build_text()),
    "-leading-hyphen": (Defect.NAME_CHARACTERS, build_text()),
    "long": (Defect.DESCRIPTION_TOO_LONG, build_text(description="x" * 1025)),
    "long-emoji": (Defect.DESCRIPTION_TOO_LONG, build_text(description="Sorts " + "📦" * 510)),
    "long-block": (Defect.DESCRIPTION_TOO_LONG, build_text("license: a\n", ">\n  " + "x" * 1024)),
    "very-long": (Defect.DESCRIPTION_TRUNCATED, build_text(description="x" * 1537)),
    "boolean-text": (Defect.BOOLEAN_TYPE, build_text('user-invocable: "true"\n')),
    "boolean-yes": (Defect.BOOLEAN_TYPE, build_text("user-invocable: yes\n")),
    "boolean-null": (Defect.BOOLEAN_TYPE, build_text("disable-model-invocation:\n")),
    "hint-list": (Defect.ARGUMENT_HINT_TYPE, build_text("argument-hint: [a]\n")),
    "hint-number": (Defect.ARGUMENT_HINT_TYPE, build_text("argument-hint: 3\n")),
    "tools-null": (Defect.ALLOWED_TOOLS_TYPE, build_text("allowed-tools:\n")),
    "tools-mapping": (Defect.ALLOWED_TOOLS_TYPE, build_text("allowed-tools:\n  - Bash: git\n")),
    "metadata-text": (Defect.METADATA_TYPE, build_text("metadata: abc\n")),
    "metadata-list": (Defect.METADATA_TYPE, build_text("metadata: []\n")),
    "short-list": (
        Defect.SHORT_DESCRIPTION_TYPE,
        build_text("metadata:\n  short-description: [a, b]\n"),
    ),
    "short-mapping": (
        Defect.SHORT_DESCRIPTION_TYPE,
        build_text("metadata:\n  short-description:\n    a: b\n"),
    ),
}
"""The expected defect and the text of each sample, by skill name."""


def build_sample_file(name):
    """Return the file name and the content of the sample `name`."""
    defect, text = SAMPLES[name]
    file_name = "skill.md" if defect is Defect.LOWERCASE_FILE_NAME else "SKILL.md"
    encoding = "utf-16" if defect is Defect.UTF16 else "utf-8"
    return file_name, text.replace("NAME", name).encode(encoding)


def predict_defects(project):
    """Lint every sample, and return a defect whose consequence its findings state, or None."""
    for name in SAMPLES:
        file_name, content = build_sample_file(name)
        project.write(f"skills/{name}/{file_name}", content)
    predictions = dict.fromkeys(SAMPLES)
    for finding in project.findings("lint", "--verbose"):
        for defect in Defect:
            if finding["message"].endswith(defect.consequence):
                predictions[finding["path"].split("/")[1]] = defect
    return predictions
