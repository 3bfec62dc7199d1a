# The metrics APIs for HPAs, in prometheus-adapter's place. No CRDs.
roles: {replicas: false}
