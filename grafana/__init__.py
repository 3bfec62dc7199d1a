"""The dashboards' source. `python -m grafana.generate` writes their JSON."""
