"""Build the executables that replace command-line programs in a trial's sandbox."""

import json

import msgspec

from skill_tiers.core.case import CommandMock

MOCK_DIRECTORY = ".command-mocks"
"""Relative to HOME. It is first on the PATH."""

PATH_EXPORT = f'export PATH="$HOME/{MOCK_DIRECTORY}:$PATH"\n'

# This runs on the sandbox's python3, which can be older than ours.
_PROGRAM = """#!/usr/bin/env python3
import json, os, re, sys

mock, log_path = json.loads({definition!r})
args = sys.argv[1:]


def append_line(path, line):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a+", encoding="utf-8") as file:
        file.write(line + "\\n")
        file.seek(0)
        return len(file.readlines())


if log_path:
    append_line(log_path, json.dumps(args))
for index, response in enumerate(mock["responses"]):
    if response["args"] in (None, args) and re.search(response["pattern"], " ".join(args)):
        outputs = response["outputs"]
        call_count = append_line("%s.%d" % (__file__, index), "") if len(outputs) > 1 else 1
        output = outputs[min(call_count, len(outputs)) - 1]
        sys.stdout.buffer.write(output["stdout"].encode())
        sys.stderr.buffer.write(output["stderr"].encode())
        sys.exit(output["exit_code"])
sys.exit("%s: the mock has no response for the arguments %s" % (mock["name"], args))
"""


def build_mock_program(mock: CommandMock, workspace: str) -> bytes:
    """Return the script that answers as `mock`, and logs its calls under `workspace`."""
    log_path = f"{workspace}/{mock.log_path}" if mock.is_logged else ""
    definition = json.dumps([msgspec.to_builtins(mock), log_path])
    return _PROGRAM.format(definition=definition).encode()
