"""A small Kubernetes client: credentials, requests, watch caches, leases and guarded writes."""
