"""Compare two stored iterations of one skill."""
