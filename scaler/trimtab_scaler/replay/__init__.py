"""Running the replica decision over history."""
