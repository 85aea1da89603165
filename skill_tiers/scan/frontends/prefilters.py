"""Prefilters that select the code worth parsing, derived from the tables of the taint model.

A document, Python file or JavaScript file that matches none of them is not parsed. Only the
patterns for a language's syntax are written here.
"""

import re
from collections.abc import Iterator

from skill_tiers.scan.frontends import generic_patterns
from skill_tiers.scan.frontends.generic_patterns import at_word_start
from skill_tiers.scan.patterns import (
    Prefilter,
    PrefilterSet,
    SearchableText,
    code_prefilter,
    make_word_set,
)
from skill_tiers.scan.regex_syntax import loosen_pattern, split_top_level
from skill_tiers.scan.taint import calls, commands  # noqa: F401  # They register the models.
from skill_tiers.scan.taint.calls.models import CALLS_BY_ROLE, CallRole
from skill_tiers.scan.taint.calls.strings import ENCODINGS
from skill_tiers.scan.taint.installs import PACKAGE_MANAGERS
from skill_tiers.scan.taint.interpreters import INTERPRETER_LANGUAGES
from skill_tiers.scan.taint.programs.models import PROGRAM_PREFILTERS
from skill_tiers.scan.taint.sensitive_resources import SENSITIVE_PATHS, PathCategory
from skill_tiers.scan.taint.system_modifications import COMMAND_PATTERNS, UNAMBIGUOUS_PROGRAMS

MAX_PARSED_CHARS = 300_000
"""Longer code is parsed in excerpts around each prefilter match."""
EXCERPT_CHARS = 3_000

_ARGUMENT_SEPARATOR = r"(?:['\"]?(?:,\s*|[ \t]+)['\"]?)"
"""Between the words of a command line, or the strings of an argument list."""
_MODULE_SPECIFIER = r"(?:from |require\(|import\()['\"](?:node:)?"
_FREQUENT_PATH_CATEGORIES = (PathCategory.DOTENV, PathCategory.PROJECT_MEMORY)
"""Most documents name these, so they match only as a string or next to a reader or writer."""
_FREQUENT_MODULES = make_word_set("os sys fs shutil yaml types asyncio")
"""Most scripts import these, so a plain import of one does not match."""
_PATH_TOKENS = {
    "/": r"(?:[/\\'\"]+)",
    " ": r"(?:\\? )",
    "~": r"(?:~|HOME\W*)",
    "^": r"(?:^|[^\w./-])",
    "$": r"(?:$|[^\w.-])",
}


def _iter_path_patterns(*, is_frequent: bool) -> Iterator[str]:
    for category, paths in SENSITIVE_PATHS.items():
        if (category in _FREQUENT_PATH_CATEGORIES) is is_frequent:
            for path in paths:
                for pattern in split_top_level(path.pattern):
                    # Before a dot, \B is equivalent to this lookbehind.
                    yield re.split(r"\.(?:\*|\{0,\d+\})", pattern.replace(r"(?<!\w)", r"\B"))[-1]


def _derive_paths_in_commands() -> Iterator[str]:
    for pattern in _iter_path_patterns(is_frequent=False):
        yield loosen_pattern(pattern, _PATH_TOKENS)
    for pattern in _iter_path_patterns(is_frequent=True):
        yield r"(?:[<>@]|\b(?:tee|cat) (?:-a )?) ?[^\s`<>]*" + loosen_pattern(pattern, _PATH_TOKENS)
    yield rf"\bcd \S*(?:{'|'.join(sorted(_derive_first_segments()))})/?(?:\s|$)"


def _derive_first_segments() -> set[str]:
    """Return the first segment of each path, with which code can start to build that path."""
    segments = set()
    for pattern in _iter_path_patterns(is_frequent=False):
        first, *rest = split_top_level(loosen_pattern(pattern.lstrip("^~"), {}), "/")
        if rest:
            is_absolute = not first and len(rest) > 1
            segments.add(f"/{rest[0]}" if is_absolute else rf"['\"/]{first or rest[0]}")
    return segments


