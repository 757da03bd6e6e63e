---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "49c3bdd1cf39f0bf",
      "plan": {
        "pipeline": "payments",
        "name": "store",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 200,
        "resumeThreshold": 100,
        "ledgerTopic": "database-budget",
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "payments",
            "batchSize": 20,
            "batchTimeoutMs": 100,
            "batchMaxBytes": 1048576,
            "priority": 1,
            "minShare": 0,
            "bypass": false
          }
        ],
        "rate": {
          "max": 2000,
          "maxPerPartition": null,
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
          "bootstrapServers": "localhost:9092",
          "properties": {},
          "consumerGroup": "payment-writer",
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
    weir.dev/pipeline: payments
    weir.dev/stage: store
  name: weir.payments.store
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "20"
  WEIR_BATCH_TIMEOUT_MS: "100"
  WEIR_MAX_IN_FLIGHT: "200"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "100"
  WEIR_TICK_MS: "100"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: payments
    weir.dev/stage: store
  name: weir.payments.store.env
---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "cd533eab47978e6a",
      "plan": {
        "pipeline": "page-views",
        "name": "store",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 200,
        "resumeThreshold": 100,
        "ledgerTopic": "database-budget",
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "page-views",
            "batchSize": 20,
            "batchTimeoutMs": 1000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 10,
            "bypass": false
          }
        ],
        "rate": {
          "max": 2000,
          "maxPerPartition": null,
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
          "bootstrapServers": "localhost:9092",
          "properties": {},
          "consumerGroup": "page-view-writer",
          "startFrom": "Earliest",
          "http": {
            "port": 8081,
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
    weir.dev/pipeline: page-views
    weir.dev/stage: store
  name: weir.page-views.store
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "20"
  WEIR_BATCH_TIMEOUT_MS: "1000"
  WEIR_MAX_IN_FLIGHT: "200"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "100"
  WEIR_TICK_MS: "1000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: page-views
    weir.dev/stage: store
  name: weir.page-views.store.env
