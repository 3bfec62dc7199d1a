"""Reading the cluster and Prometheus. Each look-up is made once, whoever needs it."""
