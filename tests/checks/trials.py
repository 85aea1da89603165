"""Factories for checks and trial work, and shortcuts that grade one check."""

from pathlib import Path

from skill_tiers.checks import Work, grade_work
from skill_tiers.core.case import JUDGED, Case, Check
from skill_tiers.core.sandbox import FileData, Snapshot
from skill_tiers.core.source import Location
from skill_tiers.core.transcript import Step, ToolCall, Transcript

LOCATION = Location(Path("evals.json"), 7)
PROMPT = "Turn the quarterly figures into a table."


def make_check(kind, **args):
    return Check(kind=kind, text=kind, args=args, location=LOCATION)


def make_judged_check(text, **args):
    return Check(kind=JUDGED, text=text, args=args, location=LOCATION)


def make_case(*checks, **fields):
    fields.setdefault("conversations", ((PROMPT,),))
    return Case(skill="csv-table", id="1", location=LOCATION, checks=checks, **fields)


def called(name, result=None, /, **arguments):
    return ToolCall("id", name, arguments, result)


def make_files(contents):
    return {
        path: FileData(content.encode() if isinstance(content, str) else content)
        for path, content in contents.items()
    }


def make_work(*checks, outputs={}, fixtures={}, left_out={}, empty=(), calls=(), **transcript):  # noqa: B006
    final = make_files(fixtures | outputs)
    steps = (Step(source="user", message=PROMPT), Step(source="agent", tool_calls=tuple(calls)))
    return Work(
        case=make_case(*checks),
        transcript=Transcript(**{"steps": steps, **transcript}),
        snapshot=Snapshot(final, left_out, empty),
        produced=frozenset(path for path in outputs if outputs[path] != fixtures.get(path)),
    )


def get_verdict(check, **trial):
    (only,) = grade_work(make_work(check, **trial))
    return only


def get_status(check, **trial):
    return get_verdict(check, **trial).status
