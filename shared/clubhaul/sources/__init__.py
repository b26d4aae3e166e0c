"""Fetch files from registries, Git, HTTP and ConfigMaps, within limits. Bundles and catalogs share this code."""
