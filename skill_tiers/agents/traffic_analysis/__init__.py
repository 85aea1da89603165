"""Derive from model traffic what an agent listed, loaded and ran."""
