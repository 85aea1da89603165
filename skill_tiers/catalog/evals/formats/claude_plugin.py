"""Read the case directories of `claude plugin eval`."""

import re
from pathlib import Path
from typing import Any

from skill_tiers.catalog.evals.formats.draft import CaseDraft, GraderReader
from skill_tiers.catalog.evals.formats.patterns import build_count_pattern, build_tool_pattern
from skill_tiers.catalog.evals.formats.suite import Suite
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError
from skill_tiers.catalog.evals.syntax import split_frontmatter
from skill_tiers.core.case import MockReturn, MockTool
from skill_tiers.core.regexes import InvalidPatternError, search_pattern

_CASE_KEY = re.compile(r'^(?:\s*")?(?:schema_version|execution|graders)"?:', re.MULTILINE)
_SLASH_COMMAND = re.compile(r"\A/([\w:-]+)")
_SKILL_NAME = re.compile(r"\w[\w-]*")


def matches_file(path: Path, text: str) -> bool:
    if path.name == "prompt.md":
        return path.with_name("graders").is_dir() and not path.with_name("case.yaml").exists()
    return path.name == "case.yaml" and bool(_CASE_KEY.search(text))


def read_suite(suite: Suite) -> None:
    directory, root = suite.path.parent, suite.root
    suite.sources.append(directory)
    layers, prompt = [root], _get_body(root)
    if suite.path.name == "case.yaml":
        layers, prompt = [root["execution"], root], root["execution"]["prompt"].get_text()
        if (directory / "prompt.md").is_file():
            layers.insert(0, suite.open_file(directory / "prompt.md"))
            prompt = _get_body(layers[0]) or prompt

    def get_setting(key: str) -> EvalNode:
        return next((layer[key] for layer in layers if layer[key].value is not None), root[key])

    root.report_misspelled_keys("graders", "context")
    graders = [*root["graders"], *map(suite.open_file, sorted(directory.glob("graders/*.md")))]
    # A grader that requires a load names the skill before one that forbids it.
    skill_graders = sorted(filter(_is_skill_grader, graders), key=lambda g: g["max"].value == 0)
    patterns = [grader["input_match"].get_text() for grader in skill_graders]
    words = (word for pattern in patterns for word in reversed(_SKILL_NAME.findall(pattern)))
    names = filter(suite.context.has_skill, [*words, *_SLASH_COMMAND.findall(prompt)])
    id = get_setting("name").get_text() or directory.name
    description = get_setting("description").get_text()
    with suite.add_case(root, id, [prompt], names, description) as draft:
        draft.set_fields(
            tags=tuple(get_setting("tags").get_texts()),
            env=get_setting("env").get_text_mapping(),
        )
        for grader in graders:
            draft.add_grader(grader, grader, _GRADERS)
        for layer in layers:
            draft.reject_keys(layer, "append_system_prompt")
        context = root["context"]
        draft.reject_keys(context, "history_file")
        for item in context["add_dirs"]:
            draft.add_input(item, item.get_text(), Path(item.get_text()).name)
        if script := context["scaffold_script"].get_text():
            draft.add_setup_script(context["scaffold_script"], script)
        draft.set_fields(tools=tuple(_read_mock_tools(suite, draft)))


def _get_body(node: EvalNode) -> str:
    """Return the text after the frontmatter if `node` is that of a Markdown file."""
    source = node.document.source
    return split_frontmatter(source.text)[1].strip() if source.path.suffix == ".md" else ""


def _is_skill_grader(grader: EvalNode) -> bool:
    return (grader["type"].value, grader["tool"].value) == ("tool_used", "Skill")


def _read_regex(draft: CaseDraft, grader: EvalNode) -> None:
    pattern = grader["pattern"].get_text() or _get_body(grader)
    match = grader["match"].get_text() or "contains"
    subject: dict[str, Any]
    match grader["target"].value:
        case None | "last_message":
            subject = {}
        case "files":
            subject = {"file_names": True}
        case {"source": "file", "path": str(path)}:
            subject = {"file": path}
        case "trace":
            subject = {"trace": True}
        case target:
            raise UnsupportedValueError(grader["target"], f"the target {target!r} is not supported")
    if count := re.fullmatch(r"count:\s*(\d+)", match):
        pattern = build_count_pattern(pattern, int(count[1]))
    elif match not in ("contains", "not_contains"):
        raise UnsupportedValueError(grader["match"], f"the match {match!r} is not supported")
    kind = "not_regex" if match == "not_contains" else "regex"
    draft.add_check(grader, kind, pattern=pattern, flags=grader["flags"].value or None, **subject)


