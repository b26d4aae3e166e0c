"""The registry+v1 format: a ClusterServiceVersion and the manifests beside it."""
