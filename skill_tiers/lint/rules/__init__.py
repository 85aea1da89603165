"""lint's rules, one subject per module. Importing this package registers them."""

from skill_tiers.lint.rules import (
    body,
    catalog,
    checkout,
    claude_code,
    evals,
    fields,
    fixed_paths,
    frontmatter_syntax,
    installation,
    links,
    names,
    parser_differences,
    paths,
    script_startup,
    script_syntax,
)

__all__ = [
    "body",
    "catalog",
    "checkout",
    "claude_code",
    "evals",
    "fields",
    "fixed_paths",
    "frontmatter_syntax",
    "installation",
    "links",
    "names",
    "parser_differences",
    "paths",
    "script_startup",
    "script_syntax",
]
