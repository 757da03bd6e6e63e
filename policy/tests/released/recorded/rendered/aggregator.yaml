---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "4af8acaf04c34339",
      "plan": {
        "pipeline": "aggregator",
        "name": "write",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 5000,
        "resumeThreshold": 2500,
        "ledgerTopic": "table-writer-weir-ledger",
        "completion": null,
        "ordering": "None",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "rows",
            "batchSize": 500,
            "batchTimeoutMs": 14000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": false,
            "groupBy": "value.table"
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
          "consumerGroup": "table-writer",
          "startFrom": "Earliest",
          "http": {
            "port": 8080,
            "path": "/",
            "encoding": "Json",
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
    weir.dev/pipeline: aggregator
    weir.dev/stage: write
  name: weir.aggregator.write
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "500"
  WEIR_BATCH_TIMEOUT_MS: "14000"
  WEIR_MAX_IN_FLIGHT: "5000"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "2500"
  WEIR_TICK_MS: "14000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: aggregator
    weir.dev/stage: write
  name: weir.aggregator.write.env
