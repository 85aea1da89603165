# Each entry has the shape of one under `agent_definitions` in skill-tiers.yaml.
# Limits and built-in skills are those of the pinned version.

claude:
  title: Claude Code
  package: "@anthropic-ai/claude-code"
  version: 2.1.361
  model: "anthropic:"
  command: [claude, --print, --dangerously-skip-permissions]
  env:
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
    CLAUDE_CODE_MAX_RETRIES: "0"
  files:
    # WebFetch would first ask api.anthropic.com about each host.
    .claude/settings.json: {skipWebFetchPreflight: true}
  wires:
    anthropic:
      env: {ANTHROPIC_BASE_URL: "{gateway}"}
  api_key:
    env: {ANTHROPIC_API_KEY: "{key}"}
  oauth:
    env: {CLAUDE_CODE_OAUTH_TOKEN: "{key}"}
  named_model:
    args: [--model, "{model}"]
  cloud:
    # It would otherwise use features of Anthropic's own API, which the platforms reject.
    env: {CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS: "1"}
  judge_args: [--tools=, --disable-slash-commands, --system-prompt, "{instructions}"]
  mock_tools:
    files:
      .claude.json:
        mcpServers: {"{mcp_name}": {type: http, url: "{mcp_url}", alwaysLoad: true}}
  plugin:
    args: [--plugin-dir, "{plugin_folder}"]
  resume:
    args: [--continue]
  forced_prompt: /{skill} {prompt}
  skills_folder: .claude/skills
  lists_by: folder
  listing_marker: The following skills are available
  description_limit: 1536
  listing_budget: 30000
  hidden_by: [paths]
  built_in_skills:
    [claude-api, code-review, dataviz, fewer-permission-prompts, init, keybindings-help, loop,
     plugin-authoring, run, security-review, simplify, update-config, workflow-authoring]
  skill_tool: Skill
  shell_tools: {Bash: command}

codex:
  title: Codex
  package: "@openai/codex"
  version: 0.183.0
  model: "openai:"
  command: [codex, exec, --skip-git-repo-check, --dangerously-bypass-approvals-and-sandbox]
  env: {GATEWAY_KEY: "{key}"}
  wires:
    responses:
      files:
        .codex/config.toml: |
          check_for_update_on_startup = false
          analytics.enabled = false
          features.plugins = false
          features.apps = false
          model_provider = "gateway"
          model_providers.gateway.name = "gateway"
          model_providers.gateway.base_url = "{gateway}/v1"
          model_providers.gateway.env_key = "GATEWAY_KEY"
          model_providers.gateway.wire_api = "responses"
          model_providers.gateway.request_max_retries = 0
          model_providers.gateway.stream_max_retries = 0
  named_model:
    args: [--model, "{model}"]
  mock_tools:
    files:
      .codex/config.toml: |
        mcp_servers.{mcp_name}.url = "{mcp_url}"
        mcp_servers.{mcp_name}.required = true
        mcp_servers.{mcp_name}.omit_tools_from = ["deferred"]
  resume:
    args: [resume, --last, "-"]
  forced_prompt: ${skill} {prompt}
  listing_marker: <skills_instructions>
  lists_descriptions: false
  built_in_skills: [imagegen, openai-docs, skill-creator, skill-installer]
  shell_tools: {exec_command: cmd, shell_command: command, shell: command}
  code_tool: exec

opencode:
  title: opencode
  package: opencode-ai
  version: 1.19.6
  command: [opencode, run, --auto, --pure, --title, trial]
  env:
    OPENCODE_DISABLE_AUTOUPDATE: "1"
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
    OPENCODE_DISABLE_MODELS_FETCH: "1"
  files:
    # It would otherwise fetch its plugin library into this folder on every start.
    .config/opencode/.npmrc: |
      offline=true
  wires:
    chat:
      args: ["--model=gateway/{model}"]
      files:
        .config/opencode/opencode.json:
          provider:
            gateway:
              npm: "@ai-sdk/openai-compatible"
              options: {baseURL: "{gateway}/v1", apiKey: "{key}"}
              models: {"{model}": {}}
    responses:
      args: ["--model=openai/{model}"]
      files:
        .config/opencode/opencode.json:
          provider:
            openai: {options: {baseURL: "{gateway}/v1", apiKey: "{key}"}, models: {"{model}": {}}}
    anthropic:
      args: ["--model=anthropic/{model}"]
      files:
        .config/opencode/opencode.json:
          provider:
            anthropic: {options: {baseURL: "{gateway}/v1", apiKey: "{key}"}, models: {"{model}": {}}}
    gemini:
      args: ["--model=google/{model}"]
      files:
        .config/opencode/opencode.json:
          provider:
            google: {options: {baseURL: "{gateway}/v1beta", apiKey: "{key}"}, models: {"{model}": {}}}
  mock_tools:
    files:
      .config/opencode/opencode.json:
        mcp: {"{mcp_name}": {type: remote, url: "{mcp_url}", oauth: false}}
  resume:
    args: [--continue]
  listing_marker: <available_skills>
  built_in_skills: [customize-opencode]
  skill_tool: skill
  shell_tools: {bash: command}

