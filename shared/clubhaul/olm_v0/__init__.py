"""OLM v0's objects: which operators they provide, and what they become when Clubhaul takes over."""
