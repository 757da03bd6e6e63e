---
apiVersion: v1
data:
  consumer.properties: |
    max.poll.records=50
    max.poll.interval.ms=300000
  policy.json: "{\n  \"formatVersion\": 1,\n  \"revision\": \"3e9a5a8c2f1f6285\",\n  \"plan\": {\n    \"pipeline\": \"every-field\",\n    \"name\": \"first\",\n    \"messageTimeoutMs\": 120000,\n    \"suspend\": false,\n    \"maxInFlight\": 500,\n    \"resumeThreshold\": 120,\n    \"ledgerTopic\": \"shared-ledger\",\n    \"completion\": {\n      \"topics\": [\n        \"done\",\n        \"failed\"\n      ],\n      \"recordId\": \"header.id\",\n      \"eventId\": \"key\",\n      \"timeoutMs\": 90000,\n      \"onTimeout\": \"DeadLetter\"\n    },\n    \"ordering\": \"Partition\",\n    \"sharing\": \"LiveFirst\",\n    \"queues\": [\n      {\n        \"topic\": \"urgent\",\n        \"batchSize\": 1,\n        \"batchTimeoutMs\": 29000,\n        \"batchMaxBytes\": 1048576,\n        \"priority\": 10,\n        \"minShare\": 20,\n        \"bypass\": false\n      },\n      {\n        \"topic\": \"manual\",\n        \"batchSize\": 1,\n        \"batchTimeoutMs\": 29000,\n        \"batchMaxBytes\": 1048576,\n        \"priority\": 0,\n        \"minShare\": 0,\n        \"bypass\": true\n      },\n      {\n        \"topic\": \"bulk\",\n        \"batchSize\": 50,\n        \"batchTimeoutMs\": 2500,\n        \"batchMaxBytes\": 524288,\n        \"priority\": -3,\n        \"minShare\": 0,\n        \"bypass\": false,\n        \"groupBy\": \"value.customer.id\"\n      }\n    ],\n    \"rate\": {\n      \"max\": 900,\n      \"maxPerPartition\": 80,\n      \"minPerPartition\": 7,\n      \"intervalMs\": 2500,\n      \"adaptive\": {\n        \"initial\": 500,\n        \"min\": 20,\n        \"proportional\": 0.7,\n        \"integral\": 0.125,\n        \"derivative\": 0.01\n      }\n    },\n    \"retry\": {\n      \"attempts\": 3,\n      \"backoffMs\": 1000,\n      \"maxBackoffMs\": 60000,\n      \"deadLetterTopic\": \"dead\"\n    },\n    \"delivery\": {\n      \"bootstrapServers\": \"kafka-0:9092, [::1]:9093\",\n      \"properties\": {\n        \"client.id\": \"Zo\u00eb \\\"7\\\"\",\n        \"compression.type\": \"zstd\"\n      },\n      \"consumerGroup\": \"first\",\n      \"startFrom\": \"Latest\",\n      \"http\": {\n        \"port\": 8080,\n        \"path\": \"/batches?v=2\",\n        \"encoding\": \"Json\",\n        \"deferredAcks\": true,\n        \"deadLetterOn\": [\n          422,\n          409\n        ]\n      }\n    }\n  }\n}\n"
  spark.properties: |
    spark.streaming.backpressure.enabled=true
    spark.streaming.backpressure.initialRate=500
    spark.streaming.backpressure.pid.proportional=0.7
    spark.streaming.backpressure.pid.integral=0.125
    spark.streaming.backpressure.pid.derived=0.01
    spark.streaming.backpressure.pid.minRate=20
    spark.streaming.kafka.maxRatePerPartition=80
    spark.streaming.kafka.minRatePerPartition=18
  storm.yaml: |
    topology.max.spout.pending: 500
    topology.message.timeout.secs: 120
    topology.tick.tuple.freq.secs: 2
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: every-field
    weir.dev/stage: first
  name: weir.every-field.first
  namespace: shop
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "50"
  WEIR_BATCH_TIMEOUT_MS: "2500"
  WEIR_MAX_IN_FLIGHT: "500"
  WEIR_MESSAGE_TIMEOUT_MS: "120000"
  WEIR_RESUME_THRESHOLD: "120"
  WEIR_TICK_MS: "2500"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: every-field
    weir.dev/stage: first
  name: weir.every-field.first.env
  namespace: shop
