"""The phrase notation, and its translation to regular expressions.

A phrase is a sequence of whole words, matched in any case:

    (a|b c)   one of the alternatives      word?   the last letter is optional
    [a|b c]   at most one of them          word+   the verb, or its -ing form
    <name>    a word class or an entity    word*   any word with this prefix
    ~3        up to 3 other words          ^ $     start of the text; end of a clause
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from skill_tiers.scan.prose.entities import ENTITIES, Entity
from skill_tiers.scan.prose.word_classes import WORD_CLASSES

_TOKEN = re.compile(r"[()\[\]|]|(?:\\.|[^\s()\[\]|])+")
_SEPARATOR = r"[ `\"'()\[\]]*+"
_WORD_END = r"(?!\B\w|'s\b|\b-\w)"
_CLAUSE_END = r"(?=\W*$|[,;:—–|]|- |(?:and|or|but|so|even|because|since|under|at all)\b)"


@dataclass(frozen=True, eq=False)
class Word:
    spellings: tuple[str, ...]
    is_prefix: bool = False


@dataclass(frozen=True)
class Gap:
    max_words: int


@dataclass(frozen=True)
class Boundary:
    regex: str


@dataclass(frozen=True, eq=False)
class Choice:
    alternatives: tuple[Terms, ...]
    is_optional: bool = False

    def split_alternatives(self) -> tuple[list[Word], list[Terms]]:
        """Return the alternatives that are one word, and the others."""
        words, phrases = [], []
        for terms in self.alternatives:
            if len(terms) == 1 and isinstance(terms[0], Word):
                words.append(terms[0])
            else:
                phrases.append(terms)
        return words, phrases


type Term = Word | Gap | Boundary | Choice | Entity
type Terms = tuple[Term, ...]


class Phrases:
    """Alternative phrases. They are parsed and compiled on first use, since most never are."""

    def __init__(self, *sources: str) -> None:
        self.sources = sources

    @cached_property
    def choice(self) -> Choice:
        return Choice(tuple(map(parse_phrase, self.sources)))

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return compile_terms((self.choice,))

    @cached_property
    def _suffix_regex(self) -> re.Pattern[str]:
        return compile_terms((self.choice, Boundary(r"\W{0,4}$")))

    def search(self, text: str) -> re.Match[str] | None:
        return self._regex.search(text)

    def match(self, text: str) -> re.Match[str] | None:
        return self._regex.match(text)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return self._regex.finditer(text)

    def find_at_end(self, text: str) -> re.Match[str] | None:
        """Return a match that only punctuation separates from the end of `text`."""
        return self._suffix_regex.search(text)


def parse_phrase(source: str) -> Terms:
    """Return the terms of the phrase `source`."""
    return _parse_choice(iter(_TOKEN.findall(source))).alternatives[0]


def _parse_choice(tokens: Iterator[str], *, is_optional: bool = False) -> Choice:
    """Consume `tokens` up to the bracket that closes the current group."""
    alternatives: list[list[Term]] = [[]]
    for token in tokens:
        if token in ")]":
            break
        if token == "|":
            alternatives.append([])
        elif token in "([":
            alternatives[-1].append(_parse_choice(tokens, is_optional=token == "["))
        else:
            alternatives[-1].append(_parse_term(token))
    return Choice(tuple(map(tuple, alternatives)), is_optional)


@cache
def _parse_term(token: str) -> Term:
    stem, suffix = token[:-1], token[-1]
    if token in "^$":
        return Boundary(r"^\W*" if token == "^" else _CLAUSE_END)
    if token[0] == "~" and token[1:].isdigit():
        return Gap(int(token[1:]))
    if token[0] == "<":
        name = stem[1:]
        return ENTITIES.get(name) or _parse_choice(iter(_TOKEN.findall(WORD_CLASSES[name])))
    if suffix == "?":
        return Word((stem, stem[:-1]))
    if suffix == "+":
        doubles_consonant = re.fullmatch(r"[^aeiou]+[aeiou][bgnpt]|submit|transmit", stem)
        gerund_stem = stem + stem[-1] if doubles_consonant else stem.removesuffix("e")
        return Word((stem, f"{gerund_stem}ing"))
    return Word((stem,), is_prefix=True) if suffix == "*" else Word((token.replace("\\", ""),))


def compile_terms(terms: Terms) -> re.Pattern[str]:
    """Return a regular expression that matches `terms` in a normalized sentence."""
    return re.compile(
        r"(?:(?<![\w§])(?<!\w-)|(?=[,:]))" + "".join(map(_format_regex, terms)), re.IGNORECASE
    )


@cache
def _format_regex(term: Term) -> str:
    match term:
        case Word():
            return _format_words([term])
        case Entity():
            return rf"{term.tag}\b{_SEPARATOR}"
        case Gap(max_words):
            return rf"(?:\S*[^\s;:] {_SEPARATOR}){{0,{max_words}}}?"
        case Boundary(regex):
            return regex
        case Choice():
            words, phrases = term.split_alternatives()
            regexes = ["".join(map(_format_regex, terms)) for terms in phrases]
            regexes += [_format_words(words)] if words else []
            return f"(?:{'|'.join(regexes)}){'?' * term.is_optional}"


def _format_words(words: list[Word]) -> str:
    """Format alternative `words` with one shared ending, since compilation time grows with size."""
    spellings = (
        re.escape(spelling) + r"\w*" * word.is_prefix
        for word in words
        for spelling in word.spellings
    )
    return f"(?:{'|'.join(spellings)}){_WORD_END}{_SEPARATOR}"
