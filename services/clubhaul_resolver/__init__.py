"""Decides which bundle each extension should run, and publishes why."""
