# The Pipeline of `weir demo`, which puts in the addresses of its own broker and worker.
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: demo
spec:
  kafka:
    bootstrapServers: localhost:9092
    properties: {group.protocol: consumer}
  stages:
  - name: index
    consumerGroup: indexer
    queues:
    - topic: orders
      batch: {size: 50, timeout: 100ms}
    deliver:
      http: {port: 8080}
    # One replica, so it needs no ledger.
    flowControl: {scope: Pod, maxInFlight: 400}
    rate: {max: 4000}
