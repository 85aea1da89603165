"""Parse a command line into simple commands, each with the conditions under which it runs."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from functools import cache

lazy import tree_sitter_bash
lazy from tree_sitter import Language, Node, Parser

SHELL_PATTERN = re.compile(r"(.*/)?(ba|z|da)?sh")
MAX_NESTING_DEPTH = 100
MAX_EXPANDED_CHARS = 4096

_VARIABLE_PATTERN = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_STDERR_REDIRECT_PATTERN = re.compile(r"(2>|&>)(?!&)")
_STDOUT_REDIRECT_PATTERN = re.compile(r"1?>(?!&)")
_BLOCK_TYPES = ("program", "compound_statement", "subshell", "do_group", "else_clause")


@dataclass(frozen=True)
class Condition:
    """An outcome that `command` must have. A `command` of None cannot be evaluated."""

    command: SimpleCommand | None
    succeeds: bool = True


@dataclass(frozen=True, eq=False)
class SimpleCommand:
    words: tuple[str, ...]
    """The program and its arguments, unquoted, with known variables expanded."""
    directory: str
    """The working directory that preceding `cd` commands selected, or an empty string."""
    conditions: tuple[Condition, ...]
    hides_stderr: bool
    hides_stdout: bool
    sets_exit_code: bool
    """Whether the command line exits with 0 only if this command ran and succeeded."""

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    def resolve_path(self, path: str) -> str:
        """Return `path` joined to the command's working directory."""
        is_rooted = path.startswith(("~", "$"))
        return posixpath.normpath(path if is_rooted else posixpath.join(self.directory, path))


@dataclass(frozen=True)
class _Context:
    conditions: tuple[Condition, ...] = ()
    hides_stderr: bool = False
    hides_stdout: bool = False
    sets_exit_code: bool = True
    depth: int = 0

    def require(self, *conditions: Condition) -> _Context:
        """Return this context with `conditions` added."""
        return replace(self, conditions=(*self.conditions, *conditions))

    def ignore_exit_code(self) -> _Context:
        return replace(self, sets_exit_code=False)


