"""Shell word expansion: quotes, parameters and substitutions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable

from msgspec.structs import replace
from tree_sitter import Node

from skill_tiers.scan.taint.decoding import make_literal, unescape_text
from skill_tiers.scan.taint.objects import read_variables
from skill_tiers.scan.taint.sensitive_resources import is_secret_path
from skill_tiers.scan.taint.sources import read_variable
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN_MARKER,
    AbstractValue,
    join_values,
    make_sequence,
    make_unknown,
)

_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_PLACEHOLDER = re.compile(
    r"(?<!<)<([^\W\d](?:[\w .:/-]|\|(?! |\w*sh\b)){0,60}(?<=[\w.]))>"
    r"(?![>~$&(]|/dev/)(?=(/etc/|[\w/])?)"
)
_DIRECTORY_NAME = re.compile(r"(?i)root|dir|path|mount|prefix|image")
_ARROW = re.compile(r"(?m)^([ \t]*+(?![\w/]*\b(?:echo|printf|cat|curl|wget) )[^\s|;&]++ ++)[-=]>")
"""As in the diagram `a -> b`."""
_WINDOWS_PATH = re.compile(r"(?i)^[a-z]:\\|^HK|%\\")
_ALTERNATIVE_EXPANSION = re.compile(r"\$\{\w+:?\+")
_DEFAULT_EXPANSION = re.compile(r"\$\{\w+:?[-=]")


class WordExpander(ABC):
    def __init__(self, state: AnalysisState, code: AbstractValue, base_offset: int) -> None:
        self.state = state
        self.code = code
        self.base_offset = base_offset
        self.output_substitutions: list[tuple[AbstractValue, Node]] = []
        """Each `>(command)` that waits for what is written to it."""

    @abstractmethod
    def visit_statement(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        """Interpret `node`, and return its standard output."""

    @abstractmethod
    def redirect_input(self, redirect: Node, stdin: AbstractValue) -> AbstractValue:
        """Return the standard input after applying `redirect`."""

    def get_source(self, node: Node) -> str:
        return self.code.text[node.start_byte : node.end_byte]

    def split_fields(self, node: Node) -> list[AbstractValue]:
        """Return the arguments that the word `node` expands to."""
        value = self.expand_word(node)
        if value.items:
            return list(value.items)
        splits = node.type in ("simple_expansion", "expansion", "command_substitution")
        if (splits or "IFS" in self.get_source(node)) and " " in value.text:
            return [AbstractValue(part, value.taints) for part in value.text.split()[:100]]
        return [value]

    def expand_word(self, node: Node) -> AbstractValue:
        if visitor := WORD_VISITORS.get(node.type):
            return visitor(self, node)
        return AbstractValue(self.get_source(node))

    def expand_unquoted(self, node: Node) -> AbstractValue:
        text = self.get_source(node)
        if "\\" in text and not _WINDOWS_PATH.search(text):
            text = re.sub(r"\\(.)", r"\1", text)
        return AbstractValue(text)

    def expand_raw_string(self, node: Node) -> AbstractValue:
        text = self.get_source(node)[1:-1]
        return (
            AbstractValue(text, self.code.taints) if UNKNOWN_MARKER in text else AbstractValue(text)
        )

    def expand_ansi_c_string(self, node: Node) -> AbstractValue:
        written = self.get_source(node)[2:-1]
        return make_literal(written, unescape_text(written))

    def expand_string(self, node: Node) -> AbstractValue:
        return self.interpolate_range(node, node.start_byte + 1, node.end_byte - 1)

    def interpolate_range(self, node: Node, start: int, end: int) -> AbstractValue:
        parts = []
        for child in node.named_children:
            if child.type in WORD_VISITORS:
                lead = len(self.get_source(child)) - len(self.get_source(child).lstrip())
                parts += [
                    self.unescape_range(start, child.start_byte + lead),
                    self.expand_word(child),
                ]
                start = child.end_byte
        return join_values(
            [part for part in [*parts, self.unescape_range(start, end)] if part != EMPTY]
        )

    def unescape_range(self, start: int, end: int) -> AbstractValue:
        text = self.code.text[start:end]
        return AbstractValue(re.sub(r'\\(["$`\\])|\\\n', r"\1", text) if "\\" in text else text)

    def expand_concatenation(self, node: Node) -> AbstractValue:
        return join_values([self.expand_word(child) for child in node.children])

    def expand_array(self, node: Node) -> AbstractValue:
        return make_sequence([self.expand_word(child) for child in node.named_children])

    def expand_parameter(self, node: Node) -> AbstractValue:
        written = self.get_source(node).strip()
        if written.startswith("${!") and (names := self.state.variables.get(written[3:-1])):
            return read_variables(self.state, names)
        match = _VARIABLE.match(written)
        name = match[1] if match else written.strip("${}")
        if _ALTERNATIVE_EXPANSION.match(written):
            return self.expand_alternative(node)
        fallback = [self.expand_word(child) for child in node.named_children[1:]]
        if name in self.state.variables:
            return self.state.variables[name]
        if name.startswith("_"):
            is_clean = node.start_byte == 0 and self.code.has_clean_prefix
            return AbstractValue(f"${{{name}}}", EMPTY.taints if is_clean else self.code.taints)
        value = AbstractValue(" ") if name == "IFS" else read_variable(self.state, name)
        if fallback and _DEFAULT_EXPANSION.match(written) and not value.is_known:
            value = join_values(fallback).with_taints(value.taints)
            if written.removeprefix(f"${{{name}").startswith(("=", ":=")):
                self.state.variables[name] = value
        return value

    def expand_alternative(self, node: Node) -> AbstractValue:
        """Return the words of `${name:+words}`, which holds nothing else of the variable."""
        fields: list[list[AbstractValue]] = [[]]
        for child in node.named_children[1:]:
            for part in child.children if child.type == "concatenation" else [child]:
                value = self.expand_word(part)
                first, *rest = (
                    map(AbstractValue, value.text.split(" ")) if part.type == "word" else [value]
                )
                if self.code.text[part.start_byte - 1] == " ":
                    fields.append([])
                fields[-1].append(first)
                fields += ([word] for word in rest)
        words = [word for word in map(join_values, fields) if word != EMPTY]
        return replace(join_values(words, " "), items=tuple(words)) if words else EMPTY

    def substitute_command(self, node: Node) -> AbstractValue:
        directory = self.state.working_directory
        outputs = [
            self.redirect_input(child, EMPTY)
            if child.type == "file_redirect"
            else self.visit_statement(child, self.state.stdin)
            for child in node.named_children
        ]
        self.state.working_directory = directory
        output = join_values(outputs, "\n")
        return output if output.text else make_unknown(self.base_offset + node.start_byte, output)

    def substitute_process(self, node: Node) -> AbstractValue:
        name = f"{UNKNOWN_MARKER}{self.base_offset + node.start_byte}}}"
        if self.code.text[node.start_byte] == ">":
            self.output_substitutions.append((AbstractValue(name), node))
        else:
            self.state.files[name] = self.substitute_command(node)
        return AbstractValue(name)


WORD_VISITORS: dict[str, Callable[[WordExpander, Node], AbstractValue]] = {
    "word": WordExpander.expand_unquoted,
    "raw_string": WordExpander.expand_raw_string,
    "ansi_c_string": WordExpander.expand_ansi_c_string,
    "string": WordExpander.expand_string,
    "concatenation": WordExpander.expand_concatenation,
    "array": WordExpander.expand_array,
    "simple_expansion": WordExpander.expand_parameter,
    "expansion": WordExpander.expand_parameter,
    "command_substitution": WordExpander.substitute_command,
    "process_substitution": WordExpander.substitute_process,
}


def mask_placeholders(code: str) -> str:
    """Return a document's `code` with each `<placeholder>` as a plain word, and without arrows.

    A pair of redirections stays as it is if it reads a sensitive file or one that `code` writes.
    """

    def mask(match: re.Match[str]) -> str:
        name = match[1]
        is_written = re.search(rf"(?:-[oO]|--output|[>/]|tee) *{re.escape(name)}(?![\w>.-])", code)
        writes_config = match[2] == "/etc/" and not _DIRECTORY_NAME.search(name)
        if writes_config or is_secret_path(name) or (is_written and match[2]):
            return match[0]
        return f"_{re.sub(r'[ |]', '_', name)}_"

    return _PLACEHOLDER.sub(mask, _ARROW.sub(r"\1  ", code), count=200)
