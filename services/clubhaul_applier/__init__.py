"""Checks, applies, watches and removes content."""
