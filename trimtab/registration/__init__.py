"""Registering the metrics APIs with the aggregator, under a certificate that it can verify."""
