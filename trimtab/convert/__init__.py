"""Turning HPAs, KEDA ScaledObjects and cluster-proportional-autoscaler set-ups into Autoscalers."""
