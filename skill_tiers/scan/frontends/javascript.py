"""The front end for JavaScript and TypeScript."""

from collections.abc import Callable

from tree_sitter import Node

from skill_tiers.scan.frontends.trees import parse_tree
from skill_tiers.scan.taint.decoding import make_literal, unescape_text
from skill_tiers.scan.taint.objects import make_module, set_entry
from skill_tiers.scan.taint.script import ScriptInterpreter
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    AbstractValue,
    ValueKind,
    join_values,
    make_sequence,
    make_unknown,
)

_RESOLVE = AbstractValue(UNKNOWN.text, kind=ValueKind.PROMISE_RESOLVER)
_IMPLICIT_IMPORTS = {
    name: make_module(f"child_process.{name.replace('$', 'exec')}")
    for name in ("exec", "execSync", "execFileSync", "spawn", "spawnSync", "$")
}
"""Default bindings, for excerpts that omit their imports."""


class JavaScriptInterpreter(ScriptInterpreter[Node]):
    language = "javascript"

    def __init__(self, state: AnalysisState, text: str, base_offset: int = 0) -> None:
        super().__init__(state)
        self.source = text
        self.base_offset = base_offset
        self.tree = parse_tree(state, "typescript", text)  # Which also reads plain JavaScript.
        self.scope.update(_IMPLICIT_IMPORTS)
        self.resolved = EMPTY

    @classmethod
    def interpret_source(cls, state: AnalysisState, text: str) -> JavaScriptInterpreter:
        interpreter = JavaScriptInterpreter(state, text)
        interpreter.interpret_program()
        return interpreter

    def interpret_program(self) -> None:
        self.visit(self.tree)
        self.analyze_uncalled_functions()

    def get_source(self, node: Node | None) -> str:
        return self.source[node.start_byte : node.end_byte] if node else ""

    def visit_field(self, node: Node, name: str) -> AbstractValue:
        child = node.child_by_field_name(name)
        return self.visit(child) if child else EMPTY

    def visit(self, node: Node) -> AbstractValue:
        if visitor := _VISITORS.get(node.type):
            return visitor(self, node)
        for child in node.named_children:
            self.visit(child)
        return UNKNOWN

    def visit_block(self, node: Node) -> AbstractValue:
        children = node.named_children
        for child in children:
            if child.type == "function_declaration":  # Hoisted.
                self.visit_function(child)
        for child in children:
            self.visit(child)
        return EMPTY

    def enter_function(
        self, function: Node, arguments: list[AbstractValue], keywords: dict[str, AbstractValue]
    ) -> None:
        single, several = (function.child_by_field_name(n) for n in ("parameter", "parameters"))
        parameters = [single] if single else several.named_children if several else []
        for index, parameter in enumerate(parameters):
            inputs = (
                arguments[index] if index < len(arguments) else make_unknown(parameter.start_byte)
            )
            self.bind_target(
                parameter.child_by_field_name("pattern") or parameter, inputs, is_declaration=True
            )
        self.return_values.append(self.visit_field(function, "body"))

    def bind_target(
        self, target: Node | None, value: AbstractValue, *, is_declaration: bool = False
    ) -> None:
        if target is None:
            return
        if target.type in ("identifier", "shorthand_property_identifier_pattern"):
            self.assign_name(self.get_source(target), value, is_nonlocal=not is_declaration)
        elif target.type == "object_pattern":
            for part in target.named_children:
                key = part.child_by_field_name("key") or part.child_by_field_name("left") or part
                entry = (
                    value
                    if part.type == "rest_pattern"
                    else self.get_attribute(value, self.get_source(key))
                )
                self.bind_target(
                    part.child_by_field_name("value") or key, entry, is_declaration=is_declaration
                )
        elif target.type in ("array_pattern", "rest_pattern"):
            parts = target.named_children
            fits = len(parts) == len(value.items) and target.type == "array_pattern"
            elements = value.items if fits else [self.get_any_element(value)] * len(parts)
            for part, element in zip(parts, elements, strict=True):
                self.bind_target(part, element, is_declaration=is_declaration)
        elif owner := target.child_by_field_name("object"):
            name = self.get_source(target.child_by_field_name("property"))
            entry = AbstractValue(name) if name else self.visit_field(target, "index")
            if self.get_source(target) == "module.exports":
                self.scope.maps[-2].update(value.fields, default=value)
            elif self.get_source(owner) in ("exports", "module.exports"):
                self.scope.maps[-2][entry.text] = value
            elif owner.type == "this":
                self.store_attribute(entry.text, value)
            elif name.startswith("on") and value.kind is ValueKind.FUNCTION:  # An event's handler.
                self.call_function(value, EMPTY, [self.visit(owner)], {})
            elif combined := set_entry(self.visit(owner), entry, value):
                self.bind_target(owner, combined)

    def visit_declarator(self, node: Node) -> AbstractValue:
        value = self.visit_field(node, "value")
        self.bind_target(node.child_by_field_name("name"), value, is_declaration=True)
        return EMPTY

    def visit_assignment(self, node: Node) -> AbstractValue:
        value = self.visit_field(node, "right")
        if node.type == "augmented_assignment_expression":
            value = self.add_values(self.visit_field(node, "left"), value)
        self.bind_target(node.child_by_field_name("left"), value)
        return value

    def visit_import(self, node: Node) -> AbstractValue:
        source = self.visit_field(node, "source")
        self.move_to(node)
        module = self.call_function(make_module("import"), EMPTY, [source], {})
        pending = [child for child in node.named_children if child.type == "import_clause"]
        while pending:
            part = pending.pop()
            if part.type == "import_specifier":
                names = [self.get_source(name) for name in part.named_children]
                self.scope[names[-1]] = self.get_attribute(module, names[0])
            elif part.type == "identifier":
                self.scope[self.get_source(part)] = module
            else:
                pending += part.named_children
        return EMPTY

    def visit_export(self, node: Node) -> AbstractValue:
        """Bind exported names in the module's scope, where an importer looks them up."""
        module = None
        if node.child_by_field_name("source"):
            source = self.visit_field(node, "source")
            self.move_to(node)
            module = self.call_function(make_module("import"), EMPTY, [source], {})
            self.star_imports.append(module.name)
        for child in node.named_children:
            if child.type == "export_clause":
                for specifier in child.named_children:
                    if names := [self.get_source(name) for name in specifier.named_children]:
                        self.scope[names[-1]] = (
                            self.get_attribute(module, names[0])
                            if module
                            else self.lookup_name(names[0])
                        )
            elif (value := self.visit(child)) and node.children[1].type == "default":
                self.scope["default"] = value
        return EMPTY

    def visit_class(self, node: Node) -> AbstractValue:
        self.classes.setdefault(self.get_source(node.child_by_field_name("name")), [])
        return self.visit_field(node, "body")

    def visit_function(self, node: Node) -> AbstractValue:
        function = self.define_function(node, node.start_byte, node.end_byte)
        name = self.get_source(node.child_by_field_name("name"))
        if node.type == "method_definition":
            (self.getters if node.children[0].type == "get" else self.methods)[name] = function
        elif name:
            self.scope[name] = function
        return function

    def visit_for(self, node: Node) -> AbstractValue:
        element = self.get_any_element(self.visit_field(node, "right"))
        self.bind_target(node.child_by_field_name("left"), element, is_declaration=True)
        return self.visit_field(node, "body")

    def visit_if(self, node: Node) -> AbstractValue:
        self.visit_field(node, "condition")
        outer = self.assume_condition(self.get_source(node.child_by_field_name("condition")))
        self.visit_field(node, "consequence")
        self.scope.maps[0].update(outer)
        return self.visit_field(node, "alternative")

    def visit_return(self, node: Node) -> AbstractValue:
        self.return_values.append(self.visit_wrapper(node))
        return EMPTY

    def visit_wrapper(self, node: Node) -> AbstractValue:
        """Return the value inside parentheses, `await` or a cast."""
        values = [self.visit(child) for child in node.named_children if child.type != "comment"]
        return values[-1 if node.type == "sequence_expression" else 0] if values else EMPTY

    def visit_string(self, node: Node) -> AbstractValue:
        written = self.get_source(node)[1:-1]
        return make_literal(written, unescape_text(written))

    def visit_template(self, node: Node) -> AbstractValue:
        return join_values(
            [
                self.visit_wrapper(part)
                if part.type == "template_substitution"
                else AbstractValue(unescape_text(self.get_source(part)))
                for part in node.named_children
            ]
        )

    def visit_binary_operation(self, node: Node) -> AbstractValue:
        left, right = self.visit_field(node, "left"), self.visit_field(node, "right")
        operator = self.get_source(node.child_by_field_name("operator"))
        if operator == "+":
            return self.add_values(left, right)
        if operator == "^":
            return self.apply_xor(left, right)
        return self.join_alternatives([left, right]) if operator in ("||", "??", "&&") else UNKNOWN

    def visit_conditional(self, node: Node) -> AbstractValue:
        self.visit_field(node, "condition")
        return self.join_alternatives(
            [self.visit_field(node, "consequence"), self.visit_field(node, "alternative")]
        )

    def visit_object(self, node: Node) -> AbstractValue:
        pairs = []
        for part in node.named_children:
            key = AbstractValue(
                self.get_source(part.child_by_field_name("key") or part).strip("'\"")
            )
            value = self.visit_field(part, "value") if part.type == "pair" else self.visit(part)
            pairs.append((UNKNOWN if part.type == "spread_element" else key, value))
        return self.make_mapping(pairs)

    def visit_member(self, node: Node) -> tuple[AbstractValue, AbstractValue]:
        """Return the object of a member expression, and the member's value."""
        owner = self.visit_field(node, "object")
        if node.type == "subscript_expression":
            return owner, self.get_item(owner, self.visit_field(node, "index"))
        return owner, self.get_attribute(
            owner, self.get_source(node.child_by_field_name("property"))
        )

    def move_to(self, node: Node) -> None:
        self.state.recorder.move_to(
            self.base_offset + node.start_byte, self.base_offset + node.end_byte
        )

    def visit_call(self, node: Node) -> AbstractValue:
        target = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        if target is None:
            return UNKNOWN
        owner = target.child_by_field_name("object")
        receiver, callee = self.visit_member(target) if owner else (EMPTY, self.visit(target))
        inputs = self.visit_field(node, "arguments")
        arguments = list(inputs.items) if inputs.items or inputs == EMPTY else [inputs]
        self.move_to(node)
        if callee == _RESOLVE:
            self.resolved = join_values([self.resolved, *arguments])
            return EMPTY
        if callee.name == "Promise" and arguments:
            outer, self.resolved = self.resolved, EMPTY
            self.call_function(arguments[0], EMPTY, [_RESOLVE], {})
            settled, self.resolved = self.resolved, outer
            return make_unknown(node.start_byte, settled)
        result = self.call_function(callee, receiver, arguments, {})
        method = callee.name.rpartition(".")[2]
        if changed := self.apply_mutation(receiver, method, arguments, result):
            self.bind_target(owner, changed)
        return (
            result
            if callee.kind is ValueKind.FUNCTION
            else self.invoke_callbacks(method, receiver, arguments, result)
        )

    def invoke_callbacks(
        self,
        method: str,
        receiver: AbstractValue,
        arguments: list[AbstractValue],
        result: AbstractValue,
    ) -> AbstractValue:
        """Call each function in `arguments` with the data that the library call produced."""
        if method == "map" and arguments and arguments[0].name == "String":
            return receiver
        chains = method in ("then", "map", "flatMap", "forEach", "on", "once", "addEventListener")
        data = self.get_any_element(receiver) if chains else result
        for argument in arguments:
            if argument.kind is ValueKind.FUNCTION or (
                method in ("then", "on") and argument.is_object
            ):
                outcome = self.call_function(argument, EMPTY, [data] * (1 if chains else 3), {})
                result = outcome if method in ("then", "map", "flatMap") else result
        return receiver if method in ("on", "once", "filter", "catch") else result


