"""Check, render and publish bundles."""
