"""Catalogs and bundles on the user's machine: from folders, or pulled with the user's logins into the cache."""
