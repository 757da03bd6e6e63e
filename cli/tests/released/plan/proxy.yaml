# Paces a consumer that keeps its own Kafka client. Only its bootstrap address changes, to
# localhost:19092.
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: billing
spec:
  kafka:
    bootstrapServers: localhost:9092
  stages:
  - name: charge
    consumerGroup: biller
    queues: [{topic: orders}]
    deliver: {proxy: {port: 19092}}
    rate: {max: 500}
