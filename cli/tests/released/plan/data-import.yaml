# A bulk import that leaves room for urgent records and manual operations. A record stays in flight
# until the last service downstream reports it completed or failed.
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: data-import
spec:
  kafka:
    bootstrapServers: localhost:9092
  stages:
  - name: import
    consumerGroup: importer
    queues:
    # Keeps a fifth of the budget, however many urgent records there are.
    - topic: import-bulk
      batch: {size: 10, timeout: 1s}
      minShare: 20
    # Takes the next free slot.
    - topic: import-urgent
      priority: 1
    # Someone is waiting for these, so they ignore the cap and the rate.
    - topic: import-manual
      bypass: true
    deliver:
      http: {port: 8080}
    flowControl:
      maxInFlight: 100
      resumeThreshold: 50
      completion:
        topics: [import-completed, import-error]
        recordId: header.record_id
        eventId: value.recordId
        timeout: 5m
        onTimeout: DeadLetter
    rate:
      max: 1000
      adaptive: {min: 20}
    retry: {deadLetterTopic: import-dead}
