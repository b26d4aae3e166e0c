"""Cut a catalog down while keeping it installable."""
