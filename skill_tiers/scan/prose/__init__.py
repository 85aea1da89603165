"""Detect harmful instructions in natural-language text.

`detectors/` declares what to detect, in the notation of `phrases.py` and the terms of
`word_classes.py`. `matcher.py` runs every detector, and `modality.py` decides whether a match is
an instruction, a description, a quotation or a prohibition.
"""
