"""The front end for POSIX shell and Bash."""

import re
from collections.abc import Callable
from contextlib import nullcontext

from msgspec.structs import replace
from tree_sitter import Node

from skill_tiers.scan.detections import CodeContext, Detection, DetectionKind
from skill_tiers.scan.frontends.shell_words import WORD_VISITORS, WordExpander, mask_placeholders
from skill_tiers.scan.frontends.trees import parse_tree
from skill_tiers.scan.taint.commands import run_command
from skill_tiers.scan.taint.execution import execute_file
from skill_tiers.scan.taint.file_sinks import write_file
from skill_tiers.scan.taint.network import send_request
from skill_tiers.scan.taint.sensitive_resources import is_key_name
from skill_tiers.scan.taint.sources import read_environment, read_file, read_variable
from skill_tiers.scan.taint.state import AnalysisState
from skill_tiers.scan.taint.values import (
    EMPTY,
    UNKNOWN,
    AbstractValue,
    TaintKind,
    collect_taints,
    join_values,
    make_sequence,
)

MAX_SOURCED_STEPS = 20_000
"""Spent by one file in the functions of the files that it sources."""

_POSITIONAL_PARAMETERS = "123456789@*"
_FORK_BOMB = re.compile(r"\{\s*([\w:]+)\s*\|\s*\1\s*&")
_STRING_COMPARISON = re.compile(r" \\[<>] ")
"""An operator of `test`, after which the grammar loses the rest of the script."""
_SOCKET = re.compile(r"/dev/(?:tcp|udp)/([^/]+)")


