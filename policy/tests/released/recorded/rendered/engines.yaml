---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "41894b95706eec4f",
      "plan": {
        "pipeline": "telemetry",
        "name": "parse",
        "messageTimeoutMs": 60000,
        "suspend": false,
        "maxInFlight": 2000,
        "resumeThreshold": 1000,
        "ledgerTopic": null,
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "firewall",
            "batchSize": 200,
            "batchTimeoutMs": 5000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": false
          },
          {
            "topic": "dns",
            "batchSize": 100,
            "batchTimeoutMs": 14000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": false
          }
        ],
        "rate": null,
        "retry": {
          "attempts": 5,
          "backoffMs": 200,
          "maxBackoffMs": 30000,
          "deadLetterTopic": null
        },
        "delivery": null
      }
    }
  storm.yaml: |
    topology.max.spout.pending: 2000
    topology.message.timeout.secs: 60
    topology.tick.tuple.freq.secs: 5
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: telemetry
    weir.dev/stage: parse
  name: weir.telemetry.parse
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "200"
  WEIR_BATCH_TIMEOUT_MS: "5000"
  WEIR_MAX_IN_FLIGHT: "2000"
  WEIR_MESSAGE_TIMEOUT_MS: "60000"
  WEIR_RESUME_THRESHOLD: "1000"
  WEIR_TICK_MS: "5000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: telemetry
    weir.dev/stage: parse
  name: weir.telemetry.parse.env
---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "b78ca48fd764ceee",
      "plan": {
        "pipeline": "telemetry",
        "name": "score",
        "messageTimeoutMs": 60000,
        "suspend": false,
        "maxInFlight": 1000,
        "resumeThreshold": 500,
        "ledgerTopic": null,
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "parsed",
            "batchSize": 100,
            "batchTimeoutMs": 14000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": false
          }
        ],
        "rate": {
          "max": null,
          "maxPerPartition": 5000,
          "minPerPartition": 1,
          "intervalMs": 2000,
          "adaptive": null
        },
        "retry": {
          "attempts": 5,
          "backoffMs": 200,
          "maxBackoffMs": 30000,
          "deadLetterTopic": null
        },
        "delivery": null
      }
    }
  spark.properties: |
    spark.streaming.backpressure.enabled=true
    spark.streaming.kafka.maxRatePerPartition=5000
    spark.streaming.kafka.minRatePerPartition=2
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: telemetry
    weir.dev/stage: score
  name: weir.telemetry.score
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "100"
  WEIR_BATCH_TIMEOUT_MS: "14000"
  WEIR_MAX_IN_FLIGHT: "1000"
  WEIR_MESSAGE_TIMEOUT_MS: "60000"
  WEIR_RESUME_THRESHOLD: "500"
  WEIR_TICK_MS: "5000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: telemetry
    weir.dev/stage: score
  name: weir.telemetry.score.env
---
apiVersion: v1
data:
  consumer.properties: |
    max.poll.records=1000
    max.poll.interval.ms=300000
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "b97021285649df06",
      "plan": {
        "pipeline": "telemetry",
        "name": "archive",
        "messageTimeoutMs": 60000,
        "suspend": false,
        "maxInFlight": 10000,
        "resumeThreshold": 5000,
        "ledgerTopic": null,
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "parsed",
            "batchSize": 1000,
            "batchTimeoutMs": 14000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": false
          }
        ],
        "rate": null,
        "retry": {
          "attempts": 5,
          "backoffMs": 200,
          "maxBackoffMs": 30000,
          "deadLetterTopic": null
        },
        "delivery": null
      }
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: telemetry
    weir.dev/stage: archive
  name: weir.telemetry.archive
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "1000"
  WEIR_BATCH_TIMEOUT_MS: "14000"
  WEIR_MAX_IN_FLIGHT: "10000"
  WEIR_MESSAGE_TIMEOUT_MS: "60000"
  WEIR_RESUME_THRESHOLD: "5000"
  WEIR_TICK_MS: "5000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: telemetry
    weir.dev/stage: archive
  name: weir.telemetry.archive.env
