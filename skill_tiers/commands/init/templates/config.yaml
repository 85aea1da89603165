# yaml-language-server: $$schema=$schema
# Everything here is optional, and flags override it. Keys belong in the environment, not here.

# Warnings fail too.
# strict: true

# Where the skills are, if not everywhere.
# skills: [skills]

# Skills to skip, by name or path.
# exclude: [drafts/*]

# rules:
#   # `skill-tiers explain` lists the rules.
#   severity:
#     body-size: note
#   suppress:
#     - rule: dead-link
#       path: skills/example/SKILL.md
#       reason: The file is generated when the skill is installed.

# scripts:
#   # Variables that script tests may see. They get no tokens otherwise.
#   env: [DATABASE_URL]

# The agents of `nox -s portability` and `nox -s behavioral`.
# agents: [claude, codex]

# behavioral:
#   repeat: 3
#   max_cost: 5
