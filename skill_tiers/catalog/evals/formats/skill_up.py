"""Read skill-up's eval.yaml and the case files that it lists."""

import json
import re
import shlex
from pathlib import Path

from skill_tiers.catalog.evals.formats.draft import (
    STAGING_DIRECTORY,
    UNSTAGE_COMMAND,
    CaseDraft,
    GraderReader,
)
from skill_tiers.catalog.evals.formats.patterns import group_pattern, join_alternatives
from skill_tiers.catalog.evals.formats.suite import Suite
from skill_tiers.catalog.evals.node import EvalNode, UnsupportedValueError

DEFAULT_JUDGE_THRESHOLD = 0.7

_CASE_FILES_KEY = re.compile(r"^cases:.*+\n(?:[ #].*+\n|\n)*? +files:", re.MULTILINE)
_OWN_KEY = re.compile(r"^(?:schema_version: *[\"']?v1|engine:)", re.MULTILINE)
_CASE_LIST = re.compile(r"^cases:\s*+(?:#.*+\s*+)*+-", re.MULTILINE)
_SCRIPT_EXPORTS = 'export EVAL_FINAL_MESSAGE="$(cat)" EVAL_EXIT_CODE=0'
_TEXT_RULES = ("output_contains", "output_matches")
_EXPECT_KINDS = {
    "must_contain": ("contains", "value"),
    "must_not_contain": ("not_contains", "value"),
    "files_exist": ("file_exists", "file"),
    "files_not_exist": ("file_not_exists", "file"),
}


def matches_file(path: Path, text: str) -> bool:
    is_candidate = "cases:" in text and _OWN_KEY.search(text) and not _CASE_LIST.search(text)
    return bool(is_candidate and _CASE_FILES_KEY.search(text))


def read_suite(suite: Suite) -> None:
    root, directory = suite.root, suite.path.parent
    names = [(directory.parent / each["path"].get_text()).resolve().name for each in root["skills"]]
    for entry in suite.open_listed_files(root["cases"]["files"], directory.parent, directory):
        with suite.catch_case_errors(entry):
            _read_case(suite, entry, names)


def _read_case(suite: Suite, entry: EvalNode, skill_names: list[str]) -> None:
    root, turns = suite.root, list(entry["input"]["turns"])
    entry.report_misspelled_keys("expect", "judge", "judges", "context")
    prompts = [text for turn in turns if (text := turn["content"].get_text())]
    id = entry["id"].get_text() or entry.document.source.path.stem
    with suite.add_case(
        entry, id, prompts or entry["input"]["prompt"].get_texts(), skill_names
    ) as draft:
        draft.set_fields(
            name=entry["title"].get_text(),
            tags=(*entry["tags"].get_texts(), *entry["tag"].get_texts()),
            env=root["environment"]["env"].get_text_mapping(),
        )
        for expect in (root["cases"]["defaults"]["expect"], entry["expect"]):
            with draft.catch_unsupported():
                _read_expect(draft, expect)
        holder = entry if entry["judge"].value or entry["judges"].value else root
        for judge in (*holder["judge"], *holder["judges"]):
            draft.add_grader(judge, judge, _JUDGES)
        for turn in turns:
            draft.reject_keys(turn, "respond", "post_condition", "capture")
        draft.reject_keys(entry, "user_simulator")
        draft.reject_keys(entry["mcp"] if entry["mcp"].value else root["mcp"], "servers")
        draft.setup += (step["run"].get_text() for step in root["environment"]["setup_steps"])
        _read_context(draft, entry["context"])


def _get_path(draft: CaseDraft, node: EvalNode) -> str:
    """Return the path in `node`, which counts from the parent of the suite's directory."""
    written = node.get_text()
    return f"../{written}" if (draft.resolver.directory.parent / written).exists() else written


def _read_context(draft: CaseDraft, context: EvalNode) -> None:
    if context["repo_fixture"].value:
        draft.add_input(context["repo_fixture"], _get_path(draft, context["repo_fixture"]), ".")
    for path, content in context["files"].list_items():
        draft.add_text_input(content, path)
    git = context["git"]
    if git["init"].get_boolean(False):
        draft.setup.append("git init -q && git add -A && git commit -q --allow-empty -m fixture")
    if branch := git["checkout"].get_text():
        draft.setup.append(shlex.join(["git", "checkout", "-q", "-B", branch]))
    for remote in git["remotes"]:
        arguments = [remote["name"].get_text(), remote["url"].get_text()]
        draft.setup.append(shlex.join(["git", "remote", "add", *arguments]))
    if git["apply_diff"].value:
        patch = draft.resolver.read_text(git["apply_diff"])
        draft.setup.append(f"printf %s {shlex.quote(patch)} | git apply")


