"""Select the front end for code by its content. A suffix or a fence label only breaks ties."""

import re

from skill_tiers.scan.frontends import generic, generic_patterns, prefilters, python
from skill_tiers.scan.frontends.javascript import JavaScriptInterpreter
from skill_tiers.scan.frontends.lines import analyze_lines
from skill_tiers.scan.frontends.shell import ShellInterpreter
from skill_tiers.scan.patterns import Pattern, SearchableText
from skill_tiers.scan.taint.interpreters import INTERPRETER_LANGUAGES
from skill_tiers.scan.taint.programs import normalize_program_name
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import AbstractValue

_LABELS = {
    "shell": "sh bash bats zsh ksh fish shell console terminal command shell-session !",
    "python": "py pyw python python3 pth",
    "javascript": "js mjs cjs jsx ts mts cts tsx javascript typescript node",
    "generic": "ps1 psm1 powershell pwsh bat cmd batch rb ruby pl perl php lua vbs go r",
}
LANGUAGE_BY_LABEL = {
    label: language for language, labels in _LABELS.items() for label in labels.split()
}
_LINE_PREFIXES = {
    "python": r"import \w|from [\w.]+ import |def \w+\(|exec\(|os\.\w+\(|.*__import__",
    "javascript": r"(?:const|let|var) [\w{]|import .* from |(?:eval|fetch|require)\(|\(async",
    "make": r"[\w.%/-]{1,80}:.*\n\t\S",
    "shell": r"\w+=\S|set -\w|(?:fi|done)$|(?:curl|wget|echo|cat|export) |FROM \S+(?: AS \w+)?$",
    "generic": r"(?:my )?\$\w+ = |param ?\(|require ['\"]"
    r"|use (?:strict|LWP)|package main|@echo off",
}
"""Patterns for how a line of each language may start."""
_LANGUAGE_PATTERNS = {
    name: Pattern(rf"^[ \t]*(?:{prefix})", flags=re.MULTILINE)
    for name, prefix in _LINE_PREFIXES.items()
}
_HTML_SCRIPT = Pattern(r"<script\b[^<>]{0,200}>((?:[^<]++|<(?!/?script))*+)</script")
"""The body of an HTML page's script."""
_COMMENTS = Pattern(r"^[ \t]*(?:#|//|/?\*).*\n|^\n", flags=re.MULTILINE)
_ENGLISH_OR_YAML = Pattern(
    r"^(?:[A-Z][a-z]+ [a-z]+ |---$|[\w-]+:\s|[-*] |\d\. )", flags=re.MULTILINE
)
"""A line that no script has. It is needed because almost any text parses as shell."""


def analyze_code(state: AnalysisState, language: str, code: str, base_offset: int) -> bool:
    """Analyze `code` as `language` or else as a guessed language; return whether it parsed."""
    if analyze_as_language(state, language, AbstractValue(code), base_offset):
        return True
    guesses = (guess for guess in _guess_languages(code) if guess != language)
    if any(
        analyze_as_language(state, guess, AbstractValue(code), base_offset, is_strict=True)
        for guess in guesses
    ):
        return True
    if language:
        text = SearchableText(code)
        if language != "shell" or text.contains(generic_patterns.PREFILTER):
            generic.analyze_statements(state, AbstractValue(code), base_offset)
        analyze_lines(state, text, base_offset)
    return False


def analyze_nested_code(state: AnalysisState, language: str, code: AbstractValue) -> None:
    """Analyze code that other code holds in a string."""
    parsed = analyze_as_language(
        state, language or next(iter(_guess_languages(code.text)), ""), code, 0
    )
    if not parsed or language == "generic":
        analyze_lines(state, SearchableText(code.text))


def analyze_as_language(
    state: AnalysisState,
    language: str,
    code: AbstractValue,
    base_offset: int,
    *,
    is_strict: bool = False,
) -> bool:
    """Analyze `code` as `language`, and return whether it parsed without errors.

    Code with syntax errors is still analyzed unless `is_strict`.
    """
    interpreter: ShellInterpreter | JavaScriptInterpreter
    match language:
        case "python":
            if module := python.parse_module(code.text):
                python.PythonInterpreter(state, code.text, base_offset).interpret_module(module)
            return module is not None
        case "make":
            interpreter = ShellInterpreter(
                state, AbstractValue(_convert_makefile_to_shell(code.text)), base_offset
            )
        case "html":
            for script in _HTML_SCRIPT.finditer(code.text):
                if SearchableText(script[1]).contains(prefilters.CALL):
                    JavaScriptInterpreter(
                        state, script[1], base_offset + script.start(1)
                    ).interpret_program()
            return False  # The rest is a document.
        case "generic" | "shell" if is_strict and _ENGLISH_OR_YAML.search(code.text):
            return False
        case "generic":
            generic.analyze_statements(state, code, base_offset)
            return True
        case "shell":
            interpreter = ShellInterpreter(state, code, base_offset)
        case "javascript":
            interpreter = JavaScriptInterpreter(state, code.text, base_offset)
        case _:
            return False
    if not (is_strict and interpreter.tree.has_error):
        interpreter.interpret_program()
    return not interpreter.tree.has_error


def _convert_makefile_to_shell(makefile: str) -> str:
    """Return the variables and recipes of `makefile` as shell code, at the same offsets."""

    def convert_line(match: re.Match[str]) -> str:
        setting = f"{match[1]}='{match[2]}'" if match[1] and "$" not in match[2] else ""
        return setting.ljust(len(match[0]))[: len(match[0])]

    recipes = re.sub(r"(?m)^(?!\t)(?:(\w+) [:?]?= (.*)|.*)", convert_line, makefile)
    return re.sub(r"\$\((\w+)\)", r"${\1}", recipes).replace("$$", " $")


def get_shebang_language(content: str) -> str:
    """Return the language that the `#!` line of `content` names, or an empty string."""
    if not content.startswith("#!"):
        return ""
    names = map(normalize_program_name, content[2:200].partition("\n")[0].split())
    return next(
        (INTERPRETER_LANGUAGES[name] for name in names if name in INTERPRETER_LANGUAGES), ""
    )


def _guess_languages(content: str) -> list[str]:
    if declared := get_shebang_language(content):
        return [declared]
    prefix = _COMMENTS.sub("", content[:20_000])[:1_000]
    if prefix.lstrip().startswith(("<", "---", "\\", "%")):
        return ["generic"] if "<?php" in prefix else ["html"]
    return [name for name, pattern in _LANGUAGE_PATTERNS.items() if pattern.search(prefix)]
