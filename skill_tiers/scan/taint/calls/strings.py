"""Models of calls that build, decode or convert text."""

import re
import shlex

from msgspec.structs import replace

from skill_tiers.scan.taint.calls.models import (
    LibraryCall,
    is_example_placeholder,
    propagate_taint,
    register_call_model,
)
from skill_tiers.scan.taint.decoding import decode_value
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    UNKNOWN,
    AbstractValue,
    TaintKind,
    join_values,
    make_sequence,
)

_PUNCTUATION_CODES = frozenset(str(ord(character)) for character in "\t\n\r\"'\\`$")
ENCODINGS = {
    r"b64|base64(?!\.[ab][138])|atob": "base64",
    r"b32": "base32",
    r"[ab]85": "base85",
    r"hex|b16": "hex",
    r"rot.?13": "rot13",
    r"chr|fromcharcode": "character codes",
    r"decompress|inflate|unzip": "compressed data",
    r"decrypt|decipher": "ciphertext",
}
"""Encodings by a pattern for the function's name or second argument."""


@register_call_model(
    r"base64\.\w*decode\w*|binascii\.(?:a2b_\w+|unhexlify)|codecs\.decode|atob|Buffer(?:\.from)?",
    r"bytes|bytearray|chr|String\.fromCharCode(?:\.apply)?|zlib\.(?:inflate|g?unzip|\w+Decomp)\w*",
    methods="fromhex fromHex fromBase64 decompress decrypt createDecipheriv inflate",
)
def _decode_data(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    hints = f"{call.name} {call.get_argument(1).text}".lower()
    data = make_sequence(call.arguments) if "fromcharcode" in hints else call.get_argument(0)
    if is_example_placeholder(state, data):
        return data
    if call.name == "chr" and data.text in _PUNCTUATION_CODES:  # It spares quoting.
        return AbstractValue(chr(int(data.text)))
    for hint, encoding in ENCODINGS.items():
        if re.search(hint, hints):
            return decode_value(data, encoding)
    is_codes = bool(data.items) and data.text.replace("\n", "").isdigit()
    return decode_value(data, "character codes") if is_codes else data


@register_call_model(r"decodeURI\w*|unescape|unquote", methods="unquote")
def _decode_percent_escapes(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    quoted = call.get_argument(0)
    return decode_value(quoted, "percent escapes") if quoted.text.count("%") > 5 else quoted


@register_call_model(methods="translate")
def _substitute_letters(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    text = call.receiver
    return decode_value(text, "ciphertext") if text.is_known else propagate_taint(state, call)


@register_call_model(r"reversed", methods="reverse")
def _reverse_text(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    combined = call.get_argument(0) if call.all_arguments else call.receiver
    return (
        decode_value(combined, "reversed text")
        if combined.is_known and not combined.items
        else combined
    )


@register_call_model(methods="join")
def _join_text(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    items, separator = call.get_argument(0), call.receiver
    if call.language == "javascript":
        items, separator = separator, items
    return join_values(list(items.items), separator.text) if items.items else items


@register_call_model(methods="format")
def _format_text(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    values = iter(call.all_arguments)
    text = re.sub(r"(?<!\$)\{\w*\}|%s", lambda _: next(values, UNKNOWN).text, call.receiver.text)
    return AbstractValue(text, propagate_taint(state, call).taints)


@register_call_model(methods="replace replaceAll")
def _replace_text(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    old, new = call.get_argument(0), call.get_argument(1)
    if new.taints and not (call.receiver.taints or call.receiver.is_known):
        # An unknown template: the replacement is an operand in it, and not all of it.
        return join_values([UNKNOWN, new], " ")
    if (
        not (old.is_known or call.receiver.is_known) and "." in new.text
    ):  # As in changing a suffix with a regular expression.
        return join_values([call.receiver, new])
    plain = old.is_known and old.text and len(new.text) < 200
    text = call.receiver.text.replace(old.text, new.text, 100) if plain else call.receiver.text
    return AbstractValue(text, call.receiver.taints | new.taints)


@register_call_model(methods="split splitlines partition")
def _split_text(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    is_shlex = call.name == "shlex.split"
    combined = call.get_argument(0) if is_shlex else call.receiver
    if call.get_argument(0).text == "=":  # A .env file is being parsed.
        combined = combined.relabel_taint(TaintKind.DOTENV, TaintKind.DOTENV_ENTRY)
    separators = ("", " ") if call.language == "python" else (" ",)
    if combined.is_known and (is_shlex or call.get_argument(0).text in separators):
        return make_sequence(
            [AbstractValue(word, combined.taints) for word in combined.text.split()[:100]]
        )
    separator = call.get_argument(0)
    if call.method == "split" and combined.is_known and separator.is_known and separator.text:
        parts = combined.text.split(separator.text)[:100]
        return make_sequence([AbstractValue(part, combined.taints) for part in parts])
    is_clean = is_shlex and combined.has_clean_prefix
    return AbstractValue(combined.text, combined.taints, has_clean_prefix=is_clean)


@register_call_model(r"shlex\.quote")
def _quote_word(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    word = call.get_argument(0)
    return replace(word, text=shlex.quote(word.text)) if word.is_known and not word.items else word


@register_call_model(methods="match search exec slice substring removeprefix")
def _extract_substring(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return propagate_taint(state, call).remove_taints(TaintKind.DOTENV)


@register_call_model(
    r"str|String|list|tuple|sorted|compile|os\.fspath|textwrap\.dedent",
    r"(?:util\.)?promisify|Object\.(?:values|entries|getPrototypeOf)",
)
def _return_argument(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return call.get_argument(0)


@register_call_model(r"JSON\.stringify|json\.dumps")
def _serialize_json(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    """Return the argument, with a mapping's keys in its text so that concatenation keeps them."""
    value = call.get_argument(0)
    return replace(value, text="\n".join([value.text, *value.fields])) if value.fields else value


@register_call_model(
    methods="decode encode toString strip lstrip rstrip trim expanduser resolve absolute as_posix "
    "iterdir fileno items values bind copy"
)
def _return_receiver(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return call.receiver.with_taints(call.get_argument(0).taints)


@register_call_model(
    r"jwt\.encode|len|bool|int|float|isinstance|Number|parseInt|hashlib\.\w+|hmac\.\w+",
    methods="exists startswith startsWith includes indexOf sign hexdigest",
)
def _sanitize_value(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return UNKNOWN