@dataclass
class ShellParser:
    """Parses the command lines of one trial in order, and tracks the working directory."""

    directory: str = ""
    _variables: dict[str, str] = field(default_factory=dict)
    _functions: dict[str, Node] = field(default_factory=dict)
    _commands: list[SimpleCommand] = field(default_factory=list)

    def parse_command_line(self, command_line: str) -> list[SimpleCommand]:
        """Return the simple commands of `command_line`, including those passed to `sh -c`."""
        self._commands = []
        self._visit_source(command_line, _Context())
        return self._commands

    def _visit_source(self, source: str, context: _Context) -> Condition:
        tree = _get_bash_parser().parse(source.encode(errors="replace"))
        return self._visit_node(tree.root_node, context)

    def _visit_node(self, node: Node, context: _Context) -> Condition:
        """Record the commands under `node`, and return the condition for its success."""
        if context.depth > MAX_NESTING_DEPTH:
            return Condition(None)
        context = replace(context, depth=context.depth + 1)
        children = [child for child in node.named_children if child.type != "comment"]
        match node.type:
            case "command":
                return self._visit_command(node, context)
            case "list":
                return self._visit_list(node, children, context)
            case "redirected_statement" if children:
                return self._visit_redirected(children, context)
            case "negated_command" if children:
                result = self._visit_node(children[0], context.ignore_exit_code())
                return replace(result, succeeds=not result.succeeds)
            case "if_statement" | "elif_clause" | "while_statement" if children:
                self._visit_branches(node, children, context.ignore_exit_code())
            case "case_item":
                self._visit_block(children, context.require(Condition(None)).ignore_exit_code())
            case "function_definition" if children:
                self._functions[_get_text(children[0])] = children[-1]
            case "variable_assignment" | "declaration_command":
                self._visit_block(children, context.ignore_exit_code())
                if node.type == "variable_assignment" and len(children) == 2:
                    self._variables[_get_text(children[0])] = self._expand_word(children[1])
                return Condition(_make_command((":",), self.directory, context))
            case "pipeline" if children:
                for child in children[:-1]:
                    self._visit_node(child, context.ignore_exit_code())
                return self._visit_node(children[-1], context)
            case node_type if node_type in _BLOCK_TYPES:
                return self._visit_block(children, context)
            case _:
                self._visit_block(children, context.ignore_exit_code())
        return Condition(None)

    def _visit_block(self, statements: list[Node], context: _Context) -> Condition:
        result, exits_on_error = Condition(None), False
        for statement in statements:
            is_last, start_index = statement == statements[-1], len(self._commands)
            result = self._visit_node(statement, context if is_last else context.ignore_exit_code())
            if exits_on_error and statement.type in ("command", "test_command"):
                context = context.require(result)
            for command in self._commands[start_index:]:
                if command.program == "set":
                    exits_on_error |= any(re.match(r"-\w*e", word) for word in command.words)
                elif command.program == "exit" and statement.type != "subshell":
                    # Later statements run only if the `exit` was skipped.
                    own = command.conditions[len(context.conditions) :]
                    guard = own[-1] if own else Condition(command)
                    context = context.require(replace(guard, succeeds=not guard.succeeds))
                    if command.words[1:] in ((), ("0",)):
                        context = context.ignore_exit_code()
        return result

    def _visit_list(self, node: Node, children: list[Node], context: _Context) -> Condition:
        if len(children) != 2:
            return self._visit_block(children, context.ignore_exit_code())
        left, right = children
        is_and = any(child.type == "&&" for child in node.children)
        if not is_and:
            context = context.ignore_exit_code()
        first = self._visit_node(left, context)
        if is_and and first.command:
            context = context.require(*first.command.conditions[len(context.conditions) :])
        guard = first if is_and else replace(first, succeeds=not first.succeeds)
        second = self._visit_node(right, context.require(guard))
        return second if is_and else Condition(None)

    def _visit_branches(self, node: Node, children: list[Node], context: _Context) -> None:
        guard = self._visit_node(children[0], context)
        inverse = replace(guard, succeeds=not guard.succeeds)
        if node.children[0].type == "until":
            guard, inverse = inverse, guard
        alternatives = [child for child in children if child.type.endswith("_clause")]
        self._visit_block(children[1 : len(children) - len(alternatives)], context.require(guard))
        for index, alternative in enumerate(alternatives):
            self._visit_node(alternative, context.require(Condition(None) if index else inverse))

    def _visit_redirected(self, children: list[Node], context: _Context) -> Condition:
        body, *redirects = children
        inner = context
        for redirect in map(_get_text, redirects):
            if _STDOUT_REDIRECT_PATTERN.match(redirect) or redirect.startswith("&>"):
                inner = replace(inner, hides_stdout=True)
            if _STDERR_REDIRECT_PATTERN.match(redirect) or (
                redirect == "2>&1" and inner.hides_stdout
            ):
                inner = replace(inner, hides_stderr=True)
        result = self._visit_node(body, inner)
        # The grammar nests whatever follows a here-document on its line in the redirect.
        self._visit_block(redirects, context.ignore_exit_code())
        return result

    def _visit_command(self, node: Node, context: _Context) -> Condition:
        self._visit_block(node.named_children, context.ignore_exit_code())  # Substitutions.
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = tuple(map(self._expand_word, parts))
        match words:
            case []:
                return Condition(None)
            case [shell, "-c" | "-lc" | "-ec", source, *_] if SHELL_PATTERN.fullmatch(shell):
                return self._visit_source(source, context)
            case [name, *_] if name in self._functions:
                # Each function is expanded once, which also bounds recursion.
                return self._visit_node(self._functions.pop(name), context)
        command = _make_command(words, self.directory, context)
        self._commands.append(command)
        if command.program in ("cd", "pushd"):
            self.directory = command.resolve_path(words[-1]) if len(words) > 1 else "~"
        return Condition(command)

    def _expand_word(self, node: Node) -> str:
        text = _get_text(node)
        if node.type == "raw_string":
            return text[1:-1]
        text = text[1:-1] if node.type == "string" else re.sub("[\"']", "", text)
        return _VARIABLE_PATTERN.sub(
            lambda match: self._variables.get(match[1] or match[2], match[0])[:MAX_EXPANDED_CHARS],
            text,
        )


def _make_command(words: tuple[str, ...], directory: str, context: _Context) -> SimpleCommand:
    return SimpleCommand(
        words,
        directory,
        context.conditions,
        context.hides_stderr,
        context.hides_stdout,
        context.sets_exit_code,
    )


def _get_text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _get_bash_parser() -> Parser:
    """Return a new parser, since trials are graded in several threads."""
    return Parser(_get_bash_language())


@cache
def _get_bash_language() -> Language:
    return Language(tree_sitter_bash.language())
