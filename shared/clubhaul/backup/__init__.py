"""One file that holds all of Clubhaul's own state, and the way from it back into a cluster."""
