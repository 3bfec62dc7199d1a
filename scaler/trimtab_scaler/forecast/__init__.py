"""Learning from a workload's history. Only `advice` is safe to import without numpy."""
