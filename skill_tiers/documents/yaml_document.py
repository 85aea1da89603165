"""A YAML parser that locates every value and limits nesting and alias expansion."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from skill_tiers.core.errors import InvalidFileError
from skill_tiers.core.findings import Problem
from skill_tiers.core.source import Location, Source
from skill_tiers.documents.source_files import MAX_NESTING_DEPTH

MAX_VALUE_COUNT = 1_000_000
"""After aliases are expanded."""

_STRING_TAGS = (":timestamp", ":binary")
_NON_ASCII_SPACE = re.compile(r"^(?: *|[ -]*[\w-]+:)[\xa0\u3000]", re.MULTILINE)
_UNSUPPORTED_TAGS = (":set", ":omap", ":pairs")
_POSSIBLE_NON_STRING = re.compile(r"(?i:true|false|null)|~?|<<|[-+.\d][^:]*")


class YamlLimitError(InvalidFileError):
    """The YAML may be valid, but is over a limit on its depth or size."""


class _JsonCompatibleLoader(yaml.CSafeLoader):
    """Constructs only JSON types, so that one schema validates both formats."""

    may_have_duplicate_keys = False

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                key.tag = "tag:yaml.org,2002:str"
        mapping = super().construct_mapping(node, deep)
        self.may_have_duplicate_keys |= len(mapping) < len(node.value)
        return mapping

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        """Return a node's tag. As in YAML 1.2, `no`, `off`, `=` and `12:30` are strings."""
        if kind is yaml.ScalarNode and not _POSSIBLE_NON_STRING.fullmatch(value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


_JsonCompatibleLoader.yaml_constructors = {
    tag: _JsonCompatibleLoader.construct_yaml_str
    if str(tag).endswith(_STRING_TAGS)
    else constructor
    for tag, constructor in _JsonCompatibleLoader.yaml_constructors.items()
    if not str(tag).endswith(_UNSUPPORTED_TAGS)
}


@dataclass(frozen=True, eq=False)
class YamlDocument:
    source: Source
    data: Any
    text: str
    """The parsed text: the source, or a replacement for its first lines."""
    may_have_duplicate_keys: bool

    def locate(self, *keys: str | int) -> Location:
        return self.locate_node(self._find_nodes(keys)[1])

    def locate_key(self, *keys: str | int) -> Location:
        return self.locate_node(self._find_nodes(keys)[0])

    def get_written_scalar(self, *keys: str | int) -> str | None:
        """Return the scalar at `keys` before its conversion to a type, or None if there is none."""
        node = self._find_nodes(keys)[1]
        return str(node.value) if isinstance(node, yaml.ScalarNode) else None

    def find_duplicate_keys(self) -> list[tuple[str, Location]]:
        duplicates = []
        pending, visited = [self.root_node] if self.may_have_duplicate_keys else [], set()
        while pending:
            node = pending.pop()
            if id(node) in visited:
                continue
            visited.add(id(node))
            if isinstance(node, yaml.SequenceNode):
                pending += node.value
            elif isinstance(node, yaml.MappingNode):
                seen = set()
                for key, value in node.value:
                    if key.value in seen:
                        duplicates.append((key.value, self.locate_node(key)))
                    seen.add(key.value)
                    pending.append(value)
        return duplicates

    def __getstate__(self) -> dict[str, Any]:
        # The parser's marks cannot be pickled.
        return {name: value for name, value in vars(self).items() if name != "root_node"}

    @cached_property
    def root_node(self) -> yaml.Node | None:
        root: yaml.Node | None = yaml.compose(self.text, _JsonCompatibleLoader)
        return root

    def _find_nodes(self, keys: tuple[str | int, ...]) -> tuple[yaml.Node | None, yaml.Node | None]:
        key_node = node = self.root_node
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                pairs = [pair for pair in node.value if pair[0].value == key]
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                pairs = [(item, item) for item in node.value[key : key + 1]]
            else:
                pairs = []
            if not pairs:
                break
            key_node, node = pairs[-1]
        return key_node, node

    def locate_node(self, node: yaml.Node | None) -> Location:
        if node is None:
            return self.source.at(0)
        return _locate_mark(self.source, self.text, node.start_mark, node.end_mark)


def parse_yaml(source: Source, text: str | None = None) -> YamlDocument:
    """Parse `source`, or `text` in place of its first lines. Raises `InvalidFileError`."""
    text = source.text if text is None else text
    try:
        _check_limits(source, text)
        loader = _JsonCompatibleLoader(text)
        return YamlDocument(source, loader.get_single_data(), text, loader.may_have_duplicate_keys)
    except yaml.MarkedYAMLError as error:
        error_type = YamlLimitError if _is_too_deep(error) else InvalidFileError
        raise error_type(_describe_syntax_error(error, source, text)) from None
    except yaml.reader.ReaderError as error:
        character = chr(int(error.character))
        message = f"invalid YAML: it contains the control character U+{ord(character):04X}"
        location = source.at(max(source.text.find(character), 0), 1)
        raise InvalidFileError(Problem(location, message, "Remove it.")) from None
    except (ValueError, LookupError, AttributeError) as error:
        # PyYAML lets these out for a scalar that does not fit its tag, such as `!!int x` or `0x_`.
        message = f"invalid YAML: a value does not fit its type ({error})"
        raise InvalidFileError(Problem(source.at(0), message, "Put the value in quotes.")) from None


def _check_limits(source: Source, text: str) -> None:
    """Raise `InvalidFileError` if `text` nests too deeply or expands to too many values.

    It reads parser events, because constructing deep or recursive nodes would crash.
    """
    if "&" not in text and sum(map(text.count, "[{:-?,")) <= MAX_NESTING_DEPTH // 2:
        return  # No anchor, and too little punctuation to come near a limit.
    sizes: dict[str | None, tuple[int, int]] = {}
    parents: list[tuple[str | None, int, int]] = []
    values = max_depth = 0
    for event in yaml.parse(text, _JsonCompatibleLoader):
        if isinstance(event, yaml.ScalarEvent):
            values += 1
            sizes[event.anchor] = (1, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            parents.append((event.anchor, values, max_depth))
            sizes[event.anchor] = (MAX_VALUE_COUNT, 0)  # An alias of its own parent never ends.
            values, max_depth = values + 1, len(parents)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start_value_count, outer_max_depth = parents.pop()
            sizes[anchor] = (values - start_value_count, max_depth - len(parents))
            max_depth = max(max_depth, outer_max_depth)
        elif isinstance(event, yaml.AliasEvent):
            size, depth = sizes.get(event.anchor, (0, 0))
            values, max_depth = values + size, max(max_depth, len(parents) + depth)
        if max_depth > MAX_NESTING_DEPTH:
            message = f"this YAML nests deeper than the limit of {MAX_NESTING_DEPTH} levels"
        elif values > MAX_VALUE_COUNT:
            message = f"this YAML and its aliases are over the limit of {MAX_VALUE_COUNT:,} values"
        else:
            continue
        raise YamlLimitError(
            Problem(
                _locate_mark(source, text, event.start_mark), message, "Simplify its structure."
            )
        )


def _is_too_deep(error: yaml.MarkedYAMLError) -> bool:
    """Return whether libyaml's own depth limit raised `error`. It has no error codes."""
    return "nesting depth" in (error.problem or "")


def _describe_syntax_error(error: yaml.MarkedYAMLError, source: Source, text: str) -> Problem:
    is_unclosed_quote = "quoted scalar" in (error.context or "") and "escape" not in (
        error.problem or ""
    )
    location = _locate_mark(
        source, text, error.context_mark if is_unclosed_quote else error.problem_mark
    )
    cause = error.problem or "it cannot be parsed"
    if is_unclosed_quote:
        cause, help = "a quote is never closed", "Close it."
    elif space := _NON_ASCII_SPACE.search(text):
        location = source.at_line(text.count("\n", 0, space.start()) + 1)
        cause, help = "a no-break or wide space stands for a plain one", "Type a plain space."
    elif "\t" in location.excerpt[: location.column]:
        cause, help = "a tab in the indentation", "Indent with spaces."
    elif "mapping values are not allowed" in cause:
        cause, help = "a value contains ': ' without quotes", "Put the whole value in quotes."
    elif "escape" in cause:
        cause, help = "a backslash in double quotes escapes nothing", "Use single quotes."
    elif location.excerpt.startswith("```"):
        cause, help = "a Markdown code fence", "Remove the fence lines."
    elif _is_too_deep(error):
        cause, help = (
            f"it nests deeper than the limit of {MAX_NESTING_DEPTH} levels",
            "Simplify its structure.",
        )
    elif "unhashable" in cause:
        cause, help = "a value starts with '{' without quotes", "Put the whole value in quotes."
    else:
        help = (
            "Check the indentation, and quote any value that starts with or contains punctuation."
        )
    return Problem(location, f"invalid YAML: {cause}", help)


def _locate_mark(source: Source, text: str, start: Any, end: Any = None) -> Location:
    """Convert parser marks in `text`, which has the lines of `source`, to a location."""
    if start is None:
        return source.at(0)
    length = end.index - start.index if end else 1
    if source.text.startswith(text):
        return source.at(min(start.index, len(source.text)), length)
    return source.at_line(start.line + 1, start.column + 1, length)
