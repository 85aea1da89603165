"""The front end for PowerShell and other languages with no parser, one statement at a time.

A statement has the taints of all its sources and variables, and any sink in it receives them.
"""

import re
from functools import partial

from skill_tiers.scan.detections import CodeContext
from skill_tiers.scan.frontends import generic_patterns
from skill_tiers.scan.taint import sensitive_resources, system_modifications
from skill_tiers.scan.taint.decoding import decode_value
from skill_tiers.scan.taint.execution import check_execution_sink, execute_file
from skill_tiers.scan.taint.file_sinks import (
    apply_modification,
    delete_tree,
    unpack_archive,
    write_file,
)
from skill_tiers.scan.taint.hosts import parse_host
from skill_tiers.scan.taint.leaks import label_field
from skill_tiers.scan.taint.network import report_remote_shell, send_request
from skill_tiers.scan.taint.sensitive_resources import normalize_path
from skill_tiers.scan.taint.sources import read_environment, read_file, read_variable
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    collect_taints,
    join_values,
)

MAX_STATEMENT_CHARS = 4000

_STRING = re.compile(r"\"[^\"\n]*\"|'[^'\n]*'")
_STATEMENT = re.compile(
    r"(?:\"[^\"\n]{0,2000}\"|'[^'\n]{0,2000}'"  # A string may hold a semicolon.
    r"|@\{[^{}]{0,2000}\}"  # A hash table may span lines,
    rf"|[`^|,(][ \t]*\r?\n|[^;\n]){{1,{MAX_STATEMENT_CHARS}}}"  # as may a line that is left open.
)
_COMMENT = re.compile(r"(?i)#|//|::|--\s|REM ")
_NOISE = re.compile(r"[`^](?:[ \t]*\r?\n)?|['\"] {0,9}[+.] {0,9}['\"]")
"""Continuations, escapes that mean nothing, and breaks in strings."""
_ASSIGNMENT = re.compile(
    r"(?:(?:my|var|let|const|local|set|mut|String|string|\[[\w.\[\]]+\]) ?\"?){0,2}"
    r"\$?(\w+)(?:, *\w+)? *(?::?=|[+.]=|<-)(?![=~])"
)
"""After keywords and types: `my $a =`, `a, err :=`, `set "a=`, `a <-`."""
_ALIAS = re.compile(r"(?i)(?:(?:Set|New)-Alias|[sn]al) (?:-Name )?(\w+) (?:-Value )?(\S+)")
_VARIABLE = re.compile(r"(?:[$@]|#\{|%(?=\w+%))(\w+)[%}]?|(?<![\w./\\-])([A-Za-z]\w*)(?=[,)]|$)")
"""`$a`, `#{a}`, `%a%`, or a bare name that is an argument."""
_BASE64 = re.compile(r"(?<=['\"( ])[A-Za-z0-9+/=]{8,}(?=['\"\s)]|$)")
_URL = re.compile(r"(?i)\b[a-z]+://[^\s'\"|]+")
_OTHER_ADDRESS = re.compile(r"(?i)[\w.-]+\.[a-z]{2,}/|-Proxy$|-SkipCertificateCheck$")
_PLACEHOLDER = re.compile(r"(?i)(?:iwr|irm|Invoke-\w+|-Uri|-useb) \"?<[\w -]+>")
_TYPE_NAME = re.compile(r"\[[\w.]+\]")
_WORD = re.compile(r"[^\s\"'(),;&]+")


def analyze_statements(state: AnalysisState, code: AbstractValue, base_offset: int = 0) -> None:
    _find_remote_shell(state, code.text, base_offset)
    function = ""
    for match in _STATEMENT.finditer(code.text):
        statement = match[0].strip()
        if statement and not _COMMENT.match(statement):
            state.recorder.move_to(base_offset + match.start(), base_offset + match.end())
            plain = generic_patterns.HOME.sub("~", _NOISE.sub("", statement))
            value = _analyze_statement(state, " ".join(plain.split()))
            if generic_patterns.BACKTICKS.search(statement):
                check_execution_sink(state, value)
            if prefix := generic_patterns.FUNCTION.match(statement):
                function = prefix[1].lower()
            if function and value.taints and generic_patterns.RESULT.match(statement):
                state.generic_variables[function] = UNKNOWN.with_taints(value.taints)
            if match[0].rstrip() in ("}", "end") or (prefix and statement.endswith("}")):
                function = ""


