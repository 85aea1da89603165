"""Evidence of the files that a test executed.

The probes in `probes/` make Python, bash and Node.js append records to one log. A record is a
line of four fields that U+001F separates: plus signs, the working directory, a file that is being
executed, and a command that is being started, in shell syntax. The command shows the scripts that
any other interpreter runs.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import dropwhile, takewhile
from pathlib import Path

_PROBES = Path(__file__).with_name("probes")
_VERSION_SUFFIX = re.compile(r"[\d.]*(?:\.exe)?$")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")
_NON_EXECUTING_FLAGS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_SHELLS, ("-n",)),
    **dict.fromkeys(("python", "pypy"), ("-m", "-c")),
    **dict.fromkeys(("node", "bun", "tsx", "ts-node"), ("--check", "-c", "-e", "-p")),
    **dict.fromkeys(("perl", "ruby"), ("-c", "-wc", "-cw", "-e", "-ne", "-pe")),
    "php": ("-l", "-r"),
    **dict.fromkeys(("source", ".", "deno", "go", "lua", "luajit", "Rscript", "julia"), ()),
    **dict.fromkeys(("pwsh", "powershell", "osascript", "swift", "tclsh", "expect"), ()),
}
"""For each interpreter, the flags after which a file argument is only parsed or is data."""
_FLAGS_WITH_VALUE = ("-o", "-euo", "-eo", "-W", "-X", "--with", "--python", "-ExecutionPolicy")
_LAUNCHERS = ("env", "exec", "command", "timeout", "nice", "nohup", "time", "npx", "uv", "run")
_LAUNCHER_ARGUMENT = re.compile(r"-|\w+=|[\d.]+[smh]?$")
_USER_TRACE_LINE = re.compile(r"^\++ (.+)", re.MULTILINE)


def add_probe_variables(env: Mapping[str, str], log_path: Path) -> dict[str, str]:
    """Return `env` with the variables that make interpreters append to the log at `log_path`."""
    log_path.touch()
    preload = json.dumps(str(_PROBES / "node_preload.cjs"), ensure_ascii=False)
    return {
        "BASH_ENV": (_PROBES / "bash_env.sh").as_posix(),
        **env,
        "SKILL_TIERS_EXECUTION_LOG": str(log_path),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_PROBES), env.get("PYTHONPATH")])),
        "NODE_OPTIONS": f"--require {preload} {env.get('NODE_OPTIONS', '')}".rstrip(),
    }


def read_executed_files(
    log_path: Path, output: str, cwd: Path, env: Mapping[str, str], file_names: Collection[str]
) -> set[Path]:
    """Return the resolved paths of the executed files whose name is in `file_names`.

    `output`, `cwd` and `env` are the test's. A script that runs `set -x` traces to `output`.
    """
    if not file_names:
        return set()
    mentions_file = re.compile("|".join(map(re.escape, file_names))).search
    records = {("", "", command) for command in _USER_TRACE_LINE.findall(output)}
    with log_path.open(encoding="utf-8", errors="surrogateescape", newline="\n") as log:
        for line in filter(mentions_file, log):
            match line.rstrip("\n").split("\x1f", 3):
                case [_, directory, source, command]:
                    records.add((directory, source, command if mentions_file(command) else ""))
    paths = set()
    for directory, source, command in records:
        base = cwd / directory
        names = (source, *_iter_scripts(_split_command(command), base, env))
        paths |= {Path(os.path.realpath(base / name)) for name in names if name}
    return {path for path in paths if path.name in file_names}


def _split_command(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:  # It is the first line of a multi-line argument.
        return command.split()


def _iter_scripts(words: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Iterator[str]:
    """Yield the file that the command `words` executes, directly or through an interpreter."""
    has_launcher = bool(words) and Path(words[0]).name in _LAUNCHERS
    is_uv = has_launcher and Path(words[0]).name == "uv"
    words = list(dropwhile(_is_launcher_word, _drop_flag_values(words)) if has_launcher else words)
    if not words:
        return
    program, *arguments = words
    name = program if program == "." else _VERSION_SUFFIX.sub("", Path(program).name)
    if name not in ("source", ".") and not (is_uv and program.endswith(".py")):
        # A command is logged before it starts, which fails if the program is not executable.
        path = str(cwd / program) if os.path.dirname(program) else program
        if not (program := shutil.which(path, path=env["PATH"]) or ""):
            return
    yield program
    if name in ("awk", "gawk", "mawk", "sed", "jq") and "-f" in arguments[:-1]:
        yield arguments[arguments.index("-f") + 1]
    elif name in _NON_EXECUTING_FLAGS:
        yield from _iter_interpreted_scripts(name, _drop_flag_values(arguments), cwd, env)


def _iter_interpreted_scripts(
    interpreter: str, arguments: Sequence[str], cwd: Path, env: Mapping[str, str]
) -> Iterator[str]:
    """Yield the first operand of `interpreter`, or the scripts in the string of `sh -c`."""
    flags = list(takewhile(lambda word: word.startswith("-") or word == "run", arguments))
    operands = arguments[len(flags) :]
    if not operands or not set(flags).isdisjoint(_NON_EXECUTING_FLAGS[interpreter]):
        return
    if interpreter in _SHELLS and any(re.fullmatch(r"-[a-z]*c", flag) for flag in flags):
        # Whether a command after `&&` or `||` ran is not known.
        text = re.split(r"&&|\|\|", operands[0])[0]
        text = re.sub(r"\$\{?SKILL_DIR\b\}?", lambda _: env["SKILL_DIR"], text)
        for command in re.split(r"[;|]", text):
            yield from _iter_scripts(_split_command(command), cwd, env)
    else:
        yield operands[0]


def _drop_flag_values(words: Sequence[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for previous, word in pairs if previous not in _FLAGS_WITH_VALUE]


def _is_launcher_word(word: str) -> bool:
    return Path(word).name in _LAUNCHERS or bool(_LAUNCHER_ARGUMENT.match(word))