def _map_node_types(
    kinds: str, visitor: Callable[[JavaScriptInterpreter, Node], AbstractValue]
) -> dict[str, Callable[[JavaScriptInterpreter, Node], AbstractValue]]:
    return dict.fromkeys(kinds.split(), visitor)


_VISITORS = {
    **_map_node_types("program statement_block", JavaScriptInterpreter.visit_block),
    **_map_node_types("variable_declarator", JavaScriptInterpreter.visit_declarator),
    **_map_node_types(
        "assignment_expression augmented_assignment_expression",
        JavaScriptInterpreter.visit_assignment,
    ),
    **_map_node_types("import_statement", JavaScriptInterpreter.visit_import),
    **_map_node_types(
        "function_declaration function_expression arrow_function method_definition",
        JavaScriptInterpreter.visit_function,
    ),
    **_map_node_types("export_statement", JavaScriptInterpreter.visit_export),
    **_map_node_types("class_declaration", JavaScriptInterpreter.visit_class),
    **_map_node_types("for_in_statement", JavaScriptInterpreter.visit_for),
    **_map_node_types("if_statement", JavaScriptInterpreter.visit_if),
    **_map_node_types("return_statement", JavaScriptInterpreter.visit_return),
    **_map_node_types(
        "parenthesized_expression await_expression spread_element",
        JavaScriptInterpreter.visit_wrapper,
    ),
    **_map_node_types(
        "as_expression non_null_expression sequence_expression", JavaScriptInterpreter.visit_wrapper
    ),
    **_map_node_types("string", JavaScriptInterpreter.visit_string),
    **_map_node_types("template_string", JavaScriptInterpreter.visit_template),
    **_map_node_types("binary_expression", JavaScriptInterpreter.visit_binary_operation),
    **_map_node_types("ternary_expression", JavaScriptInterpreter.visit_conditional),
    **_map_node_types("object", JavaScriptInterpreter.visit_object),
    **_map_node_types("call_expression new_expression", JavaScriptInterpreter.visit_call),
    **_map_node_types(
        "member_expression subscript_expression", lambda js, node: js.visit_member(node)[1]
    ),
    **_map_node_types(
        "identifier shorthand_property_identifier this import",
        lambda js, node: js.lookup_name(js.get_source(node)),
    ),
    **_map_node_types("number", lambda js, node: AbstractValue(js.get_source(node))),
    **_map_node_types(
        "array arguments",
        lambda js, node: make_sequence(
            [js.visit(n) for n in node.named_children if n.type != "comment"]
        ),
    ),
    **_map_node_types(
        "comment type_annotation interface_declaration type_alias_declaration", lambda *_: EMPTY
    ),
}
