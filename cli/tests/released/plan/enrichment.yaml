# Two batching stages share one 30 s deadline, so each may hold a batch for 7 s.
# Raise messageTimeout to 60s and both get 14 s; add a third stage and each gets 4 s.
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: enrichment
spec:
  messageTimeout: 30s
  kafka:
    bootstrapServers: localhost:9092
  stages:
  - name: enrich
    consumerGroup: enricher
    queues:
    - topic: events
      batch: {size: 50}
    deliver:
      http: {port: 8080}
    rate: {max: 2000}
  - name: index
    upstream: [enrich]
    consumerGroup: event-indexer
    queues:
    - topic: enriched-events
      batch: {size: 500}
    deliver:
      http: {port: 8081, deadLetterOn: [422]}
    flowControl: {maxInFlight: 2000}
    retry: {deadLetterTopic: enriched-events-dead}
