apiVersion: v2
name: trimtab
description: A Prometheus-driven autoscaler for Kubernetes, with the metrics APIs, replicas and nodes in one service
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [autoscaling, prometheus, custom-metrics, external-metrics]
