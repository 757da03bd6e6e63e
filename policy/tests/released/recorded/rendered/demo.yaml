---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "305faf11919ba82d",
      "plan": {
        "pipeline": "demo",
        "name": "index",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 400,
        "resumeThreshold": 200,
        "ledgerTopic": null,
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "orders",
            "batchSize": 50,
            "batchTimeoutMs": 100,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": false
          }
        ],
        "rate": {
          "max": 4000,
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
    weir.dev/pipeline: demo
    weir.dev/stage: index
  name: weir.demo.index
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "50"
  WEIR_BATCH_TIMEOUT_MS: "100"
  WEIR_MAX_IN_FLIGHT: "400"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "200"
  WEIR_TICK_MS: "100"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: demo
    weir.dev/stage: index
  name: weir.demo.index.env
