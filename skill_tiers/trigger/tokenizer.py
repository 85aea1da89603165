"""Tokenize and stem text for lexical routing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cache
from itertools import chain

import Stemmer

MAX_TEXT_CHARS = 20_000
"""Characters of a description or prompt that are scored."""

_FUNCTION_WORDS = """
    a about am an and are as at be been being but by can could d did do does for from had has have
    he her here his i if in into is it its ll m may me might mine must my of on onto or our please
    re s shall she should so t that the their them then there these they this those to us ve was we
    were will with would you your
"""
# Words that fit any subject. A catalog is too small to show how common they are.
_COMMON_WORDS = """
    able above across actual actually after again against ago ahead all almost along already also
    always among another any anyone anything anyway arent around ask away back bad based because
    become before begin behind below best better between big bit both bring bunch call came cannot
    cant certain come couple current day didnt different doesnt done dont down during each early
    either else end enough entire especially etc even ever every everyone everything exactly example
    existing far few figure find fine first five following four full further get give given go gone
    good got great guess half happen hello help hey hi hour how however idea include inside instead
    isnt just keep kind know last later least leave less let like little long look lot made main
    make many maybe mean mention minute month more most much need never new next nice no none not
    nothing now off often ok okay old once one only other otherwise out over own part people per
    possible pretty probably provide put quick quite rather real really related request right run
    said same say second see seem set several show simple since single skill small some someone
    something soon sort specific start still stuff such sure take talk task tell than thank thing
    think though three through time today together told tomorrow too took trigger try turn two under
    until up upon use user usually various very via want wasnt way week well went what whatever when
    whenever where whether which while who whole whose why wish within without wont work year yes
    yesterday yet
"""

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces, or none before a word's particles.
_UNSPACED = (
    "\u0e01-\u0edf\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u4dbf"
    "\u4e00-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
# Vowel signs and accents, which are part of a word although they are not letters.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u0652\u0900-\u0963\u0981-\u0df3"
_RUN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_MARKS}])+)")
_CHARACTER_BIGRAM = re.compile(f"[{_UNSPACED}]{{2}}")
_NEGATIVE_CONTRACTION = re.compile(r"n['’]t\b")
_SCRIPT_GROUPS = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK"}
_MIN_LATIN_FRACTION = 0.2
_MAX_TOKEN_CHARS = 40

stem_token = cache(Stemmer.Stemmer("english").stemWord)
_STOP_WORDS = frozenset(_FUNCTION_WORDS.split())
COMMON_STEMS = frozenset(map(stem_token, _COMMON_WORDS.split()))


def tokenize(text: str) -> tuple[str, ...]:
    """Return the case-folded tokens of `text`, without stop words.

    Scripts without spaces yield overlapping character bigrams.
    """
    return tuple(chain.from_iterable(map(_tokenize_word, text[:MAX_TEXT_CHARS].split())))


@cache
def _tokenize_word(text: str) -> list[str]:
    text = _NEGATIVE_CONTRACTION.sub("nt", unicodedata.normalize("NFKC", text).casefold())
    tokens = []
    for run, word in _RUN.findall(text):
        if run:
            tokens += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
        elif word not in _STOP_WORDS:
            tokens.append(word[:_MAX_TOKEN_CHARS])
    return tokens


def get_content_terms(tokens: Iterable[str]) -> dict[str, str]:
    """Map the stem of each token that is neither common nor numeric to its first spelling."""
    spellings: dict[str, str] = {}
    for word in tokens:
        if (stem := stem_token(word)) not in COMMON_STEMS and not word.isdigit():
            spellings.setdefault(stem, word)
    return spellings


def iter_unmatched_tokens(tokens: Sequence[str], stems: Set[str]) -> Iterator[str]:
    """Yield the `tokens` not in `stems`, except bigrams that only overlap a matched one."""
    for before, word, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        is_straddling = (before in stems and _is_overlapping(before, word)) or (
            after in stems and _is_overlapping(word, after)
        )
        if stem_token(word) not in stems and not is_straddling:
            yield word


def is_character_bigram(token: str) -> bool:
    return bool(_CHARACTER_BIGRAM.fullmatch(token))


def join_character_bigrams(tokens: Iterable[str]) -> list[str]:
    """Return `tokens` with overlapping character bigrams joined into phrases."""
    phrases: list[str] = []
    for word in tokens:
        if phrases and len(phrases[-1]) < _MAX_TOKEN_CHARS and _is_overlapping(phrases[-1], word):
            phrases[-1] += word[1]
        else:
            phrases.append(word)
    return phrases


def _is_overlapping(first: str, second: str) -> bool:
    return first[-1:] == second[:1] and bool(_CHARACTER_BIGRAM.fullmatch(second))


def is_in_another_script(prompt: Sequence[str], description: Sequence[str]) -> bool:
    """Return whether `description` has almost nothing in the main script of `prompt`."""
    if "".join([*prompt, *description]).isascii():
        return False
    prompt_scripts, description_scripts = _count_scripts(prompt), _count_scripts(description)
    if not prompt_scripts or not description_scripts:
        return False
    [(main_script, _)] = prompt_scripts.most_common(1)
    if main_script == "LATIN":  # Product names are in Latin letters in every language.
        return description_scripts[main_script] < _MIN_LATIN_FRACTION * description_scripts.total()
    return not description_scripts[main_script]


def _count_scripts(tokens: Iterable[str]) -> Counter[str]:
    return Counter(filter(None, map(_get_script, tokens)))


@cache
def _get_script(word: str) -> str:
    name = unicodedata.name(word[0], "").partition(" ")[0] if word[0].isalpha() else ""
    return _SCRIPT_GROUPS.get(name, name)