def _find_remote_shell(state: AnalysisState, code: str, base_offset: int) -> None:
    for socket in generic_patterns.SOCKET.finditer(code):
        state.recorder.move_to(base_offset + socket.start(), base_offset + socket.end())
        around = code[max(0, socket.start() - 200) : socket.end() + 800]
        if generic_patterns.SHELL_SPAWN.search(around):
            report_remote_shell(state, _find_host(around))
            return


def _analyze_statement(state: AnalysisState, statement: str) -> AbstractValue:
    """Apply the effects of `statement`, and return its value."""
    command, _, arguments = statement.partition(" ")
    if expansion := state.generic_variables.get(f"alias {command.lower()}"):
        statement = f"{expansion.text} {arguments}"
    if alias := _ALIAS.match(statement):
        state.generic_variables[f"alias {alias[1].lower()}"] = AbstractValue(alias[2].strip("'\""))
        return EMPTY
    assignment = _ASSIGNMENT.match(statement)
    written = statement[assignment.end() :].strip() if assignment else statement
    text = _expand_variables(state, written)
    state.recorder.consume_characters(len(text))
    if generic_patterns.SHELL_COMMAND.match(text):
        state.interpret_code("shell", AbstractValue(text))
    value = _evaluate_sources(state, written, text)
    if not generic_patterns.ONLY_PASSES_DATA.match(written):
        _check_execution_sinks(state, written, text, value)
    _check_file_sinks(state, text, value)
    if assignment:
        known = value.text if value.get_label(TaintKind.DECODED) else _fold_constant(text)
        state.generic_variables[assignment[1].lower()] = AbstractValue(known, value.taints)
    return value


def _evaluate_sources(state: AnalysisState, written: str, text: str) -> AbstractValue:
    """Return a value with the taints of the variables and sources in a statement."""
    names = re.findall(r"(?<![\w.-])\w+(?:-[A-Z]\w+)?", _STRING.sub("", written))
    names += re.findall(r"[$#]\{?(\w+)", written)
    used = list(filter(None, map(state.generic_variables.get, map(str.lower, names))))
    sources = [
        read_variable(state, match[1]) for match in generic_patterns.ONE_VARIABLE.finditer(written)
    ]
    if generic_patterns.ENVIRONMENT.search(written):
        sources.append(read_environment(state))
    if generic_patterns.READ.search(written):
        sources += map(partial(read_file, state), _find_paths(text))
    value = UNKNOWN.with_taints(collect_taints([*used, *sources]))
    if generic_patterns.LOGIN.search(written):
        value = label_field("auth", value)
    if generic_patterns.REQUEST.search(text) and not generic_patterns.MESSAGE.match(written):
        return send_request(state, AbstractValue(_find_addresses(text)), value)
    decoder = generic_patterns.DECODE.search(written)
    if decoder and not written.startswith("|", decoder.end()):  # Or else it is in a regex.
        encoded = max(_BASE64.findall(text), key=len, default=UNKNOWN.text)
        return decode_value(AbstractValue(encoded, value.taints), "base64")
    if generic_patterns.CHARACTER_CODES.search(written):
        return decode_value(AbstractValue(text, value.taints), "character codes")
    return next((part for part in used if part.get_label(TaintKind.DECODED)), value).with_taints(
        value.taints
    )


