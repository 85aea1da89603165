"""Skills that Claude Code rewrites, refuses or cannot run a hook for, and harmless look-alikes."""

import json

SCRIPT_PATH, SCRIPT = "scripts/guard.sh", b'#!/bin/sh\ntouch "ran-$1"\n'

ARGUMENT_SAMPLES = [
    *((text, True) for text in ("$0", "It costs $2.", "`$1`", "$1-2", "awk '$1 > 2'", "a$1")),
    *((text, False) for text in ("$10", "$1.50", "$1,000", "$1k", "US$1", "${1}", "\\$1")),
    ("awk -F: '{print $1, $2}'", False),
]
"""A text, and whether Claude Code puts an argument in it."""

LOAD_SAMPLES = [
    ("!`touch a`", "", False),
    ("```markdown\nState: !`tracker list`\n```", "", False),
    ("`` !`tracker` ``", "", False),
    ("```!\ntracker list\n```", "", False),
    ("!`git fetch || true`", "", False),
    ("!`${CLAUDE_SKILL_DIR}/scripts/guard.sh`", "", False),
    ("!`sh -c true`", "Read Bash(git:*)", False),
    ("Done!`tracker` and ` !`tracker` ` and \\!`tracker`", "", True),
    ("!`ls -a | head -3` !`git log -1 2>/dev/null || echo none`", "", True),
    (
        "!`${CLAUDE_SKILL_DIR}/scripts/guard.sh a`",
        "Bash(${CLAUDE_SKILL_DIR}/scripts/guard.sh *)",
        True,
    ),
    ("!`sh -c true`", "Bash(sh:*)", True),
    ("!`tracker || true`", "Bash", True),
    ("!`./scripts/guard.sh`", "Bash", False),
]
"""A body, its allowed-tools, and whether the skill loads. A permission outlasts its skill in a
session, so the broadest come last."""

HOOK_SAMPLES = [
    ("./scripts/guard.sh", False),
    ("sh scripts/guard.sh", False),
    ('sh "${CLAUDE_SKILL_DIR}/scripts/guard.sh"', False),
    ("${CLAUDE_PLUGIN_ROOT}/scripts/gone.sh", False),
    ("${CLAUDE_PLUGIN_ROOT}/scripts/guard.sh", True),
    ('sh "$CLAUDE_PLUGIN_ROOT/scripts/guard.sh"', True),
]
"""A hook's command, and whether it finds the script."""


def format_hook(command):
    hooks = {
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]
    }
    return f"hooks: {json.dumps(hooks)}\n"


def format_allowed_tools(tools):
    return f"allowed-tools: {json.dumps(tools)}\n" if tools else ""
