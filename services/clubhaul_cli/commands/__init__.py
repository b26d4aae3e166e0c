"""Install Kubernetes operators from catalogs, keep them upgraded, and prove why."""
