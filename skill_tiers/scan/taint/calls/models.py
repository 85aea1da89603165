"""The registry of library call models, and the default model."""

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import cache, lru_cache, partial

from msgspec import Struct

from skill_tiers.scan.detections import CodeContext
from skill_tiers.scan.patterns import make_word_set
from skill_tiers.scan.taint.hosts import is_url
from skill_tiers.scan.taint.network import make_response
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import EMPTY, AbstractValue, TaintKind, ValueKind


class CallRole(Enum):
    """Why code with such a call must be parsed. The prefilters are derived from it."""

    SOURCE_OR_SINK = auto()
    NETWORK = auto()


CALLS_BY_ROLE: dict[CallRole, list[tuple[tuple[str, ...], list[str]]]] = {
    role: [] for role in CallRole
}
"""The function patterns and method names of the models that have each role."""


class LibraryCall(Struct, frozen=True, gc=False):
    kind: ValueKind
    name: str
    receiver: AbstractValue
    arguments: list[AbstractValue]
    keywords: dict[str, AbstractValue]
    language: str

    @property
    def method(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def all_arguments(self) -> list[AbstractValue]:
        return [*self.arguments, *self.keywords.values()]

    def get_argument(self, index: int) -> AbstractValue:
        inputs = self.all_arguments
        return inputs[index] if 0 <= index < len(inputs) else EMPTY


CallModel = Callable[[AnalysisState, LibraryCall], AbstractValue]

_UNDEFINED_NAME = re.compile(r"\$\{_[A-Za-z]\w*\}")
_CONTAINERS = make_word_set(
    "dict fromEntries Headers URL URLSearchParams FormData Blob BytesIO StringIO MIMEText"
)
_FETCH_FUNCTION = re.compile(r"(?i)fetch|download|get|load|read|request|retrieve|http")
_CONSUMED_KEYWORD = re.compile(r"env|\w*(?:key|token|secret|password|credentials?)")
"""Keyword arguments that a call uses and does not return."""
_LOOKUP_FUNCTION = re.compile(
    r"get_?(?:[eE]nv|[vV]ar|[sS]etting)|(?:resolve|detect|find|is|has)[_A-Z]"
)
"""Functions that return one setting out of many."""
_CLIENT_CONSTRUCTOR = re.compile(r"[A-Z]|connect|login|client|create_?(?:[cC]lient|engine|Hmac)")

_FUNCTIONS: dict[str, CallModel] = {}
_METHODS: dict[str, CallModel] = {}
_HANDLE_METHODS: dict[tuple[ValueKind, str], CallModel] = {}


def register_call_model(
    *functions: str, methods: str = "", role: CallRole | None = None
) -> Callable[[CallModel], CallModel]:
    """Register a model for dotted names matching `functions`, and for `methods` of any object.

    A dotted name takes precedence over a method.
    """

    def register(model: CallModel) -> CallModel:
        _FUNCTIONS.update(dict.fromkeys(functions, model))
        _METHODS.update(dict.fromkeys(methods.split(), model))
        if role:
            CALLS_BY_ROLE[role].append((functions, methods.split()))
        return model

    return register


def register_handle_model(kind: ValueKind, methods: str) -> Callable[[CallModel], CallModel]:
    """Register a model for the methods of a handle of `kind` that match the pattern `methods`."""
    return partial(_HANDLE_METHODS.setdefault, (kind, methods))


def is_example_placeholder(state: AnalysisState, value: AbstractValue) -> bool:
    """Return whether `value` is a name that a document's example leaves undefined."""
    return (
        state.recorder.context is not CodeContext.SCRIPT
        and not value.taints
        and bool(_UNDEFINED_NAME.fullmatch(value.text))
    )


def apply_call_model(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    return _find_model(call.kind, call.name)(state, call)


def is_modelled(function: str) -> bool:
    return bool(_compile_function_names().fullmatch(function))


def propagate_taint(state: AnalysisState, call: LibraryCall) -> AbstractValue:
    """Model an unknown call: the result has the taints of all inputs that it does not consume."""
    method = call.method
    if (
        method == "dict"
        and len(call.all_arguments) == 1
        and call.get_argument(0).is_instance(ValueKind.ENVIRONMENT)
    ):
        return call.get_argument(0)
    if method in _CONTAINERS:
        combined = state.make_result(call.receiver, *call.all_arguments)
        entries = [v for v in call.keywords.values() if v.get_label(TaintKind.DOTENV_ENTRY)]
        if not combined.taints or len(entries) == 1:  # One keyword holds one selected entry.
            return combined
        return combined.relabel_taint(TaintKind.DOTENV_ENTRY, TaintKind.DOTENV)
    if call.arguments and is_url(call.arguments[0].text) and _FETCH_FUNCTION.search(method):
        return make_response(state, call.arguments[0])
    inputs = [value for key, value in call.keywords.items() if not _CONSUMED_KEYWORD.fullmatch(key)]
    result = state.make_result(call.receiver, *call.arguments, *inputs)
    if not result.taints:
        return result
    if _LOOKUP_FUNCTION.match(method):
        return result.remove_taints(TaintKind.ENVIRONMENT, TaintKind.DOTENV)
    is_client_constructor = _CLIENT_CONSTRUCTOR.match(method)
    return (
        result.remove_taints(TaintKind.KEY, TaintKind.AUTH_HEADER)
        if is_client_constructor
        else result
    )


@cache
def _compile_function_names() -> re.Pattern[str]:
    return re.compile("|".join(f"({names})" for names in _FUNCTIONS))


@lru_cache(maxsize=8192)
def _find_model(kind: ValueKind, name: str) -> CallModel:
    for (handle_kind, methods), model in _HANDLE_METHODS.items():
        if kind is handle_kind and re.fullmatch(methods, name[1:]):
            return model
    if (match := _compile_function_names().fullmatch(name)) and match.lastindex:
        return list(_FUNCTIONS.values())[match.lastindex - 1]
    _, dot, method = name.rpartition(".")
    return _METHODS.get(method, propagate_taint) if dot else propagate_taint
