#!/usr/bin/env python3
"""`skill-tiers lint` for a Makefile. It takes the same flags, such as --strict and --json."""

import sys

from skill_tiers.cli import main

if __name__ == "__main__":
    sys.exit(main(["lint", *sys.argv[1:]]))
