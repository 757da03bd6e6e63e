---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "39385cf30b7a4f6f",
      "plan": {
        "pipeline": "orders",
        "name": "index",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 1000,
        "resumeThreshold": 500,
        "ledgerTopic": "indexer-weir-ledger",
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "orders",
            "batchSize": 100,
            "batchTimeoutMs": 7000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": false
          }
        ],
        "rate": {
          "max": 500,
          "maxPerPartition": 400,
          "minPerPartition": 1,
          "intervalMs": 1000,
          "adaptive": null
        },
        "retry": {
          "attempts": 5,
          "backoffMs": 200,
          "maxBackoffMs": 30000,
          "deadLetterTopic": null
        },
        "delivery": {
          "bootstrapServers": "kafka:9092",
          "properties": {},
          "consumerGroup": "indexer",
          "startFrom": "Earliest",
          "http": {
            "port": 8080,
            "path": "/",
            "encoding": "Text",
            "deferredAcks": false,
            "deadLetterOn": []
          }
        }
      }
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: orders
    weir.dev/stage: index
  name: weir.orders.index
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "100"
  WEIR_BATCH_TIMEOUT_MS: "7000"
  WEIR_MAX_IN_FLIGHT: "1000"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "500"
  WEIR_TICK_MS: "7000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: orders
    weir.dev/stage: index
  name: weir.orders.index.env
---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "0b0c1d3edf1ad994",
      "plan": {
        "pipeline": "orders",
        "name": "archive",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 5000,
        "resumeThreshold": 2500,
        "ledgerTopic": null,
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "indexed-orders",
            "batchSize": 500,
            "batchTimeoutMs": 7000,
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
    weir.dev/pipeline: orders
    weir.dev/stage: archive
  name: weir.orders.archive
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "500"
  WEIR_BATCH_TIMEOUT_MS: "7000"
  WEIR_MAX_IN_FLIGHT: "5000"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "2500"
  WEIR_TICK_MS: "7000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: orders
    weir.dev/stage: archive
  name: weir.orders.archive.env
