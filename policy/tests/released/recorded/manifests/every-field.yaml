# Every field of both resources, and every value of each choice.
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata: {name: every-field, namespace: shop}
spec:
  messageTimeout: 2m
  timeoutMargin: 1500ms
  suspend: false
  kafka:
    bootstrapServers: "kafka-0:9092, [::1]:9093"
    properties: {client.id: "Zoë \"7\"", compression.type: zstd}
  stages:
  - name: first
    consumerGroup: first
    startFrom: Latest
    formats: [Storm, Spark, Consumer]
    ordering: Partition
    sharing: LiveFirst
    deliver:
      http: {port: 8080, path: "/batches?v=2", encoding: Json, deferredAcks: true, deadLetterOn: [422, 409]}
    queues:
    - {topic: urgent, priority: 10, minShare: 20}
    - {topic: manual, bypass: true}
    - topic: bulk
      priority: -3
      batch: {size: 50, timeout: 2500ms, maxBytes: 512Ki, groupBy: value.customer.id}
    flowControl:
      scope: Stage
      maxInFlight: 500
      resumeThreshold: 120
      ledgerTopic: shared-ledger
      completion: {topics: [done, failed], recordId: header.id, eventId: key, timeout: 90s, onTimeout: DeadLetter}
    rate:
      max: 900
      maxPerPartition: 80
      minPerPartition: 7
      interval: 2500ms
      adaptive: {initial: 500, min: 20, proportional: 0.7, integral: 0.125, derivative: 0.01}
    retry: {attempts: 3, backoff: 1s, maxBackoff: 1m, deadLetterTopic: dead}
  - name: holds
    upstream: [first]
    suspend: true
    consumerGroup: holds
    ordering: None
    deliver:
      http: {port: 8081, encoding: Base64}
    queues:
    - topic: emitted
      batch: {maxBytes: 65536}
      hold: {trigger: {field: header.type, equals: end}, groupBy: key, idleTimeout: 5m, maxAge: 2h, onExpire: Emit}
    - {topic: dropped, hold: {trigger: {field: value.last, equals: "true"}, onExpire: Drop}}
    - {topic: lettered, hold: {trigger: {field: key, equals: ""}, onExpire: DeadLetter}}
    flowControl:
      scope: Pod
      completion: {topics: [done], recordId: key, onTimeout: Release}
    retry: {deadLetterTopic: dead}
  - name: plain
    consumerGroup: plain
    startFrom: Earliest
    ordering: Key
    sharing: Lag
    deliver:
      http: {port: 8082, encoding: Text}
    queues: [{topic: plain}]
    flowControl:
      completion: {topics: [done], recordId: key, onTimeout: Retry}
  - name: proxied
    consumerGroup: proxied
    deliver:
      proxy: {port: 19092}
    queues: [{topic: fetched}]
    rate: {maxPerPartition: 10}
  - name: "no"
    formats: [Storm]
    queues: [{topic: bolted, hold: {trigger: {field: key, equals: end}}}]
---
apiVersion: weir.dev/v1alpha1
kind: PipelineJob
metadata: {name: every-field, namespace: shop}
spec:
  pipeline: every-field
  stage: first
  deployment: indexer
  topics: [bulk, manual]
  range: {from: "2026-01-05T10:00:00.5+01:00", to: -1h30m}
  clients: 3
  nodeSelector: {pool: batch}
  podLabels: {team: search}
  priority: -7
  minShare: 15
  requires:
  - {service: postgres, minReady: 2}
  - {nodes: {disk: ssd}}
  discoveryTimeout: 1s
  activeDeadline: 72h
  resetToken: second try
  snapshots: {every: 30s, topics: [bulk], directory: /dumps}
  afterwards: {container: app, command: [/app/compact, --all]}
---
apiVersion: weir.dev/v1alpha1
kind: PipelineJob
metadata: {name: defaults, namespace: shop}
spec: {pipeline: every-field, stage: plain, deployment: indexer}
