"""The replica loop: observe a workload, decide its count, and write it."""
