"""Learning from a workload's history. The service reaches numpy only through `roster`, in a child."""
