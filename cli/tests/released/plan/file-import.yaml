# A file arrives line by line, and is imported only once its end marker shows that it is whole.
# Key each record by the file's name, so that its lines share a partition:
#   report.csv  {"line": "a,b,c"}
#   report.csv  {"end": true}
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata:
  name: file-import
spec:
  kafka:
    bootstrapServers: localhost:9092
  stages:
  - name: import
    consumerGroup: file-importer
    queues:
    - topic: file-lines
      hold:
        trigger: {field: value.end, equals: "true"}
        groupBy: key
        # An upload that breaks off is set aside, and the app never sees half a file.
        idleTimeout: 2m
        onExpire: DeadLetter
    deliver:
      http: {port: 8080}
    retry: {deadLetterTopic: file-lines-dead}
