"""Agent definitions. The built-in ones, in shipped_agents.yaml, use the same schema."""

from typing import Annotated, Any, Literal

from skill_tiers.settings.option import SettingsSection, option


class Launch(SettingsSection, frozen=True):
    """Arguments, environment variables and config files to add to an agent's invocation."""

    args: Annotated[tuple[str, ...], option("Arguments to append to the command.")] = ()
    env: Annotated[dict[str, str], option("Environment variables.")] = {}
    files: Annotated[
        dict[str, str | dict[str, Any]],
        option("Files under HOME. Text is appended; a mapping is merged and written as JSON."),
    ] = {}


class AgentDefinition(Launch, frozen=True):
    extends: Annotated[
        str, option("The agent to inherit from. By default, the built-in one of the same name.")
    ] = ""
    title: Annotated[str, option("The agent's name in messages.")] = ""
    package: Annotated[
        str,
        option("The npm package to install. Without one, the sandbox must provide the command."),
    ] = ""
    version: Annotated[str, option("The package's exact version.")] = ""
    node: Annotated[str, option("The minimum Node.js version, such as 22.19.")] = ""
    model: Annotated[
        str, option("The default model, as PROVIDER:NAME. With no NAME, the agent chooses.")
    ] = ""
    command: Annotated[
        tuple[str, ...],
        option(
            "The command that runs one turn. The prompt goes to stdin, unless an argument "
            "contains {prompt}."
        ),
    ] = ()

    wires: Annotated[
        dict[Literal["anthropic", "responses", "chat", "gemini"], Launch],
        option("The API formats that it supports, and how to point each at {gateway}."),
    ] = {}
    api_key: Annotated[Launch, option("Added unless the key is an OAuth token.")] = Launch()
    oauth: Annotated[Launch | None, option("Added when the key is an OAuth token.")] = None
    named_model: Annotated[Launch, option("Added when the model has a NAME.")] = Launch()
    cloud: Annotated[
        Launch | None, option("Added when the model is on Bedrock, Vertex AI or Azure.")
    ] = None
    judge_args: Annotated[
        tuple[str, ...],
        option(
            "Arguments to append when it is the judge. The judge's instructions precede the "
            "prompt, unless an argument contains {instructions}."
        ),
    ] = ()
    mock_tools: Annotated[
        Launch | None, option("Added to offer the MCP server at {mcp_url} as {mcp_name}.")
    ] = None
    plugin: Annotated[
        Launch | None, option("Added for each Claude Code plugin, which is at {plugin_folder}.")
    ] = None
    resume: Annotated[
        Launch | None, option("Added last, for each turn of a conversation after the first.")
    ] = None
    forced_prompt: Annotated[
        str,
        option(
            "The prompt template that forces it to load {skill}. Without one, the skill's body is "
            "put in the prompt."
        ),
    ] = ""

    skills_folder: Annotated[str, option("Its skills directory, relative to HOME.")] = (
        ".agents/skills"
    )
    lists_by: Annotated[
        Literal["name", "folder"],
        option("Whether it identifies a skill by its name or by its directory."),
    ] = "name"
    listing_marker: Annotated[
        str, option("The text that precedes the skill listing in its requests.")
    ] = ""
    lists_descriptions: Annotated[
        bool, option("False for an agent that shows its model only the names of skills.")
    ] = True
    description_limit: Annotated[
        int | None, option("The maximum number of characters that it shows of one description.")
    ] = None
    listing_budget: Annotated[
        int | None, option("The listing length, in characters, above which it omits descriptions.")
    ] = None
    hidden_by: Annotated[
        tuple[str, ...], option("Frontmatter keys that exclude a skill from its initial listing.")
    ] = ()
    built_in_skills: Annotated[tuple[str, ...], option("The skills that are bundled with it.")] = ()
    skill_tool: Annotated[
        str, option("The tool that loads a skill by name, unless it reads SKILL.md as a file.")
    ] = ""
    shell_tools: Annotated[
        dict[str, str],
        option("Its shell tools, each mapped to the argument that contains the command."),
    ] = {}
    code_tool: Annotated[
        str, option("A tool that takes JavaScript, which calls the others as tools.NAME({...}).")
    ] = ""
