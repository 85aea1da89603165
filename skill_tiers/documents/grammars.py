"""Tree-sitter parsers for bundled scripts, loaded on first use."""

from functools import cache
from pkgutil import resolve_name

from tree_sitter import Language, Parser

_GRAMMARS = {
    "bash": "tree_sitter_bash:language",
    "javascript": "tree_sitter_javascript:language",
    "typescript": "tree_sitter_typescript:language_typescript",
    "tsx": "tree_sitter_typescript:language_tsx",
}


@cache
def get_parser(grammar: str) -> Parser:
    return Parser(Language(resolve_name(_GRAMMARS[grammar])()))
