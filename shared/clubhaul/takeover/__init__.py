"""Taking a running operator over from whatever installed it, which is its origin."""
