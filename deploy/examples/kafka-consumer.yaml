# A Kafka consumer that follows its lag, and never has more replicas than its topic has partitions.
#
# A new consumer group has no lag series until it has committed an offset, and cannot commit while it is at
# zero. So an empty result counts as a lag of 1, which keeps one replica up to make that first commit.
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: orders-consumer}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: orders-consumer}
  minReplicas: 0
  maxReplicas: 100
  maxReplicasFrom: {query: 'max(kafka_topic_partitions{topic="orders"})'}
  metrics:
    - name: lag
      type: Prometheus
      prometheus:
        # The exporter gives -1 for a partition with no offset yet.
        query: sum(abs(kafka_consumergroup_lag{consumergroup="orders-consumer",topic="orders"}))
        target: {type: AverageValue, averageValue: "500"}
        whenEmpty: "1"
