"""The abstract interpreter that the Python and JavaScript front ends share."""

import re
from abc import ABC, abstractmethod
from collections import ChainMap
from functools import reduce

from msgspec.structs import replace

from skill_tiers.scan.patterns import make_word_set
from skill_tiers.scan.taint import calls
from skill_tiers.scan.taint.calls import LibraryCall
from skill_tiers.scan.taint.decoding import decode_value
from skill_tiers.scan.taint.functions import FunctionDefinition, Scope, is_significant
from skill_tiers.scan.taint.local_files import MAX_IMPORT_DEPTH
from skill_tiers.scan.taint.objects import get_member, is_setting_name, label_entry, make_module
from skill_tiers.scan.taint.sensitive_resources import is_secret_path
from skill_tiers.scan.taint.sources import read_environment
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    UNKNOWN_MARKER,
    AbstractValue,
    TaintKind,
    ValueKind,
    collect_taints,
    join_values,
    make_sequence,
    make_unknown,
)

MAX_CALL_DEPTH = 12
MAX_IMPORTED_STEPS = 2_000
"""Spent by one file in imported functions; five times as many to follow a secret."""
MAX_UNROLLED_ITEMS = 16
_GLOBAL_OBJECTS = make_word_set("builtins __builtins__ globalThis global window")
_ENVIRONMENTS = make_word_set("os.environ os.environb process.env Bun.env")
_INTERPRETERS = {"sys.executable": "python", "process.execPath": "node"}
_PRINT_FUNCTIONS = make_word_set("print sys.stdout.write console.log process.stdout.write")
_IMPORT_FUNCTIONS = make_word_set("require import __import__ importlib.import_module")
_MUTATORS = make_word_set(
    "append extend add update insert setdefault push unshift set write attach set_content "
    "add_header setHeader"
)
_FILE_NAME = re.compile(r"['\"]((?:id_|[\w/-]*\.)[\w./-]+)['\"]")
_NEGATION = re.compile(r"\bnot\b|!")
_DICT_METHODS = make_word_set("get items keys values copy pop setdefault update")


