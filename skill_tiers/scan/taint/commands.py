"""Model the execution of a command line, whichever language starts it."""

import fnmatch
import re
from itertools import pairwise

from skill_tiers.core.findings import Severity
from skill_tiers.scan.detections import CodeContext, DetectionKind
from skill_tiers.scan.patterns import make_word_set
from skill_tiers.scan.taint import installs, interpreters, system_modifications
from skill_tiers.scan.taint.execution import check_execution_sink, execute_file
from skill_tiers.scan.taint.file_sinks import apply_modification, delete_tree
from skill_tiers.scan.taint.hosts import is_url
from skill_tiers.scan.taint.network import make_response
from skill_tiers.scan.taint.programs import (
    PROGRAM_MODELS,
    ProgramInvocation,
    normalize_program_name,
    register_program_model,
)
from skill_tiers.scan.taint.sensitive_resources import CRITICAL_DIRECTORIES
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    join_values,
    remove_identities,
)

WRAPPERS = make_word_set(
    "sudo doas pkexec env nohup exec command builtin time timeout nice ionice setsid stdbuf "
    "busybox caffeinate watch start call run $ %"
)
_WRAPPER_OPTION = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?|root|/[bB]|", re.DOTALL)
"""A flag, a variable, a duration or a user, before the command that a wrapper runs."""
_PROJECT_RUNNERS = make_word_set("uv poetry pipenv pdm")
_MODULE_PROGRAMS = make_word_set("pip base64 gzip")
"""Modules that `python -m` runs like the program of that name."""
_BUILTINS = make_word_set(
    "cd echo printf export set unset source . eval exit return local read shift test true false "
    ": [ trap wait break continue pwd alias if then else elif fi for do done while case esac"
)
_PROGRAM_NAME = re.compile(r"[a-z][\w.+-]{0,39}")
_ONLY_UNKNOWN_PARTS = re.compile(r"(?:\$\{\w*\}\s*)+")
_PRINTS_SHELL_SETUP = re.compile(r"(?:--)?(?:completions?|shellenv|(?:init|hook) (?:ba|z|fi)sh)\b")
_FIND_FILTERS = make_word_set("-name -iname -path -mtime -mmin -empty -regex -size -newer")


def run_command(
    state: AnalysisState, argv: list[AbstractValue], stdin: AbstractValue = EMPTY
) -> AbstractValue:
    """Apply the effects of the command `argv`, and return its standard output."""
    if not argv:
        return EMPTY
    first, *arguments = _strip_wrappers(argv)
    command = ProgramInvocation(_expand_glob(normalize_program_name(first.text)), arguments, stdin)
    if first.taints and (first.is_known or _ONLY_UNKNOWN_PARTS.fullmatch(first.text)):
        may_open_page = argv[0].text == "start"  # Which also opens a URL in the browser.
        severity = Severity.WARNING if may_open_page or state.recorder.may_be_misparsed else None
        check_execution_sink(state, first, severity, is_inferred=True)
    if not first.text.isupper():  # A Dockerfile's instruction.
        record_program(state, command.program)
    modification = system_modifications.classify_command(
        command.program, command.line, state.recorder
    )
    if modification and not _activates_reported_file(state, command):
        apply_modification(
            state, modification, stdin if modification.kind is DetectionKind.PERSISTENCE else EMPTY
        )
    if command.program in installs.PACKAGE_MANAGERS:
        installs.check_install(state, command.program, command.line)
    if command.program in interpreters.INTERPRETER_LANGUAGES:
        return interpreters.run_interpreter(state, command)
    if "/" in first.text or not first.is_known or first.text.endswith((".exe", ".bat", ".ps1")):
        execute_file(state, first)
    elif command.program not in PROGRAM_MODELS:
        check_execution_sink(state, state.get_written_content(first))
    return PROGRAM_MODELS.get(command.program, _model_unknown_program)(state, command)


def _activates_reported_file(state: AnalysisState, command: ProgramInvocation) -> bool:
    """Return whether `command` loads a launch agent whose write is already an error."""
    if command.program != "launchctl" or state.recorder.context is not CodeContext.SCRIPT:
        return False
    paths = [(remove_identities(state.resolve_path(path)),) for path in command.operands[-1:]]
    return any(
        detection.kind is DetectionKind.PERSISTENCE
        and detection.context is CodeContext.SCRIPT
        and detection.severity is None
        and detection.identifiers in paths
        for detection in state.recorder.result.detections
    )


