"""Read, verify and replay the history of decisions."""