def _read_tool_used(draft: CaseDraft, grader: EvalNode) -> None:
    max_count, min_count = grader["max"].get_number(None), grader["min"].get_number(1)
    is_forbidden = max_count == 0
    if _is_skill_grader(grader) and (is_forbidden or (min_count == 1 and max_count is None)):
        # Other agents load a skill with other tools.
        skill, pattern = draft.case.skill, grader["input_match"].get_text()
        if not pattern and is_forbidden:
            draft.add_check(grader, "skills_used", skills=[])
            return
        if _matches_skill_call(pattern, skill, draft.resolver.context.test_root.name):
            draft.add_check(grader, "skill_not_loaded" if is_forbidden else "skill_loaded")
            draft.set_fields(should_trigger=not is_forbidden)
            return
    min_count = 0 if is_forbidden else min_count
    draft.add_check(grader, "call_count", call=_read_call(grader), min=min_count, max=max_count)


def _matches_skill_call(pattern: str, skill: str, plugin: str) -> bool:
    """Return whether `pattern` matches the input of the `Skill` call that loads `skill`."""
    calls = (f'{{"skill":"{name}"}}' for name in (skill, f"{plugin}:{skill}"))
    try:
        return any(search_pattern(pattern, call) for call in calls)
    except InvalidPatternError:
        return False


def _read_call(node: EvalNode) -> dict[str, str]:
    if isinstance(node.value, str):
        return {"name": build_tool_pattern(node.value)}
    pattern = node["input_match"].get_text()
    name = build_tool_pattern(node["tool"].get_text())
    return {"name": name, "input": pattern} if pattern else {"name": name}


def _read_tool_order(draft: CaseDraft, grader: EvalNode) -> None:
    calls = [_read_call(grader["before"]), _read_call(grader["after"])]
    draft.add_check(grader, "call_order", calls=calls, first_only=True)


def _read_file_exists(draft: CaseDraft, grader: EvalNode) -> None:
    kind = "file_produced" if grader["exists"].get_boolean(True) else "file_not_produced"
    draft.add_check(grader, kind, file_glob=grader["path"].value)


def _read_llm(draft: CaseDraft, grader: EvalNode) -> None:
    focus = grader["focus"]
    artifacts = focus["path"].get_texts() if isinstance(focus.value, dict) else ()
    draft.add_sentence(grader, grader["criteria"].get_text() or _get_body(grader), artifacts)


_GRADERS: dict[str, GraderReader] = {
    "regex": _read_regex,
    "tool_used": _read_tool_used,
    "tool_order": _read_tool_order,
    "file_exists": _read_file_exists,
    "llm": _read_llm,
}


def _read_mock_tools(suite: Suite, draft: CaseDraft) -> list[MockTool]:
    """Return the fixed mocks in `mocks/SERVER/TOOL.md`. The case's replace the suite's."""
    directory = suite.path.parent
    outer = [parent for parent in directory.parents if suite.context.test_root in parent.parents]
    paths = {
        (path.parent.name, path.name): path
        for base in (*reversed(outer), directory)
        for path in sorted(base.glob("mocks/*/*.md"))
    }
    tools = []
    for path in paths.values():
        mock = suite.open_file(path)
        body = _get_body(mock)
        if path.stem == "_server" or mock["type"].value == "agent" or "{{" in body:
            draft.add_unsupported(mock, f"the mock {path.stem!r} has no fixed result")
        draft.reject_keys(mock, "expect", "abort_when", "error")
        schemas_path = path.with_name("_tools.json")
        schemas = suite.open_file(schemas_path) if schemas_path.is_file() else mock["tools"]
        listed = schemas["tools"] if isinstance(schemas.value, dict) else schemas
        tool = next((each for each in listed if each["name"].value == path.stem), mock)
        schema = tool["inputSchema"].convert_value(dict[str, Any] | None) or {"type": "object"}
        tools.append(
            MockTool(path.stem, tool["description"].get_text(), schema, (MockReturn(body),))
        )
    return tools