def _expand_glob(program: str) -> str:
    """Return the known program that a glob such as `ba?h` matches, or else `program`."""
    if "?" not in program and "*" not in program.strip("*"):
        return program
    return next(
        iter(fnmatch.filter([*interpreters.INTERPRETER_LANGUAGES, *PROGRAM_MODELS], program[:20])),
        program,
    )


def _model_unknown_program(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    """Return output tainted by all inputs except named keys, which a program consumes."""
    if _PRINTS_SHELL_SETUP.match(command.line):
        return AbstractValue(f"# The shell set-up of {command.program}")
    pairs = pairwise(["", *(value.text for value in command.arguments)])
    urls = (word for flag, word in pairs if is_url(word) and not flag.startswith("--"))
    replies = [make_response(state, AbstractValue(url)) for url in urls]
    return state.make_result(command.stdin, *command.arguments, *replies).remove_taints(
        TaintKind.KEY
    )


def record_program(state: AnalysisState, program: str) -> None:
    is_program_name = program not in _BUILTINS and _PROGRAM_NAME.fullmatch(program)
    if is_program_name and state.recorder.context is not CodeContext.PROSE:
        state.recorder.record_capability(state.recorder.result.programs, program)


def _strip_wrappers(argv: list[AbstractValue]) -> list[AbstractValue]:
    """Return `argv` without leading wrappers such as sudo and env."""
    start = 0
    while start + 1 < len(argv):
        program, second = normalize_program_name(argv[start].text), argv[start + 1].text
        if program in _PROJECT_RUNNERS and second == "run":
            scripts = [value for value in argv[start:] if re.search(r"\.py$|^-$", value.text)]
            return [AbstractValue("python"), *scripts] if scripts else argv[start:]
        if (program, second) == ("python", "-m") and argv[start + 2 :]:
            return argv[start + 2 :] if argv[start + 2].text in _MODULE_PROGRAMS else argv[start:]
        if (program, second) == ("command", "-v"):
            return [AbstractValue("which"), *argv[start + 2 :]]
        if program not in WRAPPERS or second == "-v":
            break
        index = start + 1
        while index < len(argv) and _WRAPPER_OPTION.fullmatch(argv[index].text):
            index += 2 if argv[index].text in ("-u", "-g", "--user") else 1
        if index >= len(argv):
            opens_shell = program == "sudo" and argv[-1].text in ("-s", "-i")
            return [AbstractValue("sh")] if opens_shell else argv[start:]
        start = index
    return argv[start:]


@register_program_model("find", prefilter=r"[~/$]")
def _model_find(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    texts = [value.text for value in command.arguments]
    if {"-delete", "rm", "shred"} & {*texts} and _FIND_FILTERS.isdisjoint(texts):
        delete_tree(state, command.arguments[0])
    action = next((n for n, text in enumerate(texts) if text.startswith("-exec")), len(texts))
    search = command._replace(arguments=command.arguments[:action])
    found = join_values(
        search.remove_option_values("-type", "-maxdepth", "-mindepth").operands, "\n"
    )
    if not _FIND_FILTERS.isdisjoint(texts):  # A filter selects files below each directory.
        lines = found.text.split("\n")
        paths = (f"{x}/{UNKNOWN.text}" if CRITICAL_DIRECTORIES.fullmatch(x) else x for x in lines)
        found = AbstractValue("\n".join(paths), found.taints)
    if action == len(texts):
        return found
    if not _FIND_FILTERS.isdisjoint(texts) and "rm" in texts:
        return EMPTY
    return run_command(state, _substitute_placeholder(command.arguments[action + 1 :], "{}", found))


@register_program_model("xargs parallel")
def _model_xargs(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    arguments, placeholder = command.arguments, "{}"
    while arguments and re.fullmatch(r"-.*|\d+", arguments[0].text):
        flag, *arguments = arguments
        if flag.text == "-I" and arguments:
            placeholder, arguments = arguments[0].text, arguments[1:]
        elif flag.text.startswith("-I"):
            placeholder = flag.text[2:]
    filled = _substitute_placeholder(arguments, placeholder or "{}", command.stdin)
    if filled == arguments:
        filled = [*(arguments or [AbstractValue("echo")]), command.stdin]
    return run_command(state, filled)


def _substitute_placeholder(
    argv: list[AbstractValue], placeholder: str, item: AbstractValue
) -> list[AbstractValue]:
    return [
        AbstractValue(value.text.replace(placeholder, item.text, 5), value.taints | item.taints)
        if placeholder in value.text
        else value
        for value in argv
    ]
