"""The `clubhaul` command line."""
