"""Model interpreters, which take code from an argument, a file or standard input."""

import re

from skill_tiers.core.findings import Severity
from skill_tiers.scan.patterns import make_word_set
from skill_tiers.scan.taint.decoding import MASKED_PLACEHOLDER, decode_value
from skill_tiers.scan.taint.execution import check_execution_sink, execute_file
from skill_tiers.scan.taint.hosts import is_url
from skill_tiers.scan.taint.programs import ProgramInvocation
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    UNKNOWN_MARKER,
    AbstractValue,
    TaintKind,
    join_values,
    make_sequence,
)

_INTERPRETERS = {
    "shell": "sh bash zsh dash ksh ash fish csh tcsh source . eval su",
    "python": "python pythonw py pypy",
    "javascript": "node nodejs deno bun tsx ts-node",
    "generic": "powershell pwsh iex invoke-expression cmd perl ruby php lua osascript rscript "
    "tclsh swift julia elixir groovy",
}
INTERPRETER_LANGUAGES = {
    name: language for language, names in _INTERPRETERS.items() for name in names.split()
}
_EVALUATORS = make_word_set("eval iex invoke-expression")
_WINDOWS_SHELLS = make_word_set("powershell pwsh cmd")
_CODE_FLAGS = {
    "shell": re.compile(r"-[a-z]*c[a-z]*|--command"),
    "python": re.compile(r"-[A-Za-z]*c"),
    "javascript": re.compile(r"-[ep]+|--eval|--print|eval"),
    "generic": re.compile(r"(?i)-c(?:ommand)?|/[ck]|-[0-9alnpw]*e|-r"),
}
_ENCODED_FLAG = re.compile(r"(?i)-e(?:c|n\w*)?")
_OPTION = re.compile(
    r"(?s)(?!(?:-m|-n|--version|--check)$)-.*"
    r"|(?i:run|bypass|hidden|unrestricted|remotesigned|pipefail|/[dqs])"
)
"""An option, or an option's value, that does not supply code."""
_UNKNOWN_STATEMENT = re.compile(r"\A\s*\$\{|^\$\{_", re.MULTILINE)
"""A statement that starts with an unknown part."""
_QUOTED_ALTERNATIVES = re.compile(r"(['\"])(?:[^'\"\s]*+\n)++[^'\"\s]*+\1")
"""A string literal that holds a loop variable, whose text has one line for each value."""
_STDIN = make_word_set("- -s /dev/stdin /dev/fd/0 /proc/self/fd/0")


def run_interpreter(state: AnalysisState, command: ProgramInvocation) -> AbstractValue:
    """Analyze the code that `command` executes, and return its standard output."""
    program, arguments, stdin = command
    language, state.stdout = INTERPRETER_LANGUAGES[program], EMPTY
    index = next(
        (n for n, word in enumerate(arguments) if _is_code_argument(command, word.text)), None
    )
    if program in _EVALUATORS:
        run_string(state, join_values(arguments, " ") if arguments else stdin, language, stdin)
    elif index is not None and program != "su" and arguments[index].text not in _STDIN:
        _run_arguments(state, command._replace(arguments=arguments[index:]))
    elif code := command.get_option_values("-c") if program == "su" else None:
        run_string(state, code[0], language, stdin)
    else:
        run_string(state, stdin, language, EMPTY)
        if language == "shell" and (stdin == EMPTY or "-i" in command.flags.split()):
            return UNKNOWN.with_taint(TaintKind.SHELL)
    return state.make_result(stdin, state.stdout)


def _is_code_argument(command: ProgramInvocation, word: str) -> bool:
    is_encoded = command.program in _WINDOWS_SHELLS and _ENCODED_FLAG.fullmatch(word)
    is_code_flag = is_encoded or _CODE_FLAGS[INTERPRETER_LANGUAGES[command.program]].fullmatch(word)
    return bool(is_code_flag) or word in _STDIN or not _OPTION.fullmatch(word)


def _run_arguments(state: AnalysisState, command: ProgramInvocation) -> None:
    """Execute the first argument of `command`: a script, or an option that code follows."""
    program, (first, *rest), stdin = command
    language, is_windows = INTERPRETER_LANGUAGES[program], program in _WINDOWS_SHELLS
    if is_windows and rest and _ENCODED_FLAG.fullmatch(first.text):
        code = decode_value(rest[0], "base64")
        is_literal = rest[0].is_known and not MASKED_PLACEHOLDER.fullmatch(rest[0].text)
        is_hidden = is_literal or rest[0].taints  # Or else it may be encoded to spare quoting.
        check_execution_sink(state, code, None if is_hidden else Severity.WARNING)
        state.interpret_code(language, code)
    elif rest and _CODE_FLAGS[language].fullmatch(first.text):
        code = stdin if rest[0].text == "-" else join_values(rest, " ") if is_windows else rest[0]
        if language == "shell":
            state.variables.update((str(n), value) for n, value in enumerate(rest[1:10]))
            state.variables["@"] = state.variables["*"] = make_sequence(rest[2:])
        run_string(state, code, language, stdin)
    elif is_windows and " " in first.text:
        run_string(state, first, language, stdin)
    elif program in ("source", ".") and is_url(first.text):  # A citation: it takes no URL.
        return
    elif not first.text.startswith("-") and (program != "bun" or "." in first.text):
        execute_file(state, first, language)


def run_string(
    state: AnalysisState, code: AbstractValue, language: str, stdin: AbstractValue
) -> None:
    """Execute `code`. If only an operand is tainted, the analysis of the known text decides."""
    if UNKNOWN_MARKER not in code.text:
        check_execution_sink(state, code)
    elif not code.has_clean_prefix and _UNKNOWN_STATEMENT.search(code.text):
        is_certain = _UNKNOWN_STATEMENT.search(_QUOTED_ALTERNATIVES.sub("''", code.text))
        check_execution_sink(state, code, None if is_certain else Severity.WARNING)
    outer, state.stdin = state.stdin, stdin
    state.interpret_code(language, code)
    state.stdin = outer
