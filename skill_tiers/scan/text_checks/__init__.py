"""Checks that apply to text in any language: secrets, encodings and hidden content."""
