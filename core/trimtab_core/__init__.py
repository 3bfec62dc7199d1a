"""What the adapter and the scaler share: Kubernetes, Prometheus, documents, controllers and serving."""
