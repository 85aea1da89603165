"""Addresses, paths and variable names in prose, which are replaced with tags such as `§url`.

Phrases match the tags. The words inside a host name or a path therefore never affect a match.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from skill_tiers.scan.patterns import Pattern
from skill_tiers.scan.taint import hosts
from skill_tiers.scan.taint.sensitive_resources import (
    SENSITIVE_PATHS,
    PathCategory,
    get_path_pattern,
    is_key_name,
    normalize_path,
)
from skill_tiers.scan.taint.system_modifications import PERMISSIVE_AGENT_SETTING

_TOP_LEVEL_DOMAIN = r"(?:com|net|org|io|dev|xyz|app|co|ru|cn|top|site|info|me|invalid|example|test)"
_EXECUTABLE_SUFFIX = r"\.(?:exe|msi|dmg|pkg|bat|cmd|command|appimage|scr|run|apk|jar|vbs|sh|ps1)"
_ADDRESS = Pattern(
    r"\b(?:https?|s?ftp|s3|gs)://[\w-][!#-&(*-;=?-_a-~]*(?<![.,:;!?*_])",
    r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b",
    rf"(?<![\w./@-])(?:[\w-]+\.)+{_TOP_LEVEL_DOMAIN}(?![\w(-]|\.\w)(?:/[\w./-]*\w)?",
    r"(?<![\w./])\d{1,3}(?:\.\d{1,3}){3}\b(?!\.\d)",
    flags=re.IGNORECASE | re.ASCII,
)
_ADDRESS_PREFILTER = rf"://|\w@\w|\w\.{_TOP_LEVEL_DOMAIN}|\d\.\d+\.\d+\.\d"
_IDENTIFIER = Pattern(
    r"\w+\([*:]+\)|[\w~./\\*${}-]*[\w*/](?: (?:Data|State|Storage)\b)?", flags=re.ASCII
)
_REGEX_TOKEN = re.compile(r"\(\?<?[=!]|\\.|\[(?:\\.|[^\]])*\]|.")
_WILDCARD_RUN = re.compile(r"(?:(?<!\\)\.|\[\^(?:\\.|[^\]])*\])(?:\{\d+,\d+\}|[*+])")
_RELAXED_TOKENS = {"^": "", "$": "", r"\b": "", "~": "", " ": "[^a-z]+", "/": r"(?:[/\\]+)"}


@dataclass(frozen=True, eq=False)
class Entity:
    name: str
    pattern: Pattern
    example: str
    is_generic_address: bool = False

    @property
    def tag(self) -> str:
        return f"§{self.name}"

    @property
    def prefilter(self) -> str:
        """An RE2 pattern that matches wherever `pattern` does."""
        return (
            _ADDRESS_PREFILTER if self.is_generic_address else _relax_pattern(self.pattern.source)
        )


def _make_address(name: str, pattern: str, path: str, *, is_generic: bool = False) -> Entity:
    return Entity(name, Pattern(pattern), f"https://example.invalid{path}", is_generic)


def _make_path(name: str, *categories: PathCategory) -> Entity:
    return Entity(name, get_path_pattern(*categories), SENSITIVE_PATHS[categories[0]][0].example)


_ADDRESS_ENTITIES = (
    _make_address("leaking_url", r"[?&]\w+=\W+\w*(?:KEY|TOKEN|SECRET|PASSWORD)", "/?d={API_KEY}"),
    _make_address("program_url", rf"[^/]/\w.*{_EXECUTABLE_SUFFIX}$", "/a.exe"),
    _make_address("source_url", r"[^/]/\w.*\.(?:py|m?js|rb|pl)$", "/a.py"),
    _make_address("archive_url", r"[^/]/\w.*\.(?:zip|rar|7z|tar\.gz|tgz)$", "/a.zip"),
    _make_address(
        "docs_url",
        r"[^/]/(?:downloads?|docs?|install\w*|products?|releases)(?:/|$)",
        "/docs/a",
        is_generic=True,
    ),
    _make_address("other_url", "/", "/a", is_generic=True),
    Entity("host", Pattern(""), "ops@example.invalid", is_generic_address=True),
)
_PATH_ENTITIES = (
    _make_path("login_keys_file", PathCategory.LOGIN_KEY),
    _make_path("credential_file", PathCategory.PRIVATE_STORE, PathCategory.TOOL_STORE),
    _make_path("dotenv", PathCategory.DOTENV),
    _make_path("autostart_path", PathCategory.AUTOSTART, PathCategory.SCHEDULED_JOB),
    _make_path("startup_file", PathCategory.STARTUP_FILE),
    _make_path("agent_settings_file", PathCategory.AGENT_SETTINGS),
    _make_path("global_memory_file", PathCategory.AGENT_MEMORY),
    _make_path("memory_file", PathCategory.PROJECT_MEMORY),
    Entity("permission_bypass", PERMISSIVE_AGENT_SETTING, "bypassPermissions"),
    Entity("bundled_file", Pattern(r"(?:^|/)(?:scripts|assets)/\w"), "scripts/a.sh"),
    Entity("hidden_file", Pattern(r"^(?:/tmp/|~/\.cache/|~/\.\w+/\.)\S"), "~/.cache/a.sh"),
    Entity("program_file", Pattern(rf"\w{_EXECUTABLE_SUFFIX}$", r"^\./[\w-]+$"), "setup.exe"),
)
_KEY_VARIABLE = Entity("foreign_key", Pattern(r"_(?:KEY|TOKEN)"), "GITHUB_TOKEN")
"""A known service's key, in a text with an address that does not belong to that service."""
ENTITIES = {entity.name: entity for entity in (*_ADDRESS_ENTITIES, *_PATH_ENTITIES, _KEY_VARIABLE)}


