"""`optimize`: rewrite a description or a body, and claim a gain only on held-out cases.

`search` and `decisions` hold the rules and do no input or output, so they can be simulated.
"""
