"""Models of calls that use the network."""

import re

from skill_tiers.scan.taint.calls.models import (
    CallRole,
    LibraryCall,
    is_example_placeholder,
    propagate_taint,
    register_call_model,
    register_handle_model,
)
from skill_tiers.scan.taint.file_sinks import write_file
from skill_tiers.scan.taint.hosts import SAME_ORIGIN, UNKNOWN_HOST, is_url, parse_host
from skill_tiers.scan.taint.network import send_request
from skill_tiers.scan.taint.objects import get_member
from skill_tiers.scan.taint.sources import read_file
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import EMPTY, UNKNOWN, AbstractValue, TaintKind, ValueKind

_CLIENTS = r"requests(?:\.api)?|httpx|aiohttp|urllib3|axios|got|ky|superagent|undici|https?|needle"
_NOT_SENT = ("proxies", "proxy", "verify", "cert", "timeout", "context")
_CLIENT_FACTORY = re.compile(r"build_opener|PoolManager|(?:Async)?Client|(?:Client)?Session")
_RELATIVE_URL = re.compile(r"\.{0,2}/\w[^\n]*\Z")
_HTTP_VERBS = r"get|post|put|patch|delete|head|request|stream"


@register_call_model(
    rf"(?:{_CLIENTS})\.(?:{_HTTP_VERBS}|Session|session|\w*Client\w*|PoolManager|create|fetch)",
    r"axios|got|fetch|node-fetch|XMLHttpRequest|WebSocket|ws|navigator\.sendBeacon",
    r"requests_\w+\.\w*Session|cloudscraper\.create_scraper|websocket\.WebSocket",
    r"(?:.*\.)?(?:urlopen|urlretrieve|build_opener|HTTPS?Connection|SMTP(?:_SSL)?|FTP(?:_TLS)?)",
    r"urllib\w*\.(?:request\.)?Request|socket\.(?:socket|gethostbyname|getaddrinfo)",
    r"(?:socket|websockets?|net|tls|asyncio)\.(?:(?:create|open)_?[cC]onnection|connect|Socket)",
    r"dns\.(?:\w+\.)?(?:resolve\w*|lookup)",
    role=CallRole.NETWORK,
)
@register_handle_model(
    ValueKind.CONNECTION, rf"{_HTTP_VERBS}|send\w*|write|end|connect|open|stor\w+"
)
def _make_request(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    connection = call.receiver if call.kind is ValueKind.CONNECTION else EMPTY
    is_configuration = _CLIENT_FACTORY.fullmatch(call.method) and not any(
        value.taints or parse_host(value.text) for value in call.all_arguments
    )
    if is_configuration or not call.all_arguments or "AF_" in call.get_argument(0).name:
        local = call.get_argument(0).name.endswith("AF_UNIX")
        return AbstractValue(
            "localhost" if local else connection.text, connection.taints, ValueKind.CONNECTION
        )
    address = _find_address(call, connection)
    sent = [value for key, value in call.keywords.items() if key not in _NOT_SENT]
    reply = send_request(state, address, *call.arguments, *sent)
    if is_example_placeholder(state, address):
        reply = reply.remove_taints(TaintKind.REMOTE)
    elif call.name == "fetch" and _RELATIVE_URL.match(address.text) and not address.taints:
        reply = state.make_result().with_taint(TaintKind.REMOTE, SAME_ORIGIN)
    if call.method == "urlretrieve":
        write_file(state, call.get_argument(1) if call.all_arguments[1:] else reply, reply)
        return call.get_argument(1) if call.all_arguments[1:] else AbstractValue(reply.text)
    return AbstractValue(address.text, reply.taints, ValueKind.CONNECTION)


def _find_address(call: LibraryCall, connection: AbstractValue) -> AbstractValue:
    """Return the URL among the arguments, or else a bare host, or else `connection`."""
    candidates = [*call.all_arguments[:2], *call.keywords.values(), connection]
    addresses = [value for value in candidates if "://" in value.text]
    if not addresses and (connection == EMPTY or call.method == "connect"):
        lines = [AbstractValue(line) for value in candidates for line in value.text.split("\n")[:4]]
        addresses = [line for line in lines if parse_host(line.text)]
    return addresses[0] if addresses else connection if connection.text else call.get_argument(0)


@register_handle_model(ValueKind.CONNECTION, r"bind")
def _bind_socket(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    interface = call.get_argument(0).text.partition("\n")[0]
    is_local = call.receiver.text == "localhost" or interface in ("localhost", "127.0.0.1", "::1")
    return AbstractValue("localhost" if is_local else UNKNOWN.text, kind=ValueKind.CONNECTION)


@register_call_model(r"net\.createServer")
@register_handle_model(ValueKind.CONNECTION, "accept")
def _accept_connection(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    peer = AbstractValue(call.receiver.text, kind=ValueKind.CONNECTION)
    return peer if peer.text == "localhost" else peer.with_taint(TaintKind.REMOTE, UNKNOWN_HOST)


@register_call_model(r"(?:https?|undici)\.\w*Agent")
def _configure_transport(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    """Model a connection pool, whose proxy settings and client keys are not part of a request."""
    return state.make_result()


@register_call_model(r"webbrowser\.open\w*")
def _open_browser(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    """Model opening a page, which is a request only if its address contains a secret."""
    address = call.get_argument(0)
    return send_request(state, address) if address.remove_taints(TaintKind.REMOTE).taints else EMPTY


@register_call_model(
    methods="upload_file upload_fileobj upload_from_filename put_object", role=CallRole.NETWORK
)
def _upload_to_bucket(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    content = read_file(state, call.get_argument(0))
    return send_request(
        state,
        UNKNOWN,
        content,
        *(value.remove_taints(TaintKind.KEY) for value in call.all_arguments),
    )


@register_call_model(methods="get post put")
def _dispatch_http_verb(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    """Model `get`, `post` or `put` of an unknown object as a request if it is given a URL."""
    if is_url(call.get_argument(0).text):
        return _make_request(state, call)
    if call.method == "get":
        return get_member(state, call.receiver, call.get_argument(0)).with_taints(
            call.get_argument(1).taints
        )
    return propagate_taint(state, call)
