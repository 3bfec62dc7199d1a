"""Alerts that Alertmanager pushes, kept in one ConfigMap that every replica watches."""
