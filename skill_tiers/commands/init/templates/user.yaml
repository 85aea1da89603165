# Your defaults for every project. A project's skill-tiers.yaml and flags override them.
# Keys belong in the environment, not here.

# agents: [claude]

# sandbox:
#   kind: docker

# behavioral:
#   model: anthropic:claude-haiku-4-5
#   judge: anthropic:claude-haiku-4-5
#   max_cost: 5