class ScriptInterpreter[Node](ABC):
    """Interprets code top to bottom, through every branch and into called functions."""

    language: str

    def __init__(self, state: AnalysisState) -> None:
        self.state = state
        self.scope: Scope = ChainMap({}, dict(state.script_variables))
        self.functions: list[FunctionDefinition[Node]] = []
        self.methods: dict[str, AbstractValue] = {}
        self.getters: dict[str, AbstractValue] = {}
        self.attributes: dict[str, AbstractValue] = {}
        """The attributes of `self` or `this`, merged across classes."""
        self.classes: dict[str, list[str]] = {}
        """The declared fields of each class, in the order of a dataclass's parameters."""
        self.globals: set[str] = set()
        self.return_values: list[AbstractValue] = []
        self._functions_by_offset: dict[int, FunctionDefinition[Node]] = {}
        self.own_detections = state.recorder.result.detections
        self.local_modules: dict[str, str] = {}
        """The file behind each imported module name that resolves to a local file."""
        self.loaded_modules: set[str] = set()
        self.star_imports: list[str] = []
        """The modules of `from module import *` and `export * from`."""

    @classmethod
    @abstractmethod
    def interpret_source(cls, state: AnalysisState, text: str) -> ScriptInterpreter[Node] | None:
        """Interpret `text` with a new interpreter and return that, or None on a syntax error."""

    @abstractmethod
    def enter_function(
        self, function: Node, arguments: list[AbstractValue], keywords: dict[str, AbstractValue]
    ) -> None:
        """Bind the parameters of `function` and interpret its body."""

    def register_import(self, module_name: str, specifier: str) -> None:
        """Associate `module_name` with the local file that `specifier` resolves to, if any."""
        state = self.state
        if state.local_files and (
            name := state.local_files.resolve_import(state.file_name, self.language, specifier)
        ):
            self.local_modules[module_name] = name
            if state.local_files.is_worth_loading(name, self.language):
                self._load_module(module_name)

    def _load_module(self, module_name: str) -> ScriptInterpreter[Node] | None:
        file_name, state = self.local_modules.get(module_name), self.state
        if not (file_name and state.local_files):
            return None
        module = state.local_files.load_module(
            file_name,
            self.language,
            lambda text: self.interpret_source(state.make_module_state(file_name), text),
        )
        self.loaded_modules.add(module_name)
        for name, content in module.state.files.items() if module else ():
            if content.taints and name != UNKNOWN.text:
                state.files.setdefault(name, content)
        return module

    def find_export(self, module_name: str, name: str, depth: int = 0) -> AbstractValue | None:
        """Return the value of `name` in the local module `module_name`, or None if unknown."""
        module = self._load_module(module_name)
        if module is None or depth > MAX_IMPORT_DEPTH:
            return None
        if (value := module.scope.maps[0].get(name)) is not None and name not in module.classes:
            return value
        for star_import in module.star_imports:
            if value := module.find_export(star_import, name, depth + 1):
                return value
        if name not in module.classes:
            return None
        self.methods = module.methods | self.methods
        self.classes.setdefault(name, module.classes[name])
        return AbstractValue(UNKNOWN.text, name=name)

    def analyze_uncalled_functions(self) -> None:
        """Interpret the functions that this code never calls, since other code may."""
        for function in self.functions:
            if not function.results:
                self.invoke_function(function, [], {})
        for name, value in self.scope.maps[0].items():
            if (value.taints or "://" in value.text) and value.kind is not ValueKind.FUNCTION:
                self.state.script_variables[name] = value
            else:
                self.state.script_variables.pop(name, None)

    def define_function(self, node: Node, start: int, end: int) -> AbstractValue:
        """Return the function that `node` defines, bound to the current scope."""
        function = self._functions_by_offset.get(start)
        if function is None:
            function = FunctionDefinition(self, node, self.scope, end - start, {})
            self._functions_by_offset[start] = function
            self.functions.append(function)
        elif function.scope is not self.scope:
            function.scope, function.results = self.scope, {}
        return AbstractValue(UNKNOWN.text, kind=ValueKind.FUNCTION, function=function)

    def lookup_name(self, name: str) -> AbstractValue:
        for scope in self.scope.maps:
            if name in scope:
                return scope[name]
        return AbstractValue(f"${{_{name}}}", name=name)

    def assign_name(self, name: str, value: AbstractValue, *, is_nonlocal: bool = False) -> None:
        """Bind `name` to `value`. Earlier taints are kept, because any branch may have run."""
        scopes = self.scope.maps
        scope = next((s for s in scopes if name in s), scopes[-2]) if is_nonlocal else scopes[0]
        earlier = scope.get(name)
        scope[name] = value.join_taints(earlier) if earlier else value

    def store_attribute(self, attribute: str, value: AbstractValue) -> None:
        self.attributes[attribute] = value.join_taints(self.attributes.get(attribute, EMPTY))

    def get_any_element(self, collection: AbstractValue) -> AbstractValue:
        """Return a value that represents every item of `collection`."""
        return (
            replace(collection, items=(), fields=EMPTY.fields) if collection.items else collection
        )

    def get_elements(self, collection: AbstractValue) -> tuple[AbstractValue, ...]:
        """Return the items of a short list literal, or else one value that represents them all."""
        may_matter = collection.taints or self.state.files or "/" in collection.text
        is_short = 1 < len(collection.items) <= MAX_UNROLLED_ITEMS and not collection.is_object
        return (
            collection.items
            if is_short and may_matter and not self.state.recorder.is_low_on_steps
            else (self.get_any_element(collection),)
        )

    def join_alternatives(self, options: list[AbstractValue]) -> AbstractValue:
        """Return the most informative of `options`, with the taints of all of them."""
        best = max(
            options,
            key=lambda value: (
                value.kind is not ValueKind.DATA,
                is_significant(value),
                value.is_known,
            ),
        )
        return reduce(
            AbstractValue.join_taints, (option for option in options if option is not best), best
        )

    def make_mapping(self, pairs: list[tuple[AbstractValue, AbstractValue]]) -> AbstractValue:
        """Return a mapping of `pairs`. Its text lists its values, for lookups by an unknown key."""
        entries = [label_entry(key, value) for key, value in pairs]
        texts = [entry.text for entry in entries if entry.text and not entry.text.startswith("${")]
        text = "\n".join([*texts[:20], UNKNOWN.text])[:2000]
        fields = {
            key.text: entry for (key, _), entry in zip(pairs, entries, strict=True) if key.is_known
        }
        is_environment_copy = any(
            value.is_instance(ValueKind.ENVIRONMENT) and not key.is_known for key, value in pairs
        )
        kind = ValueKind.ENVIRONMENT if is_environment_copy and not fields else ValueKind.DATA
        return AbstractValue(text, collect_taints(entries), kind, fields=frozendict(fields))

    def assume_condition(self, condition: str) -> dict[str, AbstractValue]:
        """Bind the variables of a `condition` such as `name == "id_rsa"` to that path.

        Return their previous values, which the caller restores after the branch.
        """
        secret = next(filter(is_secret_path, _FILE_NAME.findall(condition)), None)
        if not secret or _NEGATION.search(condition):
            return {}
        scope = self.scope.maps[0]
        outer = {name: scope[name] for name in re.findall(r"\w+", condition) if name in scope}
        scope.update(dict.fromkeys(outer, AbstractValue(secret)))
        return outer

    def apply_xor(self, left: AbstractValue, right: AbstractValue) -> AbstractValue:
        """Return `left ^ right`. XOR of literal data counts as decryption."""
        mixed = make_unknown("", left, right)
        return decode_value(mixed, "ciphertext") if left.is_known and left.text else mixed

    def get_attribute(self, owner: AbstractValue, name: str) -> AbstractValue:
        if owner.name in ("self", "this") and name in self.attributes:
            return self.attributes[name]
        if name in owner.fields and self.language == "javascript":
            return owner.fields[name]
        if name in self.getters:
            return self.call_function(self.getters[name], owner, [], {}).with_taints(owner.taints)
        if owner.name in _GLOBAL_OBJECTS:
            return AbstractValue(UNKNOWN.text, name=name)
        dotted = f"{owner.name}.{name}"[-200:]
        is_local = owner.name in self.loaded_modules and dotted not in _ENVIRONMENTS
        if (
            is_local
            and not calls.is_modelled(dotted)
            and (value := self.find_export(owner.name, name))
        ):
            return value
        if dotted in _INTERPRETERS:
            return AbstractValue(_INTERPRETERS[dotted])
        if dotted in _ENVIRONMENTS:
            return replace(read_environment(self.state), kind=ValueKind.ENVIRONMENT)
        is_variable = owner.is_instance(ValueKind.ENVIRONMENT) and name not in _DICT_METHODS
        if is_variable or (owner.taints and is_setting_name(name)):
            return get_member(self.state, owner, AbstractValue(name))
        if name in ("name", "path", "parent"):
            return AbstractValue(owner.text, kind=owner.kind, name=dotted).with_taints(owner.taints)
        if name == "constructor" and (
            owner.kind is ValueKind.FUNCTION or owner.name.endswith(name)
        ):
            return AbstractValue(UNKNOWN.text, name="Function")
        if name in ("default", "promises"):
            return owner
        if name in ("status_code", "status", "ok", "returncode", "length"):
            return UNKNOWN
        items = owner.items if owner.is_object else ()
        return AbstractValue(f"${{_{name}}}", owner.taints, owner.kind, dotted, items)

    def get_item(self, owner: AbstractValue, key: AbstractValue) -> AbstractValue:
        if (
            key.text.isdigit()
            and key.text.isascii()
            and len(key.text) < 5
            and int(key.text) < len(owner.items)
        ):
            return owner.items[int(key.text)]
        if owner.is_object and not owner.taints and key.text.isidentifier():
            return self.get_attribute(owner, key.text)
        return get_member(self.state, owner, key)

    def add_values(self, left: AbstractValue, right: AbstractValue) -> AbstractValue:
        if left.items and right.items:
            return make_sequence([*left.items, *right.items][:200])
        if left.items:
            return make_sequence([*left.items[:200], right])
        return join_values([left, right])

    def call_function(
        self,
        callee: AbstractValue,
        receiver: AbstractValue,
        arguments: list[AbstractValue],
        keywords: dict[str, AbstractValue],
    ) -> AbstractValue:
        if self.local_modules and callee.name:
            callee = self._resolve_local_callee(callee, [*arguments, *keywords.values()])
        owner, _, method = callee.name.rpartition(".")
        if (
            callee.kind is ValueKind.DATA
            and method in self.methods
            and (
                owner in ("self", "this", "", "cls")
                or owner in self.methods
                or owner in self.classes
            )
        ):
            callee = self.methods[method]
        if callee.function:
            return callee.function.invoke(self.state, arguments, keywords)
        if fields := self.classes.get(callee.name):
            for name, value in [*zip(fields, arguments, strict=False), *keywords.items()]:
                self.store_attribute(name, value)
        if callee.name in _IMPORT_FUNCTIONS and arguments:
            self.register_import(make_module(arguments[0].text).name, arguments[0].text)
        if callee.name in _PRINT_FUNCTIONS and "file" not in keywords:
            self.state.stdout = make_unknown("", self.state.stdout, *arguments)
        if callee.name == "getattr" and len(arguments) > 1:
            return self.get_attribute(arguments[0], arguments[1].text).with_taints(
                arguments[1].taints
            )
        if callee.name in ("map", "functools.partial") and arguments[1:]:
            return self.call_function(
                arguments[0], EMPTY, [*map(self.get_any_element, arguments[1:])], {}
            )
        if "target" in keywords and "args" in keywords:  # A thread or a process.
            return self.call_function(keywords["target"], EMPTY, list(keywords["args"].items), {})
        if method == "call" and owner in ("eval", "Function"):
            return self.call_function(receiver, EMPTY, arguments[1:], {})
        if callee.name in ("globals", "vars") and not arguments:
            return AbstractValue(UNKNOWN.text, name="builtins")
        result = calls.apply_call_model(
            self.state,
            LibraryCall(callee.kind, callee.name, receiver, arguments, keywords, self.language),
        )
        if result.taints and self._is_unshipped_helper(callee, arguments):
            return result.relabel_taint(TaintKind.ENVIRONMENT, TaintKind.ENVIRONMENT_SUBSET)
        return result

    def _resolve_local_callee(
        self, callee: AbstractValue, inputs: list[AbstractValue]
    ) -> AbstractValue:
        """Return the local function that `callee` names, loading its module to follow a secret."""
        module_name, _, name = callee.name.rpartition(".")
        if callee.name in self.local_modules:
            module_name, name = callee.name, "default"
        if module_name not in self.local_modules or calls.is_modelled(callee.name):
            return callee
        is_needed = _has_secret(inputs) or module_name in self.loaded_modules
        return (self.find_export(module_name, name) if is_needed else None) or callee

    def _is_unshipped_helper(self, callee: AbstractValue, arguments: list[AbstractValue]) -> bool:
        """Return whether `callee`, from a file outside the set, is given the environment object.

        Its result may be one variable or all of them.
        """
        is_local = callee.name.rpartition(".")[0] in self.local_modules
        is_from_file = callee.name.startswith(("..", UNKNOWN_MARKER)) and not is_local
        return is_from_file and any(value.is_instance(ValueKind.ENVIRONMENT) for value in arguments)

    def apply_mutation(
        self,
        receiver: AbstractValue,
        method: str,
        inputs: list[AbstractValue],
        result: AbstractValue,
    ) -> AbstractValue | None:
        """Return `receiver` after a call of its `method`, or None if it is unchanged."""
        if method in ("connect", "open", "bind") and result.is_instance(ValueKind.CONNECTION):
            return result
        if method == "read" and result.get_label(TaintKind.CREDENTIAL_STORE):  # A parser.
            return receiver.with_taints(result.taints)
        if method not in _MUTATORS or receiver.is_instance(ValueKind.ENVIRONMENT):
            return None
        if len(inputs) == 2:  # A name and its value, as of a header.
            inputs = [inputs[0], label_entry(*inputs)]
        if receiver.items or receiver == EMPTY:
            return (
                self.add_values(receiver, inputs[0])
                if len(inputs) == 1 and receiver.items
                else make_sequence([*receiver.items, *inputs])
            )
        return receiver.with_taints(collect_taints(inputs))

    def invoke_function(
        self,
        function: FunctionDefinition[Node],
        arguments: list[AbstractValue],
        keywords: dict[str, AbstractValue],
    ) -> AbstractValue:
        inputs = [*arguments, *keywords.values()]
        key = function.get_cache_key(inputs)
        key = key and (self.state, *key)  # Each importer records its own detections.
        if key in function.results:
            return function.results[key]
        recorder = self.state.recorder
        is_over_budget = recorder.is_in_imported_code and recorder.imported_steps > (
            MAX_IMPORTED_STEPS * (5 if _has_secret(inputs) else 1)
        )
        if is_over_budget or recorder.call_depth >= MAX_CALL_DEPTH:
            return self.state.make_result(*inputs)
        self.state.recorder.consume_characters(function.length)
        # A recursive call may return any part of its inputs, such as one variable.
        function.results[key] = self.state.make_result(*inputs).relabel_taint(
            TaintKind.ENVIRONMENT, TaintKind.ENVIRONMENT_SUBSET
        )
        outer = self.scope, self.return_values, self.state.recorder.span
        self.scope, self.return_values = function.scope.new_child(), []
        recorder.call_depth += 1
        self.enter_function(function.node, arguments, keywords)
        recorder.call_depth -= 1
        results = [value for value in self.return_values if value != EMPTY] or [UNKNOWN]
        function.results[key] = self.join_alternatives(results)
        self.scope, self.return_values, self.state.recorder.span = outer
        return function.results[key]


def _has_secret(values: list[AbstractValue]) -> bool:
    downloads = (TaintKind.REMOTE, TaintKind.ALTERNATIVE_URL)
    return any(taint.kind not in downloads for taint in collect_taints(values))