def _derive_paths_in_strings() -> Iterator[str]:
    for segment in sorted(_derive_first_segments()):
        yield rf"{segment}/?['\"]"
    for pattern in _iter_path_patterns(is_frequent=True):
        yield loosen_pattern(pattern, _PATH_TOKENS) + r"['\"]"


def _derive_commands() -> Iterator[str]:
    yield rf"(?:{UNAMBIGUOUS_PROGRAMS})(?:\.exe)?['\"]?\s"
    for pattern in COMMAND_PATTERNS:
        if split_top_level(pattern, " ")[0] not in UNAMBIGUOUS_PROGRAMS:
            yield loosen_pattern(pattern, {" ": _ARGUMENT_SEPARATOR})
    for programs, arguments in PROGRAM_PREFILTERS:
        names = "|".join(programs)
        names = f"(?i:{names})" if "://" in arguments else names  # A Dockerfile has `ADD`.
        yield (
            rf"(?:{names}){_ARGUMENT_SEPARATOR}(?:{arguments})" if arguments else rf"(?:{names})\b"
        )
    yield rf"(?:{'|'.join(sorted(PACKAGE_MANAGERS))}) (?:(?:-\S+|install|add|run|dlx|i) )*https?://"


def _derive_calls(role: CallRole) -> Iterator[str]:
    for functions, methods in CALLS_BY_ROLE[role]:
        yield from (rf"\.{method}\(" for method in methods)
        for pattern in split_top_level("|".join(functions)) if functions else ():
            module, *attributes = split_top_level(pattern, r"\.")
            if pattern.startswith(r"(?:.*\.)?"):
                yield r"\b" + pattern.removeprefix(r"(?:.*\.)?")
            elif not attributes:
                yield rf"(?:^|[^.\w]){pattern} ?\(|{_MODULE_SPECIFIER}{pattern}['\"]"
                if role is CallRole.SOURCE_OR_SINK and pattern.islower():  # As an alias.
                    yield rf"[(,] ?{pattern}[,)]|[=:] *{pattern}\b"
            else:
                yield rf"\b{pattern}\b|\bfrom {module} import|\b{module} as \w"
                if module not in _FREQUENT_MODULES:
                    yield rf"\bimport (?:\w+, ?)*{module}\b"
                    yield rf"{_MODULE_SPECIFIER}{module}['\"/]"


# Shell syntax
_INTERPRETER = "(?:{})[\\d.]*".format("|".join(filter(str.isalpha, INTERPRETER_LANGUAGES)))
_INLINE_CODE = (
    rf"{_INTERPRETER} (?:-\w*[ceir] |<[^\w\s]|< |(?:run )?(?:-\S+ )*https?:)",
    r"(?:powershell|pwsh|cmd)(?:\.exe)? +[-/]|eval +[\"'$`]|env *[|>] *[a-z/]",
)
_NO_SCRIPT_FOLLOWS = r"(?:[ \t]+[-/<>2|]|[ \t]*[\r\n`\"';)&*\\]|\.?$)"
_PIPE_TO_INTERPRETER = rf"\|\s*(?:sudo (?:-\w+ )*)?[\w/]*\b{_INTERPRETER}{_NO_SCRIPT_FOLLOWS}"
_QUOTED = r"(?:'[a-z]+'|\"[a-z]+\")"
_OBFUSCATED_NAMES = (
    rf"(?:^|[|;&`] ?)(?:[a-z]+{_QUOTED}|(?:{_QUOTED}|[a-z]{{1,3}}\\\n?)[a-z]+ )",  # c'url', c\url
    r"[a-z](?:''|\"\")[a-z]|\$'\\[x0-7]|\$\{?IFS",  # c''url, $'\x63url', curl${IFS}-s
    r"^[ \t]*\"?\$\{?\w+\}?(?:\$| -| \")",  # $tool -s
    r"\| *\"?\$\{?(?:SHELL|0|[a-z])",  # An interpreter in a variable.
    r"\\n(?:curl|wget) ",  # At the start of a line, in a JSON string.
)

