"""Right-sizing: requests from history."""
