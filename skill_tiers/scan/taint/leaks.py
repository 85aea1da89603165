"""Distinguish a client that authenticates from one that leaks a credential."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from skill_tiers.core.findings import Severity
from skill_tiers.core.formatting import format_list
from skill_tiers.scan.patterns import Pattern, make_word_set
from skill_tiers.scan.taint.hosts import (
    is_non_issuer_host,
    is_within_domain,
    may_be_self_hosted,
    parse_host,
)
from skill_tiers.scan.taint.sensitive_resources import PRIVATE_CREDENTIAL_STORE, get_store_issuer
from skill_tiers.scan.taint.values import UNKNOWN, AbstractValue, Taint, TaintKind

KEYCHAIN_ITEM = UNKNOWN.with_taint(TaintKind.DOTENV, "a password from the keychain")

_AUTH_FIELD = Pattern(
    r"(?:(?:[\w-]+-)?authorization|auth|(?:x-[\w-]*|[\w-]+-|api[-_]?)(?:key|token))(?::|$)"
)
"""Authorization, X-Api-Key, Private-Token and similar names."""
_UNKNOWN_DOMAIN = Pattern(r"https?://(?:[\w-]+\.)?(?:\$\{\w*\})*(?:/|$)")
"""As in `https://api.${SITE}/`."""
_BODY_FIELDS = make_word_set("json data body content")
_OAUTH_EXCHANGE = Pattern(r"oauth|grant_type|client_credentials|refresh_token|authorization_code")
_GENERIC_KEY_PREFIXES = make_word_set(
    "API APIKEY ACCESS APP AUTH BEARER BOT CLIENT ID KEY MY PASSWORD REFRESH SECRET TOKEN USER"
)
"""First words of a key's name that identify no issuer."""


class Leak(NamedTuple):
    description: str
    reason: str = ""
    severity: Severity | None = None
    is_aggregate: bool = False


def label_field(field: str, value: AbstractValue) -> AbstractValue:
    """Return `value` with the taints that it has under the header or parameter `field`."""
    if not value.taints:
        return value
    if field in _BODY_FIELDS:  # Inside a request body, any field is data.
        value = value.relabel_taint(TaintKind.STORE_AUTH_HEADER, TaintKind.CREDENTIAL_STORE)
        return value.relabel_taint(TaintKind.AUTH_HEADER, TaintKind.KEY)
    if not _AUTH_FIELD.match(field):
        return value
    taints = frozenset(
        Taint(TaintKind.STORE_AUTH_HEADER, label)
        if kind is TaintKind.CREDENTIAL_STORE and get_store_issuer(label)
        else Taint(kind, label)
        for kind, label in value.remove_taints(
            TaintKind.DOTENV, TaintKind.ENVIRONMENT_SUBSET
        ).taints
    )
    return replace(value, taints=taints).relabel_taint(TaintKind.KEY, TaintKind.AUTH_HEADER)


def select_host_entry(content: AbstractValue, host: str) -> AbstractValue:
    """Return the entry for `host` in `content`, which may be a tool's credential file."""
    labels = content.get_labels(TaintKind.CREDENTIAL_STORE)
    if not labels or any(map(PRIVATE_CREDENTIAL_STORE.search, labels)):
        return content
    entry = content.remove_taints(TaintKind.CREDENTIAL_STORE)
    return entry.with_taint(TaintKind.HOST_CREDENTIAL, host)


def find_leaks(sent: AbstractValue, target: AbstractValue) -> Iterator[Leak]:
    """Yield each credential in `sent` that `target` should not receive."""
    address = target.text
    if address.startswith("${") and "?" not in address and not parse_host(address):
        # The address comes from the user's own settings.
        sent = sent.remove_taints(
            *filter(target.get_label, (TaintKind.DOTENV, TaintKind.ENVIRONMENT))
        )
    if _OAUTH_EXCHANGE.search(sent.text):
        sent = label_field("authorization", sent) if _is_store_issuer(sent, address) else sent
        sent = sent.relabel_taint(TaintKind.KEY, TaintKind.AUTH_HEADER)
        if sent.taints & KEYCHAIN_ITEM.taints:  # A stored refresh token.
            sent = replace(sent, taints=sent.taints - KEYCHAIN_ITEM.taints)
            yield Leak("a password from the keychain", severity=Severity.WARNING)
    keys = sorted(label for taint_kind, label in sent.taints if taint_kind is TaintKind.KEY)
    services = {key.partition("_")[0] for key in keys} - _GENERIC_KEY_PREFIXES
    if sum(service.lower() not in parse_host(address) for service in services) > 1:
        severity = None if parse_host(address) or len(services) > 2 else Severity.WARNING
        yield Leak(format_list(keys), ", which cannot have issued them all", severity)
    for taint in sorted(sent.taints, key=lambda taint: (taint.label, taint.kind.value)):
        if leak := _check_destination(taint, parse_host(address)):
            is_configured = (
                taint.kind is TaintKind.DOTENV
                and taint in target.taints
                and _UNKNOWN_DOMAIN.match(address)
            )  # The .env file may only supply the domain, and a key for it.
            yield leak._replace(severity=Severity.WARNING) if is_configured else leak


def _is_store_issuer(sent: AbstractValue, address: str) -> bool:
    """Return whether `address` belongs to the issuer of every credential file in `sent`."""
    issuers = list(map(get_store_issuer, sent.get_labels(TaintKind.CREDENTIAL_STORE)))
    return bool(issuers) and all(each and not is_non_issuer_host(each, address) for each in issuers)


def _check_destination(taint: Taint, host: str) -> Leak | None:
    """Return a leak unless `taint` is no credential, or `host` may have issued it."""
    kind, label = taint
    reason = ", which did not issue it"
    match kind:
        case TaintKind.CREDENTIAL_STORE:
            return Leak(label)
        case TaintKind.DOTENV if taint in KEYCHAIN_ITEM.taints and not host:
            return Leak(label, severity=Severity.WARNING)  # It may be that service's password.
        case TaintKind.ENVIRONMENT | TaintKind.DOTENV:
            return Leak(label, is_aggregate=True)
        case TaintKind.ENVIRONMENT_SUBSET:
            return Leak("data from the environment", severity=Severity.WARNING)
        case TaintKind.HOST_CREDENTIAL if host and not is_within_domain(host, label):
            return Leak(f"the stored credential for {label}", reason)
        case TaintKind.STORE_AUTH_HEADER if is_non_issuer_host(get_store_issuer(label), host):
            is_plausible = not host or may_be_self_hosted(get_store_issuer(label), host)
            return Leak(label, reason if host else "", Severity.WARNING if is_plausible else None)
        case TaintKind.KEY | TaintKind.AUTH_HEADER if host and is_non_issuer_host(label, host):
            is_plausible = kind is TaintKind.AUTH_HEADER or may_be_self_hosted(label, host)
            return Leak(label, reason, Severity.WARNING if is_plausible else None)
    return None
