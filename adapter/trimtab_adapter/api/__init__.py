"""The HTTP face of the adapter: routes, discovery and wire formats."""
