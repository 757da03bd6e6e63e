# Every field of a plan, and every value of its enums that the examples lack.
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata: {name: every-field, namespace: shop}
spec:
  messageTimeout: 1m30s
  kafka:
    bootstrapServers: kafka:9092
    properties: {client.id: "é \"x\"", session.timeout.ms: "6000"}
  stages:
  - name: first
    consumerGroup: first
    suspend: true
    startFrom: Latest
    formats: [Storm, Spark, Consumer]
    deliver: {http: {port: 81, path: /in, encoding: Json, deferredAcks: true, deadLetterOn: [400, 422]}}
    ordering: None
    sharing: LiveFirst
    queues:
    - {topic: a, batch: {size: 10, timeout: 2s, maxBytes: 2Mi, groupBy: value.to.id}, priority: 3, minShare: 15}
    - {topic: b, batch: {size: 1}, bypass: true}
    flowControl:
      maxInFlight: 70
      resumeThreshold: 20
      ledgerTopic: budget
      completion: {topics: [done, failed], recordId: header.id, eventId: key, timeout: 4m, onTimeout: Release}
    rate:
      max: 900
      maxPerPartition: 50
      minPerPartition: 5
      interval: 500ms
      adaptive: {initial: 30, min: 6, proportional: 2, integral: 0.25, derivative: 0.5}
    retry: {attempts: 7, backoff: 1s, maxBackoff: 9s, deadLetterTopic: dead}
  - name: second
    upstream: [first]
    consumerGroup: second
    deliver: {http: {port: 82, encoding: Base64}}
    ordering: Partition
    queues:
    - topic: c
      hold: {trigger: {field: header.state, equals: done}, maxAge: 2h, onExpire: Drop}
    - topic: d
      hold: {trigger: {field: value.end, equals: "1"}, groupBy: key, idleTimeout: 1m}
    flowControl:
      completion: {topics: [finished], recordId: key, eventId: value.id}
---
apiVersion: weir.dev/v1alpha1
kind: PipelineJob
metadata: {name: replay, namespace: shop}
spec:
  pipeline: every-field
  stage: first
  deployment: first
  topics: [a]
  range: {from: "2026-01-05T09:00:00Z", to: -1h}
  clients: 3
  priority: -2
  resetToken: again
  snapshots: {every: 30s, topics: [a], directory: /snapshots}
