apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata: {name: twice}
spec:
  stages: [{name: a, queues: [{topic: t}]}]
---
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata: {name: twice}
spec:
  messageTimeout: 10s
  messageTimeout: 20s
  stages:
  - name: a
    ordering: Partition
    queues:
    - {topic: t, batch: &batch {size: 7, timeout: 1m}}
    - topic: u
      batch:
        size: 9
        <<: *batch