pi:
  title: pi
  package: "@earendil-works/pi-coding-agent"
  version: 1.12.0
  node: "22.19"
  command: [pi, --print, --offline, --approve, --model, "{model}"]
  files:
    .pi/agent/settings.json:
      retry: {enabled: false}
  wires:
    chat:
      args: [--provider, gateway]
      files:
        .pi/agent/models.json:
          providers:
            gateway:
              api: openai-completions
              baseUrl: "{gateway}/v1"
              apiKey: "{key}"
              models: [{id: "{model}"}]
    responses:
      args: [--provider, openai]
      files:
        .pi/agent/models.json:
          providers: {openai: {baseUrl: "{gateway}/v1", apiKey: "{key}"}}
    anthropic:
      args: [--provider, anthropic]
      files:
        .pi/agent/models.json:
          providers: {anthropic: {baseUrl: "{gateway}", apiKey: "{key}"}}
    gemini:
      args: [--provider, google]
      files:
        .pi/agent/models.json:
          providers: {google: {baseUrl: "{gateway}/v1beta", apiKey: "{key}"}}
  judge_args: [--no-tools, --no-skills, --system-prompt, "{instructions}"]
  mock_tools:
    files:
      .pi/agent/mcp.json:
        mcpServers: {"{mcp_name}": {url: "{mcp_url}", exposure: direct}}
  resume:
    args: [--continue]
  forced_prompt: /skill:{skill} {prompt}
  listing_marker: <available_skills>
  shell_tools: {bash: command}

gemini:
  title: Gemini CLI
  package: "@google/gemini-cli"
  version: 0.72.0
  model: "google:"
  command: [gemini, --yolo, --skip-trust]
  files:
    .gemini/settings.json:
      general: {enableAutoUpdate: false, enableAutoUpdateNotification: false}
      privacy: {usageStatisticsEnabled: false}
      security: {auth: {selectedType: gemini-api-key}}
      telemetry: {enabled: false}
  wires:
    gemini:
      env: {GOOGLE_GEMINI_BASE_URL: "{gateway}", GEMINI_API_KEY: "{key}"}
  named_model:
    args: [--model, "{model}"]
  mock_tools:
    files:
      .gemini/settings.json:
        mcpServers: {"{mcp_name}": {httpUrl: "{mcp_url}"}}
  resume:
    args: [--resume, latest]
  listing_marker: <available_skills>
  built_in_skills: [antigravity-support, skill-creator]
  skill_tool: activate_skill
  shell_tools: {run_shell_command: command}

copilot:
  title: Copilot CLI
  package: "@github/copilot"
  version: 1.0.102
  command: [copilot, --allow-all, --silent, --no-auto-update, --disable-builtin-mcps, --no-ask-user]
  env:
    COPILOT_MODEL: "{model}"
    COPILOT_OFFLINE: "true"
    COPILOT_PROVIDER_API_KEY: "{key}"
  wires:
    chat:
      env: {COPILOT_PROVIDER_BASE_URL: "{gateway}/v1"}
    responses:
      env: {COPILOT_PROVIDER_BASE_URL: "{gateway}/v1", COPILOT_PROVIDER_WIRE_API: responses}
    anthropic:
      env: {COPILOT_PROVIDER_BASE_URL: "{gateway}", COPILOT_PROVIDER_TYPE: anthropic}
  mock_tools:
    files:
      .copilot/mcp-config.json:
        mcpServers: {"{mcp_name}": {type: http, url: "{mcp_url}", tools: ["*"]}}
  resume:
    args: [--continue]
  listing_marker: <available_skills>
  listing_budget: 16000
  built_in_skills: [customize-cloud-agent, github-pr-media]
  skill_tool: skill
  shell_tools: {bash: command}
