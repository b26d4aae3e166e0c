"""Turns sources into immutable content."""
