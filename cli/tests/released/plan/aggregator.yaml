# Many producers write single rows, and the app gets full chunks for one table at a time:
#   {"table": "clicks", "row": {...}}
# A row is committed only after the app has answered for its chunk.
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: aggregator
spec:
  kafka:
    bootstrapServers: localhost:9092
  stages:
  - name: write
    consumerGroup: table-writer
    queues:
    - topic: rows
      batch: {size: 500, groupBy: value.table}
    deliver:
      http: {port: 8080, encoding: Json}
    # In key order, a producer's row for one table would wait for its row for another.
    ordering: None
