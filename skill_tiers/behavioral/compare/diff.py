"""Show how the skill's files differ between two iterations."""

import difflib
from collections.abc import Iterator

from skill_tiers.store import StoredIteration
from skill_tiers.store.skill_copies import StoredFile, load_skill_copy


def build_skill_diff(old: StoredIteration, new: StoredIteration) -> tuple[str | None, str]:
    """Return a unified diff, or None if it cannot be known, and a note if it has no line."""
    if old.manifest.skill_version == new.manifest.skill_version:
        return "", "The skill is the same in both."
    old_copy, new_copy = load_skill_copy(old.path), load_skill_copy(new.path)
    if old_copy is None or new_copy is None:
        name = (new if old_copy else old).path.name
        return None, (
            f"The skill changed, but there is no diff: {name} has no copy of it. "
            "Release 0.1.0 stored none."
        )
    lines = [
        *_diff_file(name, old_copy.files.get(name), new_copy.files.get(name))
        for name in sorted(old_copy.files.keys() | new_copy.files.keys())
    ]
    note = "The skill changed only in its encoding, line endings, directory name or a secret."
    return "\n".join(lines), "" if lines else note


def _diff_file(name: str, old: StoredFile | None, new: StoredFile | None) -> Iterator[str]:
    if old == new:
        return
    yield f"--- {f'a/{name}' if old else '/dev/null'}"
    yield f"+++ {f'b/{name}' if new else '/dev/null'}"
    if old and new and old.executable != new.executable:
        yield f"The file is {'now' if new.executable else 'no longer'} executable."
    old_text, new_text = old.text if old else "", new.text if new else ""
    if old_text is not None and new_text is not None:
        lines = difflib.unified_diff(_split_lines(old_text), _split_lines(new_text), lineterm="")
        yield from list(lines)[2:]
    elif not (old and new and old.hash == new.hash):
        yield "The content differs. It is binary, or too large to show."


def _split_lines(text: str) -> list[str]:
    lines = text.split("\n")
    return [*lines, "\\ No newline at end of file"] if lines[-1] else lines[:-1]
