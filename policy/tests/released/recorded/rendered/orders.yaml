---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "d884d966ebcd962b",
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
        "delivery": {
          "bootstrapServers": "localhost:9092",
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
  WEIR_BATCH_TIMEOUT_MS: "14000"
  WEIR_MAX_IN_FLIGHT: "1000"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "500"
  WEIR_TICK_MS: "14000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: orders
    weir.dev/stage: index
  name: weir.orders.index.env
