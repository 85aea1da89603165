"""`python -m skill_tiers` is the console script."""

from skill_tiers.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
