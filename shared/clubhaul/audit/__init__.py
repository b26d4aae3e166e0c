"""Make recorded decisions again, from their recorded inputs alone."""
