"""A real control plane and Prometheus on loopback, with a simulated kubelet, applications and cloud."""
