"""Build, curate, render, check and push catalogs: the work of `curate` and `release` on folders and registries."""