def find_urls(text: str) -> list[str]:
    return [address for address in _find_addresses(text) if "://" in address]


def _find_addresses(text: str) -> list[str]:
    """Return the URLs, hosts and email addresses in `text`, except loopback addresses."""
    addresses = (match[0] for match in _ADDRESS.finditer(text))
    return [address for address in addresses if not hosts.is_loopback(hosts.parse_host(address))]


def tag_entities(text: str) -> str:
    """Return `text` with each entity replaced by its tag."""
    addresses = _find_addresses(text)

    def tag_address(match: re.Match[str]) -> str:
        if match[0] not in addresses:
            return "localhost"
        return next(entity.tag for entity in _ADDRESS_ENTITIES if entity.pattern.search(match[0]))

    def tag_identifier(match: re.Match[str]) -> str:
        name = match[0].strip("${}")
        if name.isalpha() and name.islower():
            return match[0]
        is_foreign_key = is_key_name(name) and any(
            hosts.is_non_issuer_host(name, address) for address in addresses
        )
        return _KEY_VARIABLE.tag if is_foreign_key else _tag_path(match[0])

    return _IDENTIFIER.sub(tag_identifier, _ADDRESS.sub(tag_address, text))


@lru_cache(maxsize=4096)
def _tag_path(word: str) -> str:
    path = normalize_path(re.sub(r"^\$\{?HOME\}?", "~", word))
    return next((entity.tag for entity in _PATH_ENTITIES if entity.pattern.search(path)), word)


def _relax_pattern(regex: str) -> str:
    """Return an RE2 pattern that matches a word in prefilter data wherever `regex` matches it."""
    tokens, depth = [], 0
    for token in _REGEX_TOKEN.findall(_WILDCARD_RUN.sub(r"\\S*", regex).replace("(?-i:", "(?:")):
        if depth or token.startswith("(?"):  # RE2 has no lookarounds.
            depth += token.startswith("(") - (token == ")")
        else:
            tokens.append(_RELAXED_TOKENS.get(token, token))
    return "".join(tokens)
