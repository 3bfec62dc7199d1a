"""Replicas in proportion to the size of the cluster, by cluster-proportional-autoscaler's rules."""
