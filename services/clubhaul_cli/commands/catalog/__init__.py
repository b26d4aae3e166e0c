"""Inspect, check and publish catalogs."""
