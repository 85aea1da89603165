"""The keys of eval files. This one definition parses the files and yields their JSON Schemas.

The dialects do not contradict each other, so the grammar is their union.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from skill_tiers.core.case import Mode


def describe_key(description: str, **constraints: Any) -> Meta:
    return Meta(description=description, **constraints)


JsonObject = dict[str, Any]
Text = Annotated[str, Meta(min_length=1)]
Texts = Text | list[Text]
Weight = Annotated[float, Meta(ge=0)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Checks = str | list[str | JsonObject]
Prompts = list[str | JsonObject]


class StrictStruct(Struct, forbid_unknown_fields=True):
    """A mapping that only one tool defines, so that any other key in it is an error."""


class InputFileSchema(Struct):
    """A file for the workspace."""

    path: Annotated[str, describe_key("Its path in the workspace.")] = ""
    content: Annotated[str | None, describe_key("Its text.")] = None
    source: Annotated[str, describe_key("A file or directory to copy, in place of `content`.")] = ""
    name: Annotated[str, describe_key("The same as `path`.")] = ""


class WorkspaceSchema(StrictStruct):
    files: Annotated[dict[str, str], describe_key("Text files, by path.")] = {}


class NamedFixtureSchema(StrictStruct):
    name: Annotated[Text, describe_key("A fixture under `behavioral.fixtures` in the config.")]
    args: Annotated[JsonObject, describe_key("Its arguments.")] = {}


class ReturnSchema(StrictStruct, kw_only=True):
    when: Annotated[JsonObject | None, describe_key("Arguments that select this return.")] = None
    value: Annotated[Any, describe_key("What the tool returns.")]


class FunctionSchema(StrictStruct):
    name: Text
    description: str = ""
    parameters: JsonObject = {}
    strict: bool = False


class ToolSchema(StrictStruct):
    """A mock tool."""

    name: Annotated[str, describe_key("What the agent calls it.")] = ""
    description: Annotated[str, describe_key("What the agent is told about it.")] = ""
    parameters: Annotated[
        dict[str, Literal["string", "integer", "number", "boolean"]],
        describe_key("The type of each argument. All are required."),
    ] = {}
    input_schema: Annotated[
        JsonObject, describe_key("A JSON Schema, in place of `parameters`.")
    ] = {}
    returns: Annotated[
        str | JsonObject | list[str | ReturnSchema] | None,
        describe_key("One value; a list used in order; or a list of `{when, value}`."),
    ] = None
    ref: Annotated[str, describe_key("The name of a tool in one of `tool_libraries`.")] = ""
    type: Literal["function"] = "function"
    function: Annotated[FunctionSchema | None, describe_key("The tool in OpenAI's form.")] = None


class ToolLibrarySchema(Struct):
    tools: list[ToolSchema] = []


class CallArgumentsSchema(StrictStruct):
    tool: Text
    contains: JsonObject | None = None
    equals: JsonObject | None = None
    every: bool | None = None


class TrajectorySchema(StrictStruct):
    """Checks on tool calls, as skill-lens writes them."""

    called: list[Text] = []
    forbidden: list[Text] = []
    order: list[Text] = []
    max_calls: int | None = None
    skill_triggered: bool | None = None
    call_args: list[CallArgumentsSchema] = []


class BudgetSchema(StrictStruct):
    """Limits on one trial, as skill-lens writes them."""

    max_tokens: int | None = None
    max_cost_usd: float | None = None
    max_latency_ms: float | None = None


class ArtifactGlobSchema(StrictStruct):
    glob: Texts


class JudgeSchema(StrictStruct):
    """Sentences for the judge, as skill-lens writes them."""

    expected: str = ""
    rubric: list[str] = []
    artifacts: list[Text | ArtifactGlobSchema] = []


class ScorerSchema(StrictStruct):
    """A check as skill-evals writes it. Any name but its own two is a Python check of yours."""

    name: Text
    args: JsonObject = {}
    min_pass: Fraction | None = None


class RehearsalSchema(StrictStruct):
    """What the scripted model does in a rehearsal, once it has loaded the skill."""

    command: Annotated[
        str, describe_key("A shell command, where {skill} is the skill's directory.")
    ] = ""
    answer: Annotated[str, describe_key("Its reply.")] = ""


class ModelDefaultsSchema(StrictStruct):
    params: JsonObject = {}


class DefaultsSchema(StrictStruct):
    """Defaults as agent-skills-eval writes them."""

    target: ModelDefaultsSchema | None = None
    judge: ModelDefaultsSchema | None = None
    tools: list[ToolSchema] = []


class InheritedKeysSchema(Struct):
    """Keys of a case that the top of the file can set for all cases."""

    tags: Annotated[Texts | None, describe_key("Labels for --tag.")] = None
    mode: Annotated[Mode | None, describe_key("Whether the agent must choose the skill.")] = None
    min_pass: Annotated[Fraction | None, describe_key("The fraction of trials that must pass.")] = (
        None
    )
    fixture: Annotated[
        Text | NamedFixtureSchema | list[Text | NamedFixtureSchema] | None,
        describe_key("Fixtures of the config, by name."),
    ] = None
    setup: Annotated[
        list[Text] | None, describe_key("Shell commands that run in the sandbox before the agent.")
    ] = None
    tools: Annotated[list[ToolSchema] | None, describe_key("Mock tools.")] = None
    command_mocks: Annotated[
        list[JsonObject] | None, describe_key("Replacements for command-line programs.")
    ] = None
    pass_score: Annotated[
        Fraction | None, describe_key("The weighted fraction of its checks that a trial must pass.")
    ] = None
    split: Annotated[str | None, describe_key("A data split's label, such as `test`.")] = None
    hosts: Annotated[
        list[Annotated[str, Meta(pattern=r"^[^\s/@]+$")]] | None,
        describe_key("Names of the hosts that the agent may reach."),
    ] = None
    libraries: Annotated[
        list[Text] | None, describe_key("Libraries of the config, to run as further arms.")
    ] = None
    baseline: Annotated[bool | None, describe_key("Whether to run the baseline arm.")] = None
    params: Annotated[JsonObject, describe_key("Model parameters of the agent.")] = {}
    judge_params: Annotated[JsonObject, describe_key("Model parameters of the judge.")] = {}
    scorers: Annotated[
        list[ScorerSchema] | None, describe_key("Checks, as skill-evals writes them.")
    ] = None


class CaseSchema(InheritedKeysSchema):
    """One case: a prompt, with checks or a trigger label or both."""

    id: Annotated[
        int | float | str | None, describe_key("Unique in the file. By default, its position.")
    ] = None
    eval_id: Annotated[int | str | None, describe_key("The same as `id`.")] = None
    name: Annotated[str, describe_key("A title for reports.")] = ""
    eval_name: Annotated[str, describe_key("The same as `name`.")] = ""
    skill: Annotated[
        str, describe_key("The skill that it tests, in a file that several skills share.")
    ] = ""

    prompt: Annotated[str | None, describe_key("What the user says.")] = None
    query: Annotated[str | None, describe_key("The same as `prompt`.")] = None
    question: Annotated[str | None, describe_key("The same as `prompt`.")] = None
    task: Annotated[
        str | None, describe_key("The same as `prompt`; `mode` defaults to loaded.")
    ] = None
    input: Annotated[Any, describe_key("The same as `prompt`.")] = None
    q: Annotated[str | None, describe_key("The same as `prompt`.")] = None
    user_prompt: Annotated[str | None, describe_key("The same as `prompt`.")] = None
    user_input: Annotated[str | None, describe_key("The same as `prompt`.")] = None
    user_message: Annotated[str | None, describe_key("The same as `prompt`.")] = None
    turns: Annotated[
        list[str], describe_key("What the user says next, in the same conversation.")
    ] = []
    conversations: Annotated[
        list[str | list[str]],
        describe_key("Further conversations, each afresh in the same workspace."),
    ] = []
    sessions: Annotated[
        list[str], describe_key("Like `conversations`; `mode` defaults to loaded.")
    ] = []

    should_trigger: Annotated[
        bool | None, describe_key("Whether the prompt should load the skill.")
    ] = None
    skill_should_trigger: Annotated[bool | None, describe_key("The same as `should_trigger`.")] = (
        None
    )
    should_activate: Annotated[bool | None, describe_key("The same as `should_trigger`.")] = None
    expected_trigger: Annotated[bool | None, describe_key("The same as `should_trigger`.")] = None
    expected_skill: Annotated[
        str | list[str] | None, describe_key("The skill that should load; null for none.")
    ] = None
    expected_skills: Annotated[list[str] | None, describe_key("The same as `expected_skill`.")] = (
        None
    )
    lexical: Annotated[bool, describe_key("False if only a model could route the prompt.")] = True

    expected_output: Annotated[
        Any, describe_key("What success looks like. With no other check, it is judged.")
    ] = None
    ground_truth: Annotated[Any, describe_key("The same as `expected_output`.")] = None
    expected_outcome: Annotated[Any, describe_key("The same as `expected_output`.")] = None
    expected_result: Annotated[Any, describe_key("The same as `expected_output`.")] = None
    expected_answer: Annotated[Any, describe_key("The same as `expected_output`.")] = None
    expectations: Annotated[Checks, describe_key("Sentences for the judge, or other checks.")] = []
    assertions: Annotated[Checks, describe_key("The same as `expectations`.")] = []
    expected_behavior: Annotated[Checks, describe_key("The same as `expectations`.")] = []
    expected_behaviors: Annotated[Checks, describe_key("The same as `expectations`.")] = []
    criteria: Annotated[Checks, describe_key("The same as `expectations`.")] = []
    success_criteria: Annotated[Checks, describe_key("The same as `expectations`.")] = []
    rubric: Annotated[Checks, describe_key("The same as `expectations`.")] = []
    checks: Annotated[
        Checks, describe_key("The same, under a key that skill-creator ignores.")
    ] = []
    unexpected_behavior: Annotated[Checks, describe_key("Things that must not happen.")] = []
    anti_expectations: Annotated[Checks, describe_key("The same as `unexpected_behavior`.")] = []
    forbidden_behaviors: Annotated[Checks, describe_key("The same as `unexpected_behavior`.")] = []
    pass_if: Annotated[Checks, describe_key("The same as `expectations`.")] = []
    pass_criteria: Annotated[Checks, describe_key("The same as `expectations`.")] = []
    expected_script: Annotated[
        str | list[str], describe_key("A script that the agent must run.")
    ] = []
    files_exist: Annotated[Texts, describe_key("Paths that must be in the final workspace.")] = []
    logs_contain: Annotated[Texts, describe_key("Text that must be in the transcript.")] = []
    tool_assertions: Annotated[
        list[JsonObject], describe_key("As agent-skills-eval writes them.")
    ] = []
    trajectory: TrajectorySchema | None = None
    budget: BudgetSchema | None = None
    judge: JudgeSchema | None = None

    files: Annotated[
        str | dict[str, str] | list[str | InputFileSchema],
        describe_key("Files and directories for the workspace."),
    ] = []
    input_files: Annotated[list[str | InputFileSchema], describe_key("The same as `files`.")] = []
    workspace: Annotated[
        Text | WorkspaceSchema | None,
        describe_key("A directory whose contents start the workspace."),
    ] = None
    tool_choice: Annotated[
        str | JsonObject | None, describe_key("One of `params`, in OpenAI's form.")
    ] = None
    rehearsal: RehearsalSchema | None = None


class FileSchema(InheritedKeysSchema):
    """An eval file."""

    skill_name: Annotated[str, describe_key("The skill that the cases test.")] = ""
    skill: Annotated[str, describe_key("The same as `skill_name`.")] = ""
    defaults: DefaultsSchema | None = None
    tool_libraries: Annotated[
        list[Text], describe_key("Files with a `tools` list, for `ref`.")
    ] = []


CASE_LISTS = (
    "evals",
    "evaluations",
    "cases",
    "tests",
    "test_cases",
    "queries",
    "eval_queries",
    "trigger_evals",
)
POSSIBLE_CASE_LISTS = (
    *("scenarios", "prompts", "tasks", "eval_cases", "train", "validation", "test"),
    *("triggers", "trigger_cases", "trigger_tests", "trigger_queries"),
)
"""These hold other things too, and count only where each item has a prompt."""
LABELLED_LISTS = {
    **{
        stem + ending: label
        for label, stems in [
            (True, ("should_trigger", "should_activate", "should_fire", "positive")),
            (False, ("should_not_trigger", "should_not_activate", "should_not_fire", "negative")),
        ]
        for stem in stems
        for ending in ("", "_prompts", "_queries", "_triggers", "_cases")
    },
    "positives": True,
    "negatives": False,
    "near_misses": False,
}
PROMPT_KEYS = (
    *("prompt", "query", "question", "task", "input", "q"),
    *("user_prompt", "user_input", "user_message"),
)
FLAG_KEYS = ("should_trigger", "skill_should_trigger", "should_activate", "expected_trigger")
OUTPUT_KEYS = (
    *("expected_output", "ground_truth"),
    *("expected_outcome", "expected_result", "expected_answer"),
)
CHECK_LISTS = (
    *("expectations", "assertions", "expected_behavior", "expected_behaviors"),
    *("criteria", "success_criteria", "rubric", "checks", "pass_if", "pass_criteria"),
)
ABSENT_LISTS = ("unexpected_behavior", "anti_expectations", "forbidden_behaviors")
CHECK_TEXT_KEYS = (
    *("text", "criterion", "criteria", "assertion", "expectation", "statement", "check"),
    "description",
)
"""Where a check that is an object keeps its text."""
