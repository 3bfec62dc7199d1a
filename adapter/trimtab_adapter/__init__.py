"""The Kubernetes metrics APIs, served from Prometheus by prometheus-adapter's rules."""
