#!/usr/bin/env python3
"""`skill-tiers trigger` for a Makefile. It takes the same flags, such as --strict and --json."""

import sys

from skill_tiers.cli import main

if __name__ == "__main__":
    sys.exit(main(["trigger", *sys.argv[1:]]))
