"""Turn files into scannable text, or into a detection that says why they cannot be scanned."""