def _read_expect(draft: CaseDraft, expect: EvalNode) -> None:
    for key, (kind, argument) in _EXPECT_KINDS.items():
        for item in expect[key]:
            draft.add_check(item, kind, **{argument: item.get_text()})
    for item in expect["file_contains"]:
        value, path = item["content"].get_text(), item["path"].get_text()
        draft.add_check(item, "contains", value=value, file=path)
    if expect["golden_file"].value:
        golden = draft.resolver.read_text(expect["golden_file"])
        draft.add_check(expect, "equals", "The answer equals the golden file", value=golden)
    if expect["exit_code"].value is not None:
        _read_exit_code(draft, expect["exit_code"])
    expect.require_only_keys(*_EXPECT_KINDS, "file_contains", "golden_file", "exit_code")


def _read_exit_code(draft: CaseDraft, node: EvalNode) -> None:
    if node.value != 0:
        raise UnsupportedValueError(node, "an agent that exits with an error is never graded")
    draft.add_answer_check(node, "The agent ends with an answer")


def _read_rules(draft: CaseDraft, judge: EvalNode) -> None:
    for rule in judge["success"]:
        for name, node in rule.list_items():
            _read_success_rule(draft, name, node)
    for rule in judge["failure"]:
        for name, node in rule.list_items():
            text = f"not {name}: {json.dumps(node.value, ensure_ascii=False)}"
            if name in _TEXT_RULES:
                draft.add_check(node, "not_regex", text, pattern=_build_rule_pattern(name, node))
            elif name == "tool_called" and not node["args"].value:
                draft.add_check(node, "tool_not_called", tool=node["name"].value)
            elif name == "exit_code" and node.value != 0:
                draft.add_answer_check(node, text)
            else:
                raise UnsupportedValueError(node, f"the failure rule {name!r} is not supported")


def _read_success_rule(draft: CaseDraft, name: str, node: EvalNode) -> None:
    if name in _TEXT_RULES:
        text = f"{name}: {json.dumps(node.value, ensure_ascii=False)}"
        draft.add_check(node, "regex", text, pattern=_build_rule_pattern(name, node))
    elif name == "exit_code":
        _read_exit_code(draft, node)
    elif name == "tool_called" and node["args"].value:
        draft.add_check(node, "tool_args", tool=node["name"].value, contains=node["args"].value)
    elif name == "tool_called":
        draft.add_check(node, "tool_called", tool=node["name"].value)
    elif name in ("files_exist", "files_not_exist"):
        for item in node:
            draft.add_check(item, _EXPECT_KINDS[name][0], file=item.get_text())
    else:
        raise UnsupportedValueError(node, f"the rule {name!r} is not supported")


def _build_rule_pattern(name: str, rule: EvalNode) -> str:
    """Return a pattern for a text that has all of `all`, one of `any` and none of `not`."""
    rule.require_only_keys("all", "any", "not")

    def list_patterns(key: str) -> list[str]:
        texts = rule[key].get_texts()
        return list(map(re.escape, texts)) if name == "output_contains" else texts

    required = [*list_patterns("all"), *filter(None, [join_alternatives(list_patterns("any"))])]
    lookaheads = [
        *(rf"(?=[\s\S]*?{group_pattern(pattern)})" for pattern in required),
        *(rf"(?![\s\S]*?{group_pattern(pattern)})" for pattern in list_patterns("not")),
    ]
    if not lookaheads:
        raise UnsupportedValueError(rule, f"the rule {name!r} is empty")
    return r"\A" + "".join(lookaheads)


def _read_script(draft: CaseDraft, judge: EvalNode) -> None:
    node = judge["script_path"]
    source = draft.resolver.read_text(node)
    if "EVAL_TRANSCRIPT_PATH" in source:
        raise UnsupportedValueError(node, f"{node.value} needs skill-up's transcript")
    name = Path(node.get_text()).name
    files = draft.copy_path(node, _get_path(draft, node), f"{STAGING_DIRECTORY}/{name}")
    if (origin := files[0].origin) and origin.is_relative_to(draft.resolver.directory):
        files = draft.list_directory_inputs(origin.parent, STAGING_DIRECTORY)
    script = f'"$staged"/{shlex.quote(name)}'
    launcher = f"chmod +x {script} && " if source.startswith("#!") else "bash "
    draft.add_verifier(
        node,
        f"{_SCRIPT_EXPORTS}\n{UNSTAGE_COMMAND} && {launcher}{script}",
        f"{name} exits with 0",
        files,
        timeout=judge["timeout_seconds"].value or None,
        answer_on_stdin=True,
    )


def _read_agent_judge(draft: CaseDraft, judge: EvalNode) -> None:
    start = len(draft.checks)
    draft.add_sentences(judge["criteria"])
    pass_score = judge["pass_threshold"].get_number(DEFAULT_JUDGE_THRESHOLD)
    draft.set_score([(range(start, len(draft.checks)), 1.0)], pass_score)


_JUDGES: dict[str, GraderReader] = {
    "rule_based": _read_rules,
    "script": _read_script,
    "agent_judge": _read_agent_judge,
}
