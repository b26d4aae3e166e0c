"""What services and commands both read from a cluster: the resolver's request, and what is installed."""
