---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "4108ff14a6495248",
      "plan": {
        "pipeline": "enrichment",
        "name": "enrich",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 500,
        "resumeThreshold": 250,
        "ledgerTopic": "enricher-weir-ledger",
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "events",
            "batchSize": 50,
            "batchTimeoutMs": 7000,
            "batchMaxBytes": 1048576,
            "priority": 0,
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
          "consumerGroup": "enricher",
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
    weir.dev/pipeline: enrichment
    weir.dev/stage: enrich
  name: weir.enrichment.enrich
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "50"
  WEIR_BATCH_TIMEOUT_MS: "7000"
  WEIR_MAX_IN_FLIGHT: "500"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "250"
  WEIR_TICK_MS: "7000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: enrichment
    weir.dev/stage: enrich
  name: weir.enrichment.enrich.env
---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "b2c69fd3dfffa3fd",
      "plan": {
        "pipeline": "enrichment",
        "name": "index",
        "messageTimeoutMs": 30000,
        "suspend": false,
        "maxInFlight": 2000,
        "resumeThreshold": 1000,
        "ledgerTopic": "event-indexer-weir-ledger",
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "enriched-events",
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
          "deadLetterTopic": "enriched-events-dead"
        },
        "delivery": {
          "bootstrapServers": "localhost:9092",
          "properties": {},
          "consumerGroup": "event-indexer",
          "startFrom": "Earliest",
          "http": {
            "port": 8081,
            "path": "/",
            "encoding": "Text",
            "deferredAcks": false,
            "deadLetterOn": [
              422
            ]
          }
        }
      }
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: enrichment
    weir.dev/stage: index
  name: weir.enrichment.index
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "500"
  WEIR_BATCH_TIMEOUT_MS: "7000"
  WEIR_MAX_IN_FLIGHT: "2000"
  WEIR_MESSAGE_TIMEOUT_MS: "30000"
  WEIR_RESUME_THRESHOLD: "1000"
  WEIR_TICK_MS: "7000"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: enrichment
    weir.dev/stage: index
  name: weir.enrichment.index.env
