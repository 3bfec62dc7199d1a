"""Names that the servers and the readers of the metrics APIs share."""

CUSTOM = "custom.metrics.k8s.io"
EXTERNAL = "external.metrics.k8s.io"
RESOURCE = "metrics.k8s.io"

SERVER_NAME = "trimtab"
"""The adapter's `Server` header. It passes through the aggregator, and tells our answers from another's."""

LEFT_OUT_WARNING = '299 - "series that are NaN or infinite were left out"'
"""A `Warning` header: kubectl prints it, and the replica loop will not shrink on such a sum."""