def _check_execution_sinks(
    state: AnalysisState, written: str, text: str, value: AbstractValue
) -> None:
    bare = _STRING.sub('""', written)
    code = (
        bare if state.recorder.context in (CodeContext.SCRIPT, CodeContext.CODE_BLOCK) else written
    )
    is_evaluated = (
        generic_patterns.EVALUATE.search(code)
        or generic_patterns.EVALUATING_WORD.search(bare)
        or generic_patterns.EVALUATING_CALL.search(written)
    )
    if is_evaluated or generic_patterns.INDIRECT_EVALUATE.match(text):
        check_execution_sink(state, value)
        if value.get_label(TaintKind.DECODED):
            state.interpret_code("", value)
        for command in _STRING.findall(text)[:3] if not value.taints else ():
            state.interpret_code("", AbstractValue(command[1:-1]))
    launches_argument = generic_patterns.LAUNCHER.search(_TYPE_NAME.sub("", bare))
    if launches_argument or generic_patterns.PROGRAM_CALL.match(bare):
        for word in _WORD.findall(text.lstrip(". "))[: 20 if launches_argument else 1]:
            if not sensitive_resources.DATA_FILE.search(word):
                check_execution_sink(state, state.get_written_content(AbstractValue(word)))
        if state.unpacked and (program := generic_patterns.PROGRAM_FILE.search(text)):
            execute_file(state, AbstractValue(normalize_path(program[0])))


def _check_file_sinks(state: AnalysisState, text: str, value: AbstractValue) -> None:
    program, _, arguments = text.lstrip("@& ").partition(" ")
    program = program.lower().removesuffix(".exe")
    if modification := system_modifications.classify_command(
        program, arguments.replace('"', ""), state.recorder
    ):
        apply_modification(state, modification)
    if saved := generic_patterns.SAVE.search(text):
        target = AbstractValue(saved[saved.lastindex or 0].strip("\"' "))
        output = (string[1:-1] for string in _STRING.findall(text) if target.text not in string)
        write_file(state, target, AbstractValue(next(output, UNKNOWN.text), value.taints))
    if generic_patterns.DELETE.match(text):
        delete_tree(state, join_values(_find_paths(text), "\n"))
    if program == "expand-archive":
        archive = join_values([state.get_written_content(path) for path in _find_paths(arguments)])
        unpack_archive(state, archive, normalize_path(arguments.rpartition(" ")[2].strip("'\"")))


def _fold_constant(text: str) -> str:
    """Return the value of `text` if it is a string, a word, or a table or path of those."""
    if _STRING.fullmatch(text) or _WORD.fullmatch(text):
        return text.strip("'\"")
    if text.startswith("@{"):  # Arguments, to be splatted.
        return re.sub(r"(?:@\{|;)? ?(\w+) ?= ?", r" -\1 ", text.rstrip("} "))
    if joins := generic_patterns.JOIN_PATH.match(text):
        parts = _WORD.findall(text[joins.end() :])
        return "/".join(part for part in parts if not part.startswith("-"))
    return UNKNOWN.text


def _expand_variables(state: AnalysisState, written: str) -> str:
    def expand_variable(match: re.Match[str]) -> str:
        value = state.generic_variables.get((match[1] or match[2]).lower(), EMPTY)
        return value.text[:500] if value.text and value.is_known else match[0]

    return _VARIABLE.sub(expand_variable, written, count=50)[: 2 * MAX_STATEMENT_CHARS]


def _find_addresses(statement: str) -> str:
    """Return every address that a request in `statement` may go to, one per line."""
    words = [path.text for path in _find_paths(statement)]
    addresses = [url for word in words for url in _URL.findall(word)]
    if not addresses:
        placeholder = "URL" if _PLACEHOLDER.search(statement) else ""
        return statement if "://" in statement else _find_host(statement) or placeholder
    return "\n".join(addresses + [word for word in words if _OTHER_ADDRESS.match(word)])


def _find_host(text: str) -> str:
    candidates = [text, *(string[1:-1] for string in _STRING.findall(text))]
    return next(filter(None, map(parse_host, candidates)), "")


def _find_paths(text: str) -> list[AbstractValue]:
    quoted = [string[1:-1] for string in _STRING.findall(text)]
    return [*map(AbstractValue, [*quoted, *_WORD.findall(_STRING.sub(" ", text))][:20])]
