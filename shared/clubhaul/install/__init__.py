"""What an extension renders to, its diff, its permissions and what its pods need. Nothing here reads a cluster."""
