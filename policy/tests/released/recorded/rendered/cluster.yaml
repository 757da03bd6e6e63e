---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "1d84d8fb6de6e98c",
      "plan": {
        "pipeline": "orders",
        "name": "index",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 200,
        "resumeThreshold": 100,
        "ledgerTopic": "indexer-weir-ledger",
        "completion": null,
        "ordering": "Key",
        "sharing": "LiveFirst",
        "queues": [
          {
            "topic": "orders",
            "batchSize": 20,
            "batchTimeoutMs": 500,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": false
          }
        ],
        "rate": {
          "max": 200,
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
          "bootstrapServers": "10.88.0.1:9092",
          "properties": {
            "group.protocol": "consumer"
          },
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
  WEIR_BATCH_SIZE: "20"
  WEIR_BATCH_TIMEOUT_MS: "500"
  WEIR_MAX_IN_FLIGHT: "200"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "100"
  WEIR_TICK_MS: "500"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: orders
    weir.dev/stage: index
  name: weir.orders.index.env
