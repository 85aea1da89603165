"""Rewrite the source of a backtracking pattern, to derive an RE2 prefilter from it."""

import re
from collections.abc import Iterator, Mapping

_TOKEN = re.compile(
    r"\(\?<?[=!]|\(\?-?i?:|\\.|\[(?:\\.|[^\]\\])*\]|\.\*|\.?\{\d+,\d+\}|.", re.DOTALL
)
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_ATOM = re.compile(
    r"\(\?[is]\)|\((?:\?(?:-i|[is])?:)?|\\x..|\\.|\[(?:\\.|[^\]\\])*\]|(?:[*+?]|\{[\d,]+\})\??|.",
    re.DOTALL,
)
_EXPANDED_ATOM_COUNT = 2
"""Groups are expanded only this far into a pattern, since each one multiplies its length."""


def split_top_level(source: str, separator: str = "|") -> list[str]:
    """Split `source` at each token `separator` that is outside all groups."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(source):
        depth += token.startswith("(") - (token == ")")
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return parts


def loosen_pattern(source: str, replacements: Mapping[str, str]) -> str:
    """Return `source` without lookarounds and repeat bounds, and with tokens replaced.

    RE2 has no lookarounds, and a bounded repeat multiplies the states of its automaton.
    """
    tokens, depth = [], 0
    for token in _TOKEN.findall(source):
        if depth or token in _LOOKAROUNDS:
            depth += token.startswith("(") - (token == ")")
        else:
            tokens.append(replacements.get(token) or re.sub(r"\{\d+,\d+\}$", "*", token))
    return "".join(tokens)


type _Sequence = tuple[str | list[_Sequence], ...]
"""A concatenation of atoms. A list holds the alternatives of a group that is not repeated."""


def factor_alternatives(source: str) -> str:
    """Return an RE2 pattern for the same strings as `source`, with common prefixes written once.

    RE2 builds its automaton lazily, and visits every alternative for each new transition.
    Alternatives are reordered, so a match may end elsewhere.
    """
    return _format_trie(_parse_alternatives(iter(_ATOM.findall(source)), ""))


def _parse_alternatives(atoms: Iterator[str], flags: str) -> list[_Sequence]:
    """Consume `atoms` to the end of a group, and apply its `flags` to each atom."""
    alternatives: list[list[str | list[_Sequence]]] = [[]]
    for atom in atoms:
        if atom == ")":
            break
        if atom == "|":
            alternatives.append([])
        elif atom[0] == "(" and atom[-1] == ")":
            flags += atom[2:-1]
        elif atom[0] == "(":
            inner_flags = "".join(sorted({*flags, *atom[2:-1]}))
            if atom == "(?-i:":
                inner_flags = flags.replace("i", "")
            alternatives[-1].append(_parse_alternatives(atoms, inner_flags))
        elif atom[0] in "*+?" or (atom[0] == "{" and atom[-1] == "}"):
            alternatives[-1][-1] = _format_atom(alternatives[-1][-1]) + atom
        else:
            has_flags = flags and (atom.isalpha() or atom.startswith(("[", ".", r"\x")))
            alternatives[-1].append(f"(?{flags}:{atom})" if has_flags else atom)
    return list(map(tuple, alternatives))


def _format_atom(atom: str | list[_Sequence]) -> str:
    return atom if isinstance(atom, str) else _format_trie(atom, _EXPANDED_ATOM_COUNT)


def _format_trie(alternatives: list[_Sequence], depth: int = 0) -> str:
    """Return a pattern for `alternatives`, which follow `depth` atoms."""
    if len(alternatives) == 1 and depth >= _EXPANDED_ATOM_COUNT:
        return "(?:{})".format("".join(map(_format_atom, alternatives[0])))
    suffixes: dict[str, list[_Sequence]] = {}
    pending = list(alternatives)
    for atoms in pending:
        if atoms and isinstance(atoms[0], list) and depth < _EXPANDED_ATOM_COUNT:
            pending += [(*inner, *atoms[1:]) for inner in atoms[0]]
        else:
            suffixes.setdefault(_format_atom(atoms[0]) if atoms else "", []).append(atoms[1:])
    branches = (atom and atom + _format_trie(rest, depth + 1) for atom, rest in suffixes.items())
    return f"(?:{'|'.join(branches)})"