---
apiVersion: v1
data:
  policy.json: "{\n  \"formatVersion\": 1,\n  \"revision\": \"c0d7b24b0f2ac489\",\n  \"plan\": {\n    \"pipeline\": \"every-field\",\n    \"name\": \"holds\",\n    \"messageTimeoutMs\": 120000,\n    \"suspend\": true,\n    \"maxInFlight\": 1000,\n    \"resumeThreshold\": 500,\n    \"ledgerTopic\": null,\n    \"completion\": {\n      \"topics\": [\n        \"done\"\n      ],\n      \"recordId\": \"key\",\n      \"eventId\": \"key\",\n      \"timeoutMs\": 120000,\n      \"onTimeout\": \"Release\"\n    },\n    \"ordering\": \"None\",\n    \"sharing\": \"Lag\",\n    \"queues\": [\n      {\n        \"topic\": \"emitted\",\n        \"batchSize\": 100,\n        \"batchTimeoutMs\": 29000,\n        \"batchMaxBytes\": 65536,\n        \"priority\": 0,\n        \"minShare\": 0,\n        \"bypass\": false,\n        \"hold\": {\n          \"triggerField\": \"header.type\",\n          \"triggerEquals\": \"end\",\n          \"groupBy\": \"key\",\n          \"idleTimeoutMs\": 300000,\n          \"maxAgeMs\": 7200000,\n          \"onExpire\": \"Emit\"\n        }\n      },\n      {\n        \"topic\": \"dropped\",\n        \"batchSize\": 100,\n        \"batchTimeoutMs\": 29000,\n        \"batchMaxBytes\": 1048576,\n        \"priority\": 0,\n        \"minShare\": 0,\n        \"bypass\": false,\n        \"hold\": {\n          \"triggerField\": \"value.last\",\n          \"triggerEquals\": \"true\",\n          \"groupBy\": null,\n          \"idleTimeoutMs\": null,\n          \"maxAgeMs\": 3600000,\n          \"onExpire\": \"Drop\"\n        }\n      },\n      {\n        \"topic\": \"lettered\",\n        \"batchSize\": 100,\n        \"batchTimeoutMs\": 29000,\n        \"batchMaxBytes\": 1048576,\n        \"priority\": 0,\n        \"minShare\": 0,\n        \"bypass\": false,\n        \"hold\": {\n          \"triggerField\": \"key\",\n          \"triggerEquals\": \"\",\n          \"groupBy\": null,\n          \"idleTimeoutMs\": null,\n          \"maxAgeMs\": 3600000,\n          \"onExpire\": \"DeadLetter\"\n        }\n      }\n    ],\n    \"rate\": null,\n    \"retry\": {\n      \"attempts\": 5,\n      \"backoffMs\": 200,\n      \"maxBackoffMs\": 30000,\n      \"deadLetterTopic\": \"dead\"\n    },\n    \"delivery\": {\n      \"bootstrapServers\": \"kafka-0:9092, [::1]:9093\",\n      \"properties\": {\n        \"client.id\": \"Zo\u00eb \\\"7\\\"\",\n        \"compression.type\": \"zstd\"\n      },\n      \"consumerGroup\": \"holds\",\n      \"startFrom\": \"Earliest\",\n      \"http\": {\n        \"port\": 8081,\n        \"path\": \"/\",\n        \"encoding\": \"Base64\",\n        \"deferredAcks\": false,\n        \"deadLetterOn\": []\n      }\n    }\n  }\n}\n"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: every-field
    weir.dev/stage: holds
  name: weir.every-field.holds
  namespace: shop
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "100"
  WEIR_BATCH_TIMEOUT_MS: "29000"
  WEIR_MAX_IN_FLIGHT: "1000"
  WEIR_MESSAGE_TIMEOUT_MS: "120000"
  WEIR_RESUME_THRESHOLD: "500"
  WEIR_TICK_MS: "2500"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: every-field
    weir.dev/stage: holds
  name: weir.every-field.holds.env
  namespace: shop
