"""The paid tier: does an agent load a skill, follow it, and do better with it?

Each paid command is a planner and a scorer around `running.runner`. `pipeline` is the one for task
cases, and `triggers` the one for trigger cases. Importing this package imports none of them.
"""

lazy from skill_tiers.behavioral.pipeline import run_task_cases

__all__ = ["run_task_cases"]
