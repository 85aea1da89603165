"""The directory and file names that test layouts use, and those that other tools' configs set."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from skill_tiers.core.errors import InvalidFileError
from skill_tiers.documents import parse_yaml, read_source

TEST_TREE_NAMES = ("evals", "tests", "eval", "evaluations", "evaluation", "test", "testing")
CASE_DIRECTORIES = ("evals", "cases", "triggers")
"""Subdirectories of a test directory whose files are read as if they were directly in it."""

CASE_FILE_NAMES = frozenset(("case.yaml", "prompt.md", "criteria.json", "task.toml"))
"""A directory with one of these is one case, and all else in it is that case's data."""

UNREAD_FORMAT_NAME = re.compile(
    r"promptfooconfig\..+|task\.toml|prompt\.md|(?:.+\.)?eval\.[cm]?[jt]s"
    r"|(?:evals?|scenarios|(?:eval|test)[-_](?:cases|prompts|scenarios))\.(?:md|csv|toml|xml)"
    r"|.+\.prompts\.csv",
    re.IGNORECASE,
)
"""Files that are suites by their names alone, in formats that may have no reader."""

_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".jsonl")
_DATA_DIRECTORIES = frozenset(
    (
        *("files", "fixtures", "inputs", "testdata", "test_data", "outputs", "results"),
        *("workspace", "node_modules", "site-packages", "venv", "__pycache__"),
    )
)
_SUPPORT_DIRECTORY = re.compile(
    r"(?:.*[-_])?(?:fixtures?|workspaces?|results|runs|reports|snapshots|templates?)_*"
    r"|resources|assets|mocks|graders|baselines?|golden|history|archive|schemas|dist|build"
)
_CONFIGURED_TREES = {
    ".claude-plugin": (".claude-plugin/plugin.json", "experimental"),
    ".vally.yaml": (".vally.yaml", "paths"),
    ".waza.yaml": (".waza.yaml", "paths"),
}
"""By directory entry: a config file, and its mapping in which `evals` names directories."""


def is_data_directory(name: str) -> bool:
    """Return whether a directory with `name` holds fixtures or results, and so no test."""
    return name in _DATA_DIRECTORIES or name.startswith((".", "iteration-"))


def may_hold_eval_files(name: str) -> bool:
    """Return whether a subdirectory with `name` of a test directory is searched for eval files."""
    return not is_data_directory(name) and not _SUPPORT_DIRECTORY.fullmatch(name)


def may_be_eval_file(name: str) -> bool:
    """Return whether a file with `name` in a test directory is opened to see if it holds cases."""
    is_data = name.lower().endswith(_DATA_SUFFIXES) and not name.startswith(".")
    return is_data or bool(UNREAD_FORMAT_NAME.fullmatch(name))


def iter_configured_trees(directory: Path, entries: Collection[str]) -> Iterator[Path]:
    """Yield the subdirectories in which the configs among `entries` of `directory` keep evals."""
    for entry, (name, key) in _CONFIGURED_TREES.items():
        if entry not in entries:
            continue
        try:
            data = parse_yaml(read_source(directory / name)).data
        except InvalidFileError:
            continue  # The tool that owns the file reports it.
        section = data.get(key) if isinstance(data, dict) else None
        paths = section.get("evals") if isinstance(section, dict) else None
        for written in paths if isinstance(paths, list) else [paths]:
            path = Path(os.path.normpath(directory / str(written)))
            if written and directory in path.parents and os.path.isdir(path):
                yield path