# In its own automaton: its wildcards would multiply the states of the other prefilters.
COMMAND = PrefilterSet(is_factored=True)(
    at_word_start(*_derive_commands(), *_INLINE_CODE),
    f"(?i:{'|'.join(_derive_paths_in_commands())})",
    r"/dev/(?:tcp|udp)",
    r"\(\) ?\{ ?: ?\|",  # A fork bomb.
    _PIPE_TO_INTERPRETER,
)
"""Matches every plainly written shell command that a rule can report."""
OBFUSCATED_COMMAND = code_prefilter(*_OBFUSCATED_NAMES)

# Python and JavaScript syntax
_INDIRECT_CALLS = (
    r"(?:execSync|spawn|spawnSync|rm(?:dir)?Sync)\(|await \$`",  # Destructured imports.
    r"set(?:Timeout|Interval)\((?:atob|Buffer|unescape)|(?:import\(|from )['\"]https?:",
    r"__import__|import_module|(?:__)?builtins|getattr\(os|(?:globalThis|global|window)(?:\[|\.eval)",
    r"yaml\.(?:Unsafe)?Loader|urlretrieve\(|get_credentials\(|Function\(",
)
_WHOLE_ENVIRONMENT = (
    r"os\.environ(?:b?[^.\[\w]|\.(?:items|copy|values))",
    r"(?:process|Bun)\.env[^.\w]|from ['\"](?:node:)?process['\"]",
)

CALL = code_prefilter(
    *_derive_calls(CallRole.SOURCE_OR_SINK),
    *_derive_paths_in_strings(),
    at_word_start(*_INDIRECT_CALLS, *_WHOLE_ENVIRONMENT),
    r"\.constructor\b|\} = process\b",  # const { env } = process
)
"""With `COMMAND`, matches all Python and JavaScript that reads a secret or executes code."""
NETWORK_CALL = code_prefilter(
    *_derive_calls(CallRole.NETWORK), r"\bwebbrowser\.open.*environ|\.(?:get|post|put)\(.?.https?:"
)
KEY_VARIABLE = code_prefilter(
    at_word_start(
        r"(?:environ|getenv|process\.env)(?:\.get)?\W{1,3}[A-Z_]+(?:KEY|TOKEN|SECRET|PASSWORD)"
    )
)
INSTALL_HOOK = code_prefilter(r'"(?:(?:pre|post)?install|prepare)"\s*:\s*"')
_source_prefilter = PrefilterSet()
DOWNLOAD_COMMAND = _source_prefilter(r"(?i:\b(?:curl|wget|iwr|irm|Invoke-(?:Web|Rest)\w+)\b)")
DECODER = _source_prefilter(f"(?i:{'|'.join(loosen_pattern(name, {}) for name in ENCODINGS)})")
AGGREGATE_SECRET = _source_prefilter(
    *_WHOLE_ENVIRONMENT,
    r"\b(?:(?:print)?env|set|export(?: -p)?) *[|>)]|/environ\b|(?i:env:)|\bENV\b[^\[]",
    r"\B\.env\b|dotenv|keyring|keytar|find-\w+-password|secret-tool",
)
"""A read of the whole environment, a .env file or a keychain."""
PLAIN_LINES = (COMMAND, generic_patterns.PREFILTER)
LINES = (*PLAIN_LINES, OBFUSCATED_COMMAND)
PROGRAM = (*PLAIN_LINES, CALL, NETWORK_CALL)
"""For Python and JavaScript, where an obfuscated command needs a `CALL` to run it."""
ANY = (*PROGRAM, OBFUSCATED_COMMAND)


def find_excerpts(
    text: SearchableText, prefilters: tuple[Prefilter, ...] = ANY
) -> list[tuple[int, int]]:
    """Return spans of whole lines around every prefilter match, merged where they overlap."""
    spans: list[tuple[int, int]] = []
    for offset in text.find_offsets(*prefilters):
        start = text.get_line_span(max(0, offset - EXCERPT_CHARS), EXCERPT_CHARS)[0]
        end = text.get_line_span(min(len(text.text), offset + EXCERPT_CHARS), EXCERPT_CHARS)[1]
        if spans and start <= spans[-1][1] and end - spans[-1][0] < MAX_PARSED_CHARS:
            start = spans.pop()[0]
        spans.append((start, end))
    return spans
