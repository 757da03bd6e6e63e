apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: orders
spec:
  kafka:
    bootstrapServers: kafka:9092
  stages:
  - name: index
    consumerGroup: indexer
    queues:
    - topic: orders
    deliver:
      http: {port: 8080}
    flowControl: {maxInFlight: 1000}
    rate: {max: 500, maxPerPartition: 400}
  - name: archive
    upstream: [index]
    queues:
    - topic: indexed-orders
      batch: {size: 500}
