# Two Pipelines that write to one database. They name the same ledgerTopic, so all their replicas
# together keep to 200 records in flight and 2,000 a second.
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: payments
spec:
  kafka:
    bootstrapServers: localhost:9092
  stages:
  - name: store
    consumerGroup: payment-writer
    queues:
    # Goes first when both have work.
    - topic: payments
      batch: {size: 20, timeout: 100ms}
      priority: 1
    deliver:
      http: {port: 8080}
    flowControl: {ledgerTopic: database-budget, maxInFlight: 200}
    rate: {max: 2000}
---
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: page-views
spec:
  kafka:
    bootstrapServers: localhost:9092
  stages:
  - name: store
    consumerGroup: page-view-writer
    queues:
    # Keeps a tenth of the budget, and borrows what payments leave.
    - topic: page-views
      batch: {size: 20, timeout: 1s}
      minShare: 10
    deliver:
      http: {port: 8081}
    flowControl: {ledgerTopic: database-budget, maxInFlight: 200}
    rate: {max: 2000}