---
apiVersion: v1
data:
  policy.json: "{\n  \"formatVersion\": 1,\n  \"revision\": \"d1c4ca0eaedeaf7f\",\n  \"plan\": {\n    \"pipeline\": \"every-field\",\n    \"name\": \"plain\",\n    \"messageTimeoutMs\": 120000,\n    \"suspend\": false,\n    \"maxInFlight\": 1000,\n    \"resumeThreshold\": 500,\n    \"ledgerTopic\": \"plain-weir-ledger\",\n    \"completion\": {\n      \"topics\": [\n        \"done\"\n      ],\n      \"recordId\": \"key\",\n      \"eventId\": \"key\",\n      \"timeoutMs\": 120000,\n      \"onTimeout\": \"Retry\"\n    },\n    \"ordering\": \"Key\",\n    \"sharing\": \"Lag\",\n    \"queues\": [\n      {\n        \"topic\": \"plain\",\n        \"batchSize\": 100,\n        \"batchTimeoutMs\": 58000,\n        \"batchMaxBytes\": 1048576,\n        \"priority\": 0,\n        \"minShare\": 0,\n        \"bypass\": false\n      }\n    ],\n    \"rate\": null,\n    \"retry\": {\n      \"attempts\": 5,\n      \"backoffMs\": 200,\n      \"maxBackoffMs\": 30000,\n      \"deadLetterTopic\": null\n    },\n    \"delivery\": {\n      \"bootstrapServers\": \"kafka-0:9092, [::1]:9093\",\n      \"properties\": {\n        \"client.id\": \"Zo\u00eb \\\"7\\\"\",\n        \"compression.type\": \"zstd\"\n      },\n      \"consumerGroup\": \"plain\",\n      \"startFrom\": \"Earliest\",\n      \"http\": {\n        \"port\": 8082,\n        \"path\": \"/\",\n        \"encoding\": \"Text\",\n        \"deferredAcks\": false,\n        \"deadLetterOn\": []\n      }\n    }\n  }\n}\n"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: every-field
    weir.dev/stage: plain
  name: weir.every-field.plain
  namespace: shop
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "100"
  WEIR_BATCH_TIMEOUT_MS: "58000"
  WEIR_MAX_IN_FLIGHT: "1000"
  WEIR_MESSAGE_TIMEOUT_MS: "120000"
  WEIR_RESUME_THRESHOLD: "500"
  WEIR_TICK_MS: "2500"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: every-field
    weir.dev/stage: plain
  name: weir.every-field.plain.env
  namespace: shop
---
apiVersion: v1
data:
  policy.json: "{\n  \"formatVersion\": 1,\n  \"revision\": \"c0b8e25f7727f5e5\",\n  \"plan\": {\n    \"pipeline\": \"every-field\",\n    \"name\": \"proxied\",\n    \"messageTimeoutMs\": 120000,\n    \"suspend\": false,\n    \"maxInFlight\": 2147483647,\n    \"resumeThreshold\": 1073741823,\n    \"ledgerTopic\": null,\n    \"completion\": null,\n    \"ordering\": \"Key\",\n    \"sharing\": \"Lag\",\n    \"queues\": [\n      {\n        \"topic\": \"fetched\",\n        \"batchSize\": 100,\n        \"batchTimeoutMs\": 58000,\n        \"batchMaxBytes\": 1048576,\n        \"priority\": 0,\n        \"minShare\": 0,\n        \"bypass\": false\n      }\n    ],\n    \"rate\": {\n      \"max\": null,\n      \"maxPerPartition\": 10,\n      \"minPerPartition\": 1,\n      \"intervalMs\": 1000,\n      \"adaptive\": null\n    },\n    \"retry\": {\n      \"attempts\": 5,\n      \"backoffMs\": 200,\n      \"maxBackoffMs\": 30000,\n      \"deadLetterTopic\": null\n    },\n    \"delivery\": {\n      \"bootstrapServers\": \"kafka-0:9092, [::1]:9093\",\n      \"properties\": {\n        \"client.id\": \"Zo\u00eb \\\"7\\\"\",\n        \"compression.type\": \"zstd\"\n      },\n      \"consumerGroup\": \"proxied\",\n      \"startFrom\": \"Earliest\",\n      \"proxy\": {\n        \"port\": 19092\n      }\n    }\n  }\n}\n"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: every-field
    weir.dev/stage: proxied
  name: weir.every-field.proxied
  namespace: shop
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "100"
  WEIR_BATCH_TIMEOUT_MS: "58000"
  WEIR_MAX_IN_FLIGHT: "2147483647"
  WEIR_MESSAGE_TIMEOUT_MS: "120000"
  WEIR_RESUME_THRESHOLD: "1073741823"
  WEIR_TICK_MS: "2500"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: every-field
    weir.dev/stage: proxied
  name: weir.every-field.proxied.env
  namespace: shop
