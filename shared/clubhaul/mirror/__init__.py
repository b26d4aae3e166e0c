"""Copy a catalog and its images to another registry, directly or by way of an OCI layout folder."""
