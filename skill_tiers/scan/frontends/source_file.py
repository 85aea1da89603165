"""Analyze all the code in one file."""

import re

from skill_tiers.scan.detections import CodeContext
from skill_tiers.scan.frontends import config, prefilters
from skill_tiers.scan.frontends.dispatch import (
    LANGUAGE_BY_LABEL,
    analyze_as_language,
    analyze_code,
    get_shebang_language,
)
from skill_tiers.scan.frontends.document import analyze_document, is_dockerfile
from skill_tiers.scan.frontends.javascript import JavaScriptInterpreter
from skill_tiers.scan.frontends.lines import analyze_lines_at
from skill_tiers.scan.frontends.python import PythonInterpreter
from skill_tiers.scan.frontends.uncertainty import lower_uncertain_flows
from skill_tiers.scan.patterns import SearchableText
from skill_tiers.scan.taint.local_files import MAX_GLUE_CHARS, CodeRelevance
from skill_tiers.scan.taint.sources import read_variable
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import AbstractValue

MAX_PYTHON_CHARS = 1_000_000
"""Python is parsed whole up to this length, since an excerpt of it is seldom valid."""
MAX_CONSTANTS_CHARS = 4_000
"""A module up to this length that holds a URL may define an address for its importers."""
_MODULE_INTERPRETERS: dict[str, type[PythonInterpreter | JavaScriptInterpreter]] = {
    "python": PythonInterpreter,
    "javascript": JavaScriptInterpreter,
}

_UNFILTERED_LANGUAGES = ("shell", "generic")
"""These can spell a command in too many ways for a prefilter to be sound."""
_VARIABLE = re.compile(r"[A-Z0-9_]+")


def analyze_file(state: AnalysisState, text: SearchableText, suffix: str) -> bool:
    """Analyze the code in `text`, and return whether it is a program, not a document or data."""
    language = get_shebang_language(text.text) or LANGUAGE_BY_LABEL.get(suffix, "")
    for start, end in text.find_spans(prefilters.KEY_VARIABLE):
        read_variable(state, _VARIABLE.findall(text.text, start, end + 20)[0])
    state.is_image_build = not language and is_dockerfile(text.text)
    is_code = _needs_parsing(state, text, language) and _analyze_as_program(state, text, language)
    if not (is_code or language):
        analyze_document(state, text)
        return False
    lower_uncertain_flows(state, text, language)
    with state.recorder.in_context(CodeContext.STRING_LITERAL):
        offsets = text.find_offsets(*prefilters.PLAIN_LINES)
        analyze_lines_at(state, text, offsets, len(text.text))
    return True


def _needs_parsing(state: AnalysisState, text: SearchableText, language: str) -> bool:
    """Return whether `text` or its imports match a prefilter. If none does, ignore imports."""
    if language in _UNFILTERED_LANGUAGES:
        return True
    if not language:
        return any(map(text.contains, (*prefilters.ANY, prefilters.INSTALL_HOOK)))
    if _has_source_or_sink(text):
        return True
    is_parsed = any(map(text.contains, prefilters.PROGRAM))
    if (local_files := state.local_files) and (is_parsed or len(text.text) <= MAX_GLUE_CHARS):
        imports = local_files.find_imports(state.file_name, language, text.text)
        if local_files.get_relevance(imports, language) is CodeRelevance.SOURCE_OR_SINK:
            return True
    if not text.contains(prefilters.KEY_VARIABLE):
        state.local_files = None
    return is_parsed


def classify_relevance(code: str) -> CodeRelevance:
    text = SearchableText(code)
    if _has_source_or_sink(text):
        return CodeRelevance.SOURCE_OR_SINK
    may_define_address = len(code) < MAX_CONSTANTS_CHARS and "://" in code
    is_relevant = may_define_address or any(
        map(text.contains, (prefilters.NETWORK_CALL, prefilters.KEY_VARIABLE))
    )
    return CodeRelevance.NETWORK_OR_CONSTANTS if is_relevant else CodeRelevance.NONE


def _analyze_as_module(state: AnalysisState, content: str, language: str) -> bool:
    """Take the file's results from the module cache, and return whether it parsed.

    This way a file that others import is interpreted only once.
    """
    interpreter_class = _MODULE_INTERPRETERS.get(language)
    if not (interpreter_class and state.local_files):
        return False
    module = state.local_files.load_module(
        state.file_name,
        language,
        lambda code: interpreter_class.interpret_source(
            state.make_module_state(state.file_name), code
        ),
    )
    if module is None or module.source != content:
        return False
    if isinstance(module, JavaScriptInterpreter) and module.tree.has_error:
        return False
    state.recorder.result.update(module.state.recorder.result)
    return True


def _has_source_or_sink(text: SearchableText) -> bool:
    return text.contains(prefilters.COMMAND) or text.contains(prefilters.CALL)


def _analyze_as_program(state: AnalysisState, text: SearchableText, language: str) -> bool:
    """Analyze `text` as JSON or code, and return whether all of it parsed as a program."""
    content = text.text
    if config.analyze_json(state, content):
        return False
    may_be_markdown = not language and "```" in content
    if len(content) > (MAX_PYTHON_CHARS if language == "python" else prefilters.MAX_PARSED_CHARS):
        if language == "javascript":  # Its parser recovers from the cuts, so no fallback is needed.
            for start, end in prefilters.find_excerpts(text, prefilters.PROGRAM):
                analyze_as_language(state, language, AbstractValue(content[start:end]), start)
        elif not may_be_markdown:
            for start, end in prefilters.find_excerpts(text):
                analyze_code(state, language, content[start:end], start)
        return False
    if _analyze_as_module(state, content, language):
        return True
    if not may_be_markdown and analyze_code(state, language, content, 0):
        return True
    # Python may open with a docstring that looks like anything, and no document parses as Python.
    return (
        not language
        and text.contains(prefilters.CALL)
        and analyze_as_language(state, "python", AbstractValue(content), 0)
    )
