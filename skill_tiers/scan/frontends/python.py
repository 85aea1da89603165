"""The front end for Python."""

import ast
import textwrap
import warnings
from collections.abc import Callable
from itertools import accumulate
from typing import Any, get_args

from msgspec.structs import replace

from skill_tiers.scan.taint.calls import is_modelled
from skill_tiers.scan.taint.decoding import decode_value, make_literal
from skill_tiers.scan.taint.execution import execute_code
from skill_tiers.scan.taint.objects import label_entry, make_module, set_entry
from skill_tiers.scan.taint.script import ScriptInterpreter
from skill_tiers.scan.taint.sources import write_variable, write_variables
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    collect_taints,
    join_path,
    join_values,
    make_sequence,
    make_unknown,
)

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
Wrapper = ast.Expr | ast.Await | ast.Starred | ast.FormattedValue | ast.Interpolation


def parse_module(text: str) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(textwrap.dedent(text) if text[:1] in " \t" else text)
        except SyntaxError, ValueError, MemoryError, RecursionError:
            return None


class PythonInterpreter(ScriptInterpreter[Definition]):
    language = "python"

    def __init__(self, state: AnalysisState, text: str, base_offset: int = 0) -> None:
        super().__init__(state)
        self.source = text
        self.base_offset = base_offset
        lines = text.replace("\r\n", " \n").replace("\r", "\n").split("\n")
        self.line_starts = list(accumulate((len(line) + 1 for line in lines), initial=base_offset))

    @classmethod
    def interpret_source(cls, state: AnalysisState, text: str) -> PythonInterpreter | None:
        if (module := parse_module(text)) is None:
            return None
        interpreter = PythonInterpreter(state, text)
        interpreter.interpret_module(module)
        return interpreter

    def interpret_module(self, module: ast.Module) -> None:
        self.visit_block(module.body)
        self.analyze_uncalled_functions()

    def get_span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        start = self.line_starts[node.lineno - 1] + node.col_offset
        return start, self.line_starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)

    def get_source(self, node: ast.expr) -> str:
        start, end = self.get_span(node)
        return self.source[start - self.base_offset : end - self.base_offset]

    def visit_name(self, node: ast.Name) -> AbstractValue:
        value = self.lookup_name(node.id)
        for module in self.star_imports if value.name == node.id else ():
            self.state.recorder.consume_steps(1)
            if is_modelled(f"{module}.{node.id}") or node.id == "environ":
                return self.get_attribute(make_module(module), node.id)
            if exported := self.find_export(module, node.id):
                return exported
        return value

    def visit_block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.visit(statement)

    def visit(self, node: ast.AST) -> AbstractValue:
        if visitor := _VISITORS.get(type(node)):
            return visitor(self, node)
        for child in ast.iter_child_nodes(node):
            self.visit(child)
        return UNKNOWN

    def enter_function(
        self,
        function: Definition,
        arguments: list[AbstractValue],
        keywords: dict[str, AbstractValue],
    ) -> None:
        signature = function.args
        names = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
        names = [name for name in names if name not in ("self", "cls")]
        bound = {name: make_unknown(f"{name}{function.lineno}") for name in names}
        bound.update(zip(names[::-1], map(self.visit, signature.defaults[::-1]), strict=False))
        bound.update(zip(names, arguments, strict=False), **keywords)
        if signature.vararg:
            bound[signature.vararg.arg] = make_sequence(arguments[len(names) :] or [UNKNOWN])
        if signature.kwarg:
            bound[signature.kwarg.arg] = make_unknown("", *keywords.values())
        self.scope.update(bound)
        if isinstance(function, ast.Lambda):
            self.return_values.append(self.visit(function.body))
        else:
            self.visit_block(function.body)

    def bind_target(self, target: ast.expr, value: AbstractValue) -> None:
        match target:
            case ast.Name(name):
                self.assign_name(name, value, is_nonlocal=name in self.globals)
            case ast.Attribute(ast.Name("self"), name):
                self.store_attribute(name, value)
            case ast.Tuple(targets) | ast.List(targets):
                fits = len(value.items) == len(targets)
                for index, part in enumerate(targets):
                    self.bind_target(part, value.items[index] if fits else replace(value, items=()))
            case ast.Subscript(owner, key):
                mapping, entry_key = self.visit(owner), self.visit(key)
                if self.get_source(owner).endswith("environ"):
                    write_variable(self.state, entry_key.text, value)
                if combined := set_entry(mapping, entry_key, value):
                    self.bind_target(owner, combined)
            case ast.Attribute(ast.Name() as owner) if value.taints:
                self.bind_target(owner, self.visit(owner).with_taints(value.taints))

    def visit_assignment(self, node: ast.Assign | ast.AnnAssign | ast.NamedExpr) -> AbstractValue:
        value = self.visit(node.value) if node.value else UNKNOWN
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            self.bind_target(target, value)
        return value

    def visit_augmented_assignment(self, node: ast.AugAssign) -> AbstractValue:
        self.bind_target(
            node.target, self.add_values(self.visit(node.target), self.visit(node.value))
        )
        return EMPTY

    def visit_import(self, node: ast.Import | ast.ImportFrom) -> AbstractValue:
        for alias in node.names:
            module = getattr(node, "module", None) or alias.name
            if written := self.state.files.get(f"{module}.py"):
                self.state.recorder.move_to(*self.get_span(node))
                execute_code(self.state, written, self.language)
            if isinstance(node, ast.ImportFrom):
                package, separator = "." * node.level + (node.module or ""), "." * bool(node.module)
                module = node.module or "_"
                self.register_import(module, package)
                self.register_import(f"{module}.{alias.name}", package + separator + alias.name)
            else:
                self.register_import(module, module)
            if alias.name == "*":
                self.star_imports.append(module)
            elif isinstance(node, ast.ImportFrom):
                value = self.get_attribute(make_module(module), alias.name)
                self.scope[alias.asname or alias.name] = value
            elif alias.asname:
                self.scope[alias.asname] = make_module(alias.name)
        return EMPTY

    def visit_function(self, node: Definition) -> AbstractValue:
        function = self.define_function(node, *self.get_span(node))
        if not isinstance(node, ast.Lambda):
            self.scope[node.name] = function
            for decorator in node.decorator_list:
                self.visit(decorator)
        return function

    def visit_class(self, node: ast.ClassDef) -> AbstractValue:
        self.classes[node.name] = []
        for statement in node.body:
            value = self.visit(statement)
            match statement:
                case ast.FunctionDef(name, decorator_list=[ast.Name("property")]):
                    self.getters[name] = self.scope.pop(name)
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                    self.methods[node.name if name == "__init__" else name] = self.scope.pop(name)
                case ast.Assign([ast.Name(name)]):
                    self.store_attribute(name, value)
                case ast.AnnAssign(ast.Name(name)):
                    self.store_attribute(name, value)
                    self.classes[node.name].append(name)
        return EMPTY

    def visit_for(self, node: ast.For | ast.AsyncFor) -> AbstractValue:
        collection = self.visit(node.iter)
        # Joined into one value, the words of several argument vectors would read as commands.
        is_nested = collection.items and all(item.items for item in collection.items)
        for element in (
            self.get_elements(collection) if is_nested else [self.get_any_element(collection)]
        ):
            self.bind_target(node.target, element)
            self.visit_block(node.body)
        self.visit_block(node.orelse)
        return EMPTY

    def visit_if(self, node: ast.If) -> AbstractValue:
        self.visit(node.test)
        outer = self.assume_condition(self.get_source(node.test))
        self.visit_block(node.body)
        self.scope.maps[0].update(outer)
        self.visit_block(node.orelse)
        return EMPTY

    def visit_match(self, node: ast.Match) -> AbstractValue:
        part = make_unknown("", self.visit(node.subject))
        for case in node.cases:
            for pattern in ast.walk(case.pattern):
                if isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name:
                    self.assign_name(pattern.name, part)
            self.visit_block([ast.Expr(case.guard), *case.body] if case.guard else case.body)
        return EMPTY

    def visit_with_item(self, node: ast.withitem) -> AbstractValue:
        value = self.visit(node.context_expr)
        if node.optional_vars:
            self.bind_target(node.optional_vars, value)
        return EMPTY

    def visit_return(self, node: ast.Return | ast.Yield | ast.YieldFrom) -> AbstractValue:
        self.return_values.append(self.visit(node.value) if node.value else EMPTY)
        return UNKNOWN

    def visit_global(self, node: ast.Global | ast.Nonlocal) -> AbstractValue:
        self.globals.update(node.names)
        return EMPTY

    def visit_constant(self, node: ast.Constant) -> AbstractValue:
        value = node.value
        if not isinstance(value, str | bytes):
            return (
                AbstractValue(str(value)) if isinstance(value, int) and value < 1 << 32 else EMPTY
            )
        text = value if isinstance(value, str) else value.decode("latin-1")
        if (node.end_col_offset or 0) - node.col_offset < 2 * len(text) + 3:
            return AbstractValue(text)
        return make_literal(self.get_source(node), text)

    def visit_wrapper(self, node: Wrapper) -> AbstractValue:
        return self.visit(node.value)

    def visit_interpolation(self, node: ast.JoinedStr | ast.TemplateStr) -> AbstractValue:
        return join_values([*map(self.visit, node.values)])

    def visit_collection(self, node: ast.List | ast.Tuple | ast.Set) -> AbstractValue:
        return make_sequence(self.visit_elements(node.elts))

    def visit_elements(self, nodes: list[ast.expr]) -> list[AbstractValue]:
        """Return the values of `nodes`, with each `*sequence` of known items unpacked."""
        values: list[AbstractValue] = []
        for node in nodes:
            value = self.visit(node)
            is_unpacked = isinstance(node, ast.Starred) and value.items and not value.is_object
            extra_taints = value.taints - collect_taints(value.items) if is_unpacked else None
            values += value.items[:200] if is_unpacked and not extra_taints else [value]
        return values

    def visit_binary_operation(self, node: ast.BinOp) -> AbstractValue:
        left, right = self.visit(node.left), self.visit(node.right)
        match node.op:
            case ast.Add():
                return self.add_values(left, right)
            case ast.Div():
                return join_path([left, right])
            case ast.Mod():
                return self.call_function(
                    AbstractValue(name=".format"), left, list(right.items) or [right], {}
                )
            case ast.BitXor():
                return self.apply_xor(left, right)
        return make_unknown("", left, right)

    def visit_conditional(self, node: ast.BoolOp | ast.IfExp) -> AbstractValue:
        if isinstance(node, ast.BoolOp):
            return self.join_alternatives([self.visit(option) for option in node.values])
        self.visit(node.test)
        return self.join_alternatives([self.visit(node.body), self.visit(node.orelse)])

    def visit_dict(self, node: ast.Dict) -> AbstractValue:
        keys = (self.visit(key) if key else UNKNOWN for key in node.keys)
        return self.make_mapping([*zip(keys, map(self.visit, node.values), strict=True)])

    def visit_comprehension(self, node: Comprehension) -> AbstractValue:
        match node:
            case ast.ListComp(element, [ast.comprehension(target, iterable, [])]):
                collection = self.visit(iterable)
                results = []
                for item in self.get_elements(collection):
                    self.scope.maps[0].pop(getattr(target, "id", ""), None)
                    self.bind_target(target, item)
                    self.state.recorder.consume_steps(1)
                    results.append(self.visit(element))
                return make_sequence(results) if results[1:] else results[0]
        for generator in node.generators:
            self.bind_target(generator.target, self.get_any_element(self.visit(generator.iter)))
            for condition in generator.ifs:
                self.visit(condition)
        if isinstance(node, ast.DictComp):
            key = self.visit(node.key)  # With no value, it is a mapping that is unpacked.
            entry = label_entry(key, self.visit(node.value)) if node.value else key
            return make_unknown("", key, entry)
        return self.visit(node.elt)

    def visit_subscript(self, node: ast.Subscript) -> AbstractValue:
        owner = self.visit(node.value)
        match node.slice:
            case ast.Slice(None, None, ast.UnaryOp(ast.USub())) if owner.is_known:
                return decode_value(owner, "reversed text")
            case ast.Slice(None):
                return owner
            case ast.Slice():  # Such as what follows the name, on a line of a .env file.
                return owner.remove_taints(TaintKind.DOTENV)
        return self.get_item(owner, self.visit(node.slice))

    def visit_call(self, node: ast.Call) -> AbstractValue:
        target, receiver = node.func, EMPTY
        if isinstance(target, ast.Attribute):
            receiver = self.visit(target.value)
            callee = self.get_attribute(receiver, target.attr)
        else:
            callee = self.visit(target)
        arguments = self.visit_elements(node.args)
        keywords = {
            word.arg or "**": label_entry(AbstractValue(word.arg or ""), self.visit(word.value))
            for word in node.keywords
        }
        self.state.recorder.move_to(*self.get_span(node))
        result = self.call_function(callee, receiver, arguments, keywords)
        if isinstance(target, ast.Attribute):
            if target.attr == "update" and self.get_source(target.value).endswith("environ"):
                write_variables(self.state, arguments, keywords)
            inputs = [*arguments, *keywords.values()]
            if changed := self.apply_mutation(receiver, target.attr, inputs, result):
                self.bind_target(target.value, changed)
        return result


