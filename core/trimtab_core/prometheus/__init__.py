"""The Prometheus HTTP API, and safe construction of PromQL."""
