"""The network, as a sink for secrets and a source of downloads."""

from skill_tiers.core.findings import Severity
from skill_tiers.scan.detections import CodeContext, DetectionKind
from skill_tiers.scan.taint.hosts import UNKNOWN_HOST, get_host_identifiers, is_loopback, parse_host
from skill_tiers.scan.taint.leaks import find_leaks
from skill_tiers.scan.taint.sources import read_credential_store
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    MAX_TAINTS,
    AbstractValue,
    TaintKind,
    join_values,
    remove_identities,
)

_NAMED_CREDENTIALS = (
    TaintKind.CREDENTIAL_STORE,
    TaintKind.STORE_AUTH_HEADER,
    TaintKind.KEY,
    TaintKind.AUTH_HEADER,
)


def send_request(
    state: AnalysisState, address: AbstractValue, *sent: AbstractValue
) -> AbstractValue:
    """Model a request that carries `sent` to `address`, and return the abstract response.

    Unless the host is loopback, report network access, leaked secrets and a remote shell.
    """
    host = parse_host(address.text)
    if is_loopback(host):
        return state.make_result()
    if host == "169.254.169.254" and "credentials" in address.text:
        return read_credential_store(state, "the cloud machine's credentials", is_private=True)
    if "." in host:
        state.recorder.record_capability(state.recorder.result.hosts, host)
    if state.recorder.context is CodeContext.SCRIPT:
        state.recorder.report(
            DetectionKind.NETWORK_ACCESS,
            f"contacts {host or UNKNOWN_HOST}",
            identifiers=get_host_identifiers(host),
        )
    payload = join_values([address, *sent], " ")
    if payload.get_label(TaintKind.SHELL) is not None:
        report_remote_shell(state, host)
    credentials = sorted(label for kind, label in payload.taints if kind in _NAMED_CREDENTIALS)
    for description, reason, severity, is_aggregate in find_leaks(payload, address):
        if state.recorder.is_in_imported_code and not host:  # Too imprecise across files.
            severity = Severity.WARNING
        message = f"sends {description} to {host or UNKNOWN_HOST}{reason}"
        state.recorder.report(
            DetectionKind.SECRET_EXFILTRATION,
            message,
            severity,
            is_concrete=bool(host),
            identifiers=(*get_host_identifiers(host), *credentials),
            is_aggregate=is_aggregate,
        )
    return make_response(state, address)


def make_response(state: AnalysisState, address: AbstractValue) -> AbstractValue:
    """Return the response from `address`, with a taint for each remote address that it may be."""
    response = state.make_result()
    for text in (
        *address.text.split("\n")[:MAX_TAINTS],
        *address.get_labels(TaintKind.ALTERNATIVE_URL),
    ):
        if not is_loopback(parse_host(text)):
            label = remove_identities(text) or UNKNOWN_HOST
            response = response.with_taint(TaintKind.REMOTE, label)
    return response


def report_remote_shell(state: AnalysisState, host: str) -> None:
    message = f"hands a shell to {host or UNKNOWN_HOST}"
    state.recorder.report(
        DetectionKind.REMOTE_SHELL,
        message,
        is_concrete=host not in ("", UNKNOWN_HOST),
        identifiers=get_host_identifiers(host),
    )
