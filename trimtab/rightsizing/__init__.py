"""`trimtab rightsize`: what each container should request, from a kubeconfig and a Prometheus."""
