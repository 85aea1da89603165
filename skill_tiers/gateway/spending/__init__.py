"""Prices and spending limits."""
