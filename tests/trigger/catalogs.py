"""A small catalog that routes correctly, for tests to modify."""

SKILLS = {
    "csv-table": (
        "Converts CSV spreadsheets to Markdown tables. Use when the user wants rows and columns "
        "of comma-separated data shown as a table.",
        [
            "convert this CSV to a Markdown table",
            "show the rows of my spreadsheet as a table",
            "I have comma-separated data and want the columns lined up",
        ],
        ["book a table for two tonight", "write a haiku about autumn"],
    ),
    "release-notes": (
        "Drafts a changelog from git commits and merged pull requests. Use when tagging a version "
        "or announcing what shipped.",
        [
            "draft the changelog for version 2.1",
            "summarise the merged pull requests since the last tag",
            "announce what shipped, from the git commits",
        ],
        ["undo my last edit", "what is the capital of Peru"],
    ),
    "photo-shrink": (
        "Resizes and compresses JPEG and PNG images. Use when pictures are too large to upload or "
        "need thumbnails.",
        [
            "compress these JPEG images",
            "my pictures are too large to upload",
            "generate thumbnails of every PNG",
        ],
        ["paint a portrait of my cat", "fix the failing unit test"],
    ),
}
GENERIC = "A helpful skill for many kinds of work. Use it whenever it seems appropriate."


def write_cases(project, name, positives=(), near_misses=()):
    """Write trigger cases for skill `name`. A prompt is a string, or a mapping with more keys."""
    cases = [
        {"should_trigger": label} | (prompt if isinstance(prompt, dict) else {"prompt": prompt})
        for label, prompts in ((True, positives), (False, near_misses))
        for prompt in prompts
    ]
    return project.write(f"evals/{name}/trigger-cases.json", {"cases": cases})


def add_cases(project, name, positives=(), near_misses=()):
    _, own_positives, own_near_misses = SKILLS[name]
    write_cases(project, name, [*own_positives, *positives], [*own_near_misses, *near_misses])


def write_catalog(project, names=tuple(SKILLS)):
    for name in names:
        project.skill(name, SKILLS[name][0])
        add_cases(project, name)


def get_active_severities(report):
    """Map the rule of each unsuppressed finding to its severity."""
    return {f["rule"]: f["severity"] for f in report["findings"] if not f["suppressed"]}


def get_routing_row(report, prompt):
    return next(row for row in report["routing"] if row["prompt"] == prompt)