_VISITORS: dict[type[ast.AST], Callable[[PythonInterpreter, Any], AbstractValue]] = {
    **dict.fromkeys((ast.Assign, ast.AnnAssign, ast.NamedExpr), PythonInterpreter.visit_assignment),
    **dict.fromkeys((ast.Import, ast.ImportFrom), PythonInterpreter.visit_import),
    **dict.fromkeys(get_args(Definition), PythonInterpreter.visit_function),
    **dict.fromkeys((ast.For, ast.AsyncFor), PythonInterpreter.visit_for),
    **dict.fromkeys((ast.Return, ast.Yield, ast.YieldFrom), PythonInterpreter.visit_return),
    **dict.fromkeys((ast.Global, ast.Nonlocal), PythonInterpreter.visit_global),
    **dict.fromkeys((ast.BoolOp, ast.IfExp), PythonInterpreter.visit_conditional),
    **dict.fromkeys(get_args(Comprehension), PythonInterpreter.visit_comprehension),
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), PythonInterpreter.visit_collection),
    **dict.fromkeys(get_args(Wrapper), PythonInterpreter.visit_wrapper),
    **dict.fromkeys((ast.JoinedStr, ast.TemplateStr), PythonInterpreter.visit_interpolation),
    ast.AugAssign: PythonInterpreter.visit_augmented_assignment,
    ast.ClassDef: PythonInterpreter.visit_class,
    ast.withitem: PythonInterpreter.visit_with_item,
    ast.Constant: PythonInterpreter.visit_constant,
    ast.BinOp: PythonInterpreter.visit_binary_operation,
    ast.Dict: PythonInterpreter.visit_dict,
    ast.Subscript: PythonInterpreter.visit_subscript,
    ast.Call: PythonInterpreter.visit_call,
    ast.Name: PythonInterpreter.visit_name,
    ast.Attribute: lambda python, node: python.get_attribute(python.visit(node.value), node.attr),
    ast.If: PythonInterpreter.visit_if,
    ast.Match: PythonInterpreter.visit_match,
}
