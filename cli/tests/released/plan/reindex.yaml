# Delivers the last day of the Pipeline in orders.yaml again, behind its live records.
apiVersion: weir.dev/v1alpha1
kind: PipelineJob
metadata:
  name: reindex
spec:
  pipeline: orders
  stage: index
  deployment: indexer
  range: {from: -24h}
  clients: 2
  # Keeps it moving however busy the live stage is.
  minShare: 10
  requires:
  - {service: postgres, minReady: 2}
  activeDeadline: 6h
  snapshots: {every: 1m}
  afterwards: {command: [/app/compact]}
---
# The smallest Pipeline: a sidecar reads `orders` and POSTs batches to the app on port 8080.
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: orders
spec:
  kafka:
    bootstrapServers: localhost:9092
  stages:
  - name: index
    consumerGroup: indexer
    queues:
    - topic: orders
    deliver:
      http: {port: 8080}