---
apiVersion: v1
data:
  policy.json: |
    {
      "formatVersion": 1,
      "revision": "f0efe62fcab6a15b",
      "plan": {
        "pipeline": "every-field",
        "name": "no",
        "messageTimeoutMs": 120000,
        "suspend": false,
        "maxInFlight": 1000,
        "resumeThreshold": 500,
        "ledgerTopic": null,
        "completion": null,
        "ordering": "Key",
        "sharing": "Lag",
        "queues": [
          {
            "topic": "bolted",
            "batchSize": 100,
            "batchTimeoutMs": 58000,
            "batchMaxBytes": 1048576,
            "priority": 0,
            "minShare": 0,
            "bypass": false,
            "hold": {
              "triggerField": "key",
              "triggerEquals": "end",
              "groupBy": null,
              "idleTimeoutMs": null,
              "maxAgeMs": 3600000,
              "onExpire": "Emit"
            }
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
  storm.yaml: |
    topology.enable.message.timeouts: false
    topology.max.spout.pending: 1000
    topology.message.timeout.secs: 120
    topology.tick.tuple.freq.secs: 2
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: every-field
    weir.dev/stage: "no"
  name: weir.every-field.no
  namespace: shop
---
apiVersion: v1
data:
  WEIR_BATCH_SIZE: "100"
  WEIR_BATCH_TIMEOUT_MS: "58000"
  WEIR_MAX_IN_FLIGHT: "1000"
  WEIR_MESSAGE_TIMEOUT_MS: "120000"
  WEIR_RESUME_THRESHOLD: "500"
  WEIR_TICK_MS: "2500"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/pipeline: every-field
    weir.dev/stage: "no"
  name: weir.every-field.no.env
  namespace: shop
---
apiVersion: v1
data:
  policy.json: "{\n  \"formatVersion\": 1,\n  \"revision\": \"d45739206ff4c0a7\",\n  \"plan\": {\n    \"pipeline\": \"every-field\",\n    \"name\": \"first\",\n    \"messageTimeoutMs\": 120000,\n    \"suspend\": false,\n    \"maxInFlight\": 500,\n    \"resumeThreshold\": 120,\n    \"ledgerTopic\": \"shared-ledger\",\n    \"completion\": {\n      \"topics\": [\n        \"done\",\n        \"failed\"\n      ],\n      \"recordId\": \"header.id\",\n      \"eventId\": \"key\",\n      \"timeoutMs\": 90000,\n      \"onTimeout\": \"DeadLetter\"\n    },\n    \"ordering\": \"Partition\",\n    \"sharing\": \"LiveFirst\",\n    \"queues\": [\n      {\n        \"topic\": \"manual\",\n        \"batchSize\": 1,\n        \"batchTimeoutMs\": 29000,\n        \"batchMaxBytes\": 1048576,\n        \"priority\": -7,\n        \"minShare\": 8,\n        \"bypass\": false\n      },\n      {\n        \"topic\": \"bulk\",\n        \"batchSize\": 50,\n        \"batchTimeoutMs\": 2500,\n        \"batchMaxBytes\": 524288,\n        \"priority\": -7,\n        \"minShare\": 7,\n        \"bypass\": false,\n        \"groupBy\": \"value.customer.id\"\n      }\n    ],\n    \"rate\": {\n      \"max\": 900,\n      \"maxPerPartition\": 80,\n      \"minPerPartition\": 7,\n      \"intervalMs\": 2500,\n      \"adaptive\": {\n        \"initial\": 500,\n        \"min\": 20,\n        \"proportional\": 0.7,\n        \"integral\": 0.125,\n        \"derivative\": 0.01\n      }\n    },\n    \"retry\": {\n      \"attempts\": 3,\n      \"backoffMs\": 1000,\n      \"maxBackoffMs\": 60000,\n      \"deadLetterTopic\": \"dead\"\n    },\n    \"delivery\": {\n      \"bootstrapServers\": \"kafka-0:9092, [::1]:9093\",\n      \"properties\": {\n        \"client.id\": \"Zo\u00eb \\\"7\\\"\",\n        \"compression.type\": \"zstd\"\n      },\n      \"consumerGroup\": \"first.job.every-field.05e2a124725f461c\",\n      \"startFrom\": \"Earliest\",\n      \"http\": {\n        \"port\": 8080,\n        \"path\": \"/batches?v=2\",\n        \"encoding\": \"Json\",\n        \"deferredAcks\": true,\n        \"deadLetterOn\": [\n          422,\n          409\n        ]\n      }\n    },\n    \"job\": {\n      \"name\": \"every-field\",\n      \"liveGroup\": \"first\",\n      \"from\": \"2026-01-05T09:00:00.5Z\",\n      \"to\": \"-1h30m\",\n      \"rangeId\": \"abe0cf5be97fc5a0\",\n      \"snapshots\": {\n        \"everyMs\": 30000,\n        \"topics\": [\n          \"bulk\"\n        ],\n        \"directory\": \"/dumps\"\n      }\n    }\n  }\n}\n"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/job: every-field
  name: weir.every-field.job.policy
  namespace: shop
---
apiVersion: v1
data:
  policy.json: "{\n  \"formatVersion\": 1,\n  \"revision\": \"6845c3a67e3ae48f\",\n  \"plan\": {\n    \"pipeline\": \"every-field\",\n    \"name\": \"plain\",\n    \"messageTimeoutMs\": 120000,\n    \"suspend\": false,\n    \"maxInFlight\": 1000,\n    \"resumeThreshold\": 500,\n    \"ledgerTopic\": \"plain-weir-ledger\",\n    \"completion\": {\n      \"topics\": [\n        \"done\"\n      ],\n      \"recordId\": \"key\",\n      \"eventId\": \"key\",\n      \"timeoutMs\": 120000,\n      \"onTimeout\": \"Retry\"\n    },\n    \"ordering\": \"Key\",\n    \"sharing\": \"Lag\",\n    \"queues\": [\n      {\n        \"topic\": \"plain\",\n        \"batchSize\": 100,\n        \"batchTimeoutMs\": 58000,\n        \"batchMaxBytes\": 1048576,\n        \"priority\": -1,\n        \"minShare\": 0,\n        \"bypass\": false\n      }\n    ],\n    \"rate\": null,\n    \"retry\": {\n      \"attempts\": 5,\n      \"backoffMs\": 200,\n      \"maxBackoffMs\": 30000,\n      \"deadLetterTopic\": null\n    },\n    \"delivery\": {\n      \"bootstrapServers\": \"kafka-0:9092, [::1]:9093\",\n      \"properties\": {\n        \"client.id\": \"Zo\u00eb \\\"7\\\"\",\n        \"compression.type\": \"zstd\"\n      },\n      \"consumerGroup\": \"plain.job.defaults\",\n      \"startFrom\": \"Earliest\",\n      \"http\": {\n        \"port\": 8082,\n        \"path\": \"/\",\n        \"encoding\": \"Text\",\n        \"deferredAcks\": false,\n        \"deadLetterOn\": []\n      }\n    },\n    \"job\": {\n      \"name\": \"defaults\",\n      \"liveGroup\": \"plain\",\n      \"from\": \"Earliest\",\n      \"to\": \"Latest\",\n      \"rangeId\": \"122a070d585e1dff\",\n      \"snapshots\": null\n    }\n  }\n}\n"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: weir
    weir.dev/job: defaults
  name: weir.defaults.job.policy
  namespace: shop
