"""Take operators over from OLM v0."""
