---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "598bd1c78f78536f",
      "plan": {
        "pipeline": "billing",
        "name": "charge",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 2147483647,
        "resumeThreshold": 1073741823,
        "ledgerTopic": "biller-weir-ledger",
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
        "rate": {
          "max": 500,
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
          "consumerGroup": "biller",
          "startFrom": "Earliest",
          "proxy": {
            "port": 19092
          }
        }
      }
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: billing
    weir.dev/stage: charge
  name: weir.billing.charge
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "100"
  WEIR_BATCH_TIMEOUT_MS: "14000"
  WEIR_MAX_IN_FLIGHT: "2147483647"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "1073741823"
  WEIR_TICK_MS: "14000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: billing
    weir.dev/stage: charge
  name: weir.billing.charge.env
