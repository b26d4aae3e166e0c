"""Pulls, indexes and serves catalogs."""