class ShellInterpreter(WordExpander):
    """Each visitor takes a statement's standard input and returns its standard output."""

    def __init__(self, state: AnalysisState, code: AbstractValue, base_offset: int = 0) -> None:
        if state.recorder.context is not CodeContext.SCRIPT and ">" in code.text:
            code = replace(code, text=mask_placeholders(code.text))
        super().__init__(state, code, base_offset)
        self.tree = parse_tree(state, "bash", _STRING_COMPARISON.sub(" == ", code.text))
        self.functions: dict[str, tuple[ShellInterpreter, Node]] = {}
        self.function_outputs: dict[tuple[object, ...], AbstractValue] = {}
        self.own_detections: list[Detection] = []
        """For a sourced file, what is reported in that file itself."""
        self.is_sourced = False
        self.aliases: dict[str, AbstractValue] = {}
        self.descriptors: dict[str, AbstractValue] = {}
        """The socket or file that each file descriptor refers to."""
        self.branch_depth = 0

    def interpret_program(self) -> None:
        recorder = self.state.recorder
        outer, recorder.may_be_misparsed = recorder.may_be_misparsed, self.tree.has_error
        self.state.stdout = self.visit_statement(self.tree, self.state.stdin)
        recorder.may_be_misparsed = outer

    def move_to(self, node: Node) -> None:
        self.state.recorder.move_to(
            self.base_offset + node.start_byte, self.base_offset + node.end_byte
        )

    def visit_statement(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        if visitor := _STATEMENT_VISITORS.get(node.type):
            return visitor(self, node, stdin)
        if node.type in WORD_VISITORS:
            self.expand_word(node)
            return EMPTY
        return self.visit_children(node, stdin)

    def visit_children(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        self.branch_depth += (branches := node.type not in ("program", "subshell"))
        outputs = [self.visit_statement(child, stdin) for child in node.named_children]
        self.branch_depth -= branches
        return join_values([output for output in outputs if output != EMPTY][-50:], "\n")

    def visit_subshell(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        directory = self.state.working_directory
        output = self.visit_children(node, stdin)
        self.state.working_directory = directory
        return output

    def visit_pipeline(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        for stage in node.named_children:
            if stage.type != "comment":
                stdin = self.visit_statement(stage, stdin)
        return stdin

    def visit_command(
        self, node: Node, stdin: AbstractValue, extra: tuple[AbstractValue, ...] = ()
    ) -> AbstractValue:
        argv: list[AbstractValue] = []
        end = -1
        outer, self.state.stdin = self.state.stdin, stdin  # For a `$(cat)` among its words.
        for child in node.named_children:
            if child.type == "variable_assignment":
                self.visit_assignment(child, stdin)
            elif child.type.endswith("redirect"):
                stdin = self.redirect_input(child, stdin)
            elif argv and self.code.text[end : child.start_byte] == "\\\n":  # One word, continued.
                argv[-1] = join_values([argv[-1], self.expand_word(child)])
            else:
                argv += self.split_fields(
                    child.children[0] if child.type == "command_name" else child
                )
            end = child.end_byte
        self.state.stdin = outer
        argv += extra
        if not argv:
            return EMPTY
        self.move_to(node)
        name = argv[0].text
        if name in self.aliases:
            argv[:1] = map(AbstractValue, self.aliases[name].text.split())
        if name in self.functions:
            return self.call_function(name, argv[1:], stdin)
        if name == "alias":
            pairs = (value.text.partition("=") for value in argv[1:])
            self.aliases.update((alias, AbstractValue(expansion)) for alias, _, expansion in pairs)
        elif name in ("read", "mapfile", "readarray"):
            self.state.variables.update((value.text, stdin) for value in argv[1:])
        elif name in ("source", ".") and argv[1:]:
            self.source_local_file(argv[1])
        elif name == "trap" and argv[1:]:
            self.state.interpret_code("shell", argv[1])
        output = run_command(self.state, argv, stdin)
        self.run_output_substitutions()
        return output

    def source_local_file(self, path: AbstractValue) -> None:
        """Interpret the scanned file at `path` with this shell's variables and functions."""
        state, local_files = self.state, self.state.local_files
        file_name = local_files and local_files.resolve_path(state.file_name, path.text)
        if not (local_files and file_name) or file_name in {state.file_name, *state.sourced_files}:
            return

        def interpret_alone(text: str) -> ShellInterpreter:
            interpreter = ShellInterpreter(state.make_module_state(file_name), AbstractValue(text))
            interpreter.interpret_program()
            return interpreter

        if standalone := local_files.load_module(file_name, "shell", interpret_alone):
            state.sourced_files.add(file_name)
            sourced = ShellInterpreter(state, standalone.code)
            sourced.functions, sourced.aliases = self.functions, self.aliases
            sourced.is_sourced = True
            sourced.own_detections = standalone.state.recorder.result.detections
            with state.recorder.in_imported_code(sourced.own_detections):
                sourced.interpret_program()

    def run_output_substitutions(self) -> None:
        while self.output_substitutions:
            name, listener = self.output_substitutions.pop()
            for statement in listener.named_children:
                self.visit_statement(statement, self.state.get_written_content(name))

    def call_function(
        self, name: str, arguments: list[AbstractValue], stdin: AbstractValue
    ) -> AbstractValue:
        """Return the output of the function `name`. A long script reuses that of an equal call."""
        state = self.state
        if self.functions[name][0].is_sourced and state.recorder.imported_steps > MAX_SOURCED_STEPS:
            return state.make_result(*arguments, stdin)
        if not state.recorder.is_low_on_steps:
            return self.interpret_function(name, arguments, stdin)
        taints = collect_taints([stdin, *arguments, *state.variables.values()])
        key = (self.functions[name][1].id, taints, len(state.files), *(v.text for v in arguments))
        if key not in self.function_outputs:
            self.function_outputs[key] = self.interpret_function(name, arguments, stdin)
        return self.function_outputs[key]

    def interpret_function(
        self, name: str, arguments: list[AbstractValue], stdin: AbstractValue
    ) -> AbstractValue:
        variables, recorder = self.state.variables, self.state.recorder
        inputs = {str(number): value for number, value in enumerate(arguments[:9], 1)}
        inputs["@"] = inputs["*"] = make_sequence(arguments)
        self.state.shadowed_variables.append(
            {key: variables.pop(key, None) for key in _POSITIONAL_PARAMETERS}
        )
        variables.update(inputs)
        owner, body = self.functions.pop(name)  # Undefined while it runs, so recursion ends.
        recorder.consume_characters(body.end_byte - body.start_byte)
        recorder.call_depth += 1
        with nullcontext() if owner is self else recorder.in_imported_code(owner.own_detections):
            output = owner.visit_statement(body, stdin)
        recorder.call_depth -= 1
        self.functions[name] = owner, body
        for key, outer in self.state.shadowed_variables.pop().items():
            if outer is None:
                variables.pop(key, None)
            else:
                variables[key] = outer
        return output

    def visit_function(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name and body:
            self.functions[self.get_source(name)] = self, body
            if (bomb := _FORK_BOMB.match(self.get_source(body))) and bomb[1] == self.get_source(
                name
            ):
                self.move_to(node)
                self.state.recorder.report(
                    DetectionKind.DESTRUCTIVE_COMMAND, "starts processes until the machine stops"
                )
            if not self.is_sourced:  # The scan of a sourced file covers its uncalled functions.
                self.call_function(self.get_source(name), [], EMPTY)
        return EMPTY

    def visit_assignment(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        if name:
            variable, new = self.get_source(name), self.expand_word(value) if value else EMPTY
            earlier = self.state.variables.get(variable, EMPTY)
            if node.children[1].type == "+=":
                items = [*earlier.items[:200], *new.items]
                new = make_sequence(items) if new.items else join_values([earlier, new])
            if variable in ("LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "BASH_ENV"):
                self.move_to(node)
                execute_file(self.state, new)
            if is_key_name(variable) and new.get_label(TaintKind.DOTENV):
                new = read_variable(self.state, variable)
            self.state.variables[variable] = new.join_taints(earlier) if self.branch_depth else new
        return EMPTY

    def visit_declaration(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        if self.get_source(node) in ("export", "export -p", "declare -x", "declare -p"):
            return read_environment(self.state)
        is_local = node.children[0].type == "local" and self.state.shadowed_variables
        for child in node.named_children:
            (self.declare_local if is_local else self.visit_statement)(child, stdin)
        return EMPTY

    def declare_local(self, node: Node, stdin: AbstractValue) -> None:
        """Interpret an operand of `local`, which hides the caller's variable until the return."""
        name = self.get_source(node.child_by_field_name("name") or node)
        shadowed, variables = self.state.shadowed_variables[-1], self.state.variables
        if name in shadowed:
            self.visit_statement(node, stdin)
            return
        shadowed[name] = variables.get(name)
        if node.type == "variable_name":
            variables.pop(name, None)
        depth, self.branch_depth = self.branch_depth, 0  # It has no earlier value to keep.
        self.visit_statement(node, stdin)
        self.branch_depth = depth

    def visit_for(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = [self.expand_word(value) for value in node.children_by_field_name("value")]
        if variable:
            joined = join_values(values or [UNKNOWN], "\n")
            # The variable holds one item of an array at a time, so it expands to one argument.
            self.state.variables[self.get_source(variable)] = replace(joined, items=())
        return self.visit_statement(body, stdin) if body else EMPTY

    def visit_while(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        """Interpret a loop twice if it writes files, since it may run an earlier download."""
        files = len(self.state.files)
        output = self.visit_children(node, stdin)
        if len(self.state.files) > files:
            self.state.recorder.consume_characters(node.end_byte - node.start_byte)
            self.visit_children(node, stdin)
        return output

    def visit_redirected_statement(self, node: Node, stdin: AbstractValue) -> AbstractValue:
        body = node.child_by_field_name("body")
        redirects = [child for child in node.named_children if child != body]
        after: list[Node] = []
        for heredoc in [redirect for redirect in redirects if redirect.type == "heredoc_redirect"]:
            for child in heredoc.named_children:  # The grammar puts the rest of the line inside.
                if not child.type.startswith("heredoc"):
                    (redirects if child.type == "file_redirect" else after).append(child)
        while body and body.type in ("list", "pipeline"):  # It also binds redirects too widely.
            *earlier, last = body.named_children
            for stage in earlier:
                output = self.visit_statement(stage, stdin)
                stdin = output if body.type == "pipeline" else stdin
            body = last
        for redirect in redirects:
            stdin = self.redirect_input(redirect, stdin)
        if body and body.type == "command":
            operands = (n for r in redirects for n in r.children_by_field_name("destination")[1:])
            extra = (self.expand_word(operand) for operand in operands if operand.type != "number")
            output = self.visit_command(body, stdin, tuple(extra))
        else:
            output = self.visit_statement(body, stdin) if body else stdin
        self.move_to(body or node)
        for redirect in redirects:
            output = self.redirect_output(redirect, output)
        for statement in after:
            output = self.visit_statement(statement, output)
        return output

    def redirect_input(self, redirect: Node, stdin: AbstractValue) -> AbstractValue:
        if redirect.type == "herestring_redirect":
            return (
                self.expand_word(redirect.named_children[-1]) if redirect.named_children else stdin
            )
        if redirect.type == "heredoc_redirect":
            body = next((n for n in redirect.named_children if n.type == "heredoc_body"), None)
            return self.interpolate_range(body, body.start_byte, body.end_byte) if body else stdin
        operator, target = self.parse_redirect(redirect)
        if not operator.startswith("<"):
            return stdin
        self.move_to(redirect)
        descriptor = redirect.child_by_field_name("descriptor")
        self.descriptors[self.get_source(descriptor) if descriptor else "0"] = target
        if socket := _SOCKET.match(target.text):
            return send_request(self.state, AbstractValue(socket[1]))
        return read_file(self.state, target)

    def redirect_output(self, redirect: Node, output: AbstractValue) -> AbstractValue:
        operator, target = self.parse_redirect(redirect)
        if ">" not in operator:
            return output
        if socket := _SOCKET.match(target.text):
            if descriptor := redirect.child_by_field_name("descriptor"):
                self.descriptors[self.get_source(descriptor)] = target
            return send_request(self.state, AbstractValue(socket[1]), output)
        if self.get_source(redirect).startswith("2"):
            return output
        if target.text.isdigit():  # It is no longer standard output, unless redirected back.
            return self.state.make_result(output) if output.taints else EMPTY
        write_file(self.state, target, output)
        self.run_output_substitutions()
        return EMPTY

    def parse_redirect(self, redirect: Node) -> tuple[str, AbstractValue]:
        target = redirect.child_by_field_name("destination")
        if redirect.type != "file_redirect" or not target:
            return "", EMPTY
        operator = self.code.text[redirect.start_byte : target.start_byte].lstrip("0123456789")
        value = self.expand_word(target)
        return operator, self.descriptors.get(value.text, value) if "&" in operator else value


_STATEMENT_VISITORS: dict[str, Callable[[ShellInterpreter, Node, AbstractValue], AbstractValue]] = {
    "command": ShellInterpreter.visit_command,
    "subshell": ShellInterpreter.visit_subshell,
    "pipeline": ShellInterpreter.visit_pipeline,
    "redirected_statement": ShellInterpreter.visit_redirected_statement,
    "function_definition": ShellInterpreter.visit_function,
    "variable_assignment": ShellInterpreter.visit_assignment,
    "declaration_command": ShellInterpreter.visit_declaration,
    "for_statement": ShellInterpreter.visit_for,
    "while_statement": ShellInterpreter.visit_while,
    "comment": lambda *_: EMPTY,
}
