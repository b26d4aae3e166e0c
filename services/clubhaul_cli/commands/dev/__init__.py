"""Run a local Kubernetes, NATS, registry and Clubhaul."""
