"""The graders of the deterministic check kinds, which `core.check_kinds` declares."""
