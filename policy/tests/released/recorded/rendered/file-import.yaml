---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "ad589950e413241b",
      "plan": {
        "pipeline": "file-import",
        "name": "import",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 1000,
        "resumeThreshold": 500,
        "ledgerTopic": "file-importer-weir-ledger",
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "file-lines",
            "batchSize": 100,
            "batchTimeoutMs": 14000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": false,
            "hold": {
              "triggerField": "value.end",
              "triggerEquals": "true",
              "groupBy": "key",
              "idleTimeoutMs": 120000,
              "maxAgeMs": 3600000,
              "onExpire": "DeadLetter"
            }
          }
        ],
        "rate": null,
        "retry": {
          "attempts": 5,
          "backoffMs": 200,
          "maxBackoffMs": 30000,
          "deadLetterTopic": "file-lines-dead"
        },
        "delivery": {
          "bootstrapServers": "localhost:9092",
          "properties": {},
          "consumerGroup": "file-importer",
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
    weir.dev/pipeline: file-import
    weir.dev/stage: import
  name: weir.file-import.import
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
    weir.dev/pipeline: file-import
    weir.dev/stage: import
  name: weir.file-import.import.env
