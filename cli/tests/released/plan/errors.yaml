apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata: {name: mistakes}
spec:
  messageTimeout: 30
  stages:
  - name: no
    consumerGruop: indexer
    queues:
    - topic: orders
      batch: {size: 0}
---
apiVersion: weir.dev/v1alpha1
kind: Pipeline
metadata: {name: orders}
spec:
  stages: [{name: index, queues: [{topic: orders}]}]
---
apiVersion: weir.dev/v1alpha1
kind: PipelineJob
metadata: {name: no-such-stage}
spec: {pipeline: orders, stage: indx, deployment: indexer}
---
apiVersion: weir.dev/v1alpha1
kind: PipelineJob
metadata: {name: no-sidecar}
spec: {pipeline: orders, stage: index, deployment: indexer}
---
name: {{ .Values.name }}
