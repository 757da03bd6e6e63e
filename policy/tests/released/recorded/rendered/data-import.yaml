---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "6256f2f1ceba4b66",
      "plan": {
        "pipeline": "data-import",
        "name": "import",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 100,
        "resumeThreshold": 50,
        "ledgerTopic": "importer-weir-ledger",
        "completion": {
          "topics": [
            "import-completed",
            "import-error"
          ],
          "recordId": "header.record_id",
          "eventId": "value.recordId",
          "timeoutMs": 300000,
          "onTimeout": "DeadLetter"
        },
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "import-bulk",
            "batchSize": 10,
            "batchTimeoutMs": 1000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 20,
            "bypass": false
          },
          {
            "topic": "import-urgent",
            "batchSize": 1,
            "batchTimeoutMs": 14000,
            "batchMaxBytes": 1048576,
            "priority": 1,
            "minShare": 0,
            "bypass": false
          },
          {
            "topic": "import-manual",
            "batchSize": 1,
            "batchTimeoutMs": 14000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": true
          }
        ],
        "rate": {
          "max": 1000,
          "maxPerPartition": null,
          "minPerPartition": 1,
          "intervalMs": 1000,
          "adaptive": {
            "initial": 100,
            "min": 20,
            "proportional": 1.0,
            "integral": 0.2,
            "derivative": 0.0
          }
        },
        "retry": {
          "attempts": 5,
          "backoffMs": 200,
          "maxBackoffMs": 30000,
          "deadLetterTopic": "import-dead"
        },
        "delivery": {
          "bootstrapServers": "localhost:9092",
          "properties": {},
          "consumerGroup": "importer",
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
    weir.dev/pipeline: data-import
    weir.dev/stage: import
  name: weir.data-import.import
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "10"
  WEIR_BATCH_TIMEOUT_MS: "1000"
  WEIR_MAX_IN_FLIGHT: "100"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "50"
  WEIR_TICK_MS: "1000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: data-import
    weir.dev/stage: import
  name: weir.data-import.import.env
